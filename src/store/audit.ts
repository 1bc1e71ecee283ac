import { DAY, MINUTE } from "../core/duration.js";
import { randomId } from "../core/keys/random.js";
import { type Log, messageOf } from "../core/log.js";
import type { Vault } from "./vault.js";

/** One decision. It holds no arguments, results, handles or tokens. */
export interface AuditEvent {
  /** Epoch milliseconds. */
  at: number;
  event:
    | "call.allowed"
    | "call.held"
    | "call.refused"
    | "call.watched"
    | "auth.refused"
    | "handle.bound"
    | "handle.closed"
    | "handle.revoked"
    | "handle.withheld"
    | "handle.cleaned"
    | "exposure.recorded"
    | "exposure.cleared"
    | "approval.pending"
    | "approval.decided"
    | "pin.changed"
    | "pin.accepted"
    | "config.reloaded"
    | "config.refused"
    | "console.entered"
    | "account.connected"
    | "account.disconnected"
    | "key.set"
    | "key.removed"
    | "token.issued"
    | "token.revoked";
  /** The principal's name. */
  user?: string;
  /** The principal's keyed hash. Two issuers may use one name, so only this says whose event it is. */
  owner?: string;
  server?: string;
  method?: string;
  tool?: string;
  kind?: string;
  /** Keyed hashes of the handles concerned. */
  handles?: string[];
  /** The refusal that the caller got. */
  code?: string;
  /** What only the operator learns, such as whether a refused handle was `foreign` or `unknown`. */
  reason?: string;
  /** For a held call, the read that it was held for. */
  after?: { at: number; server: string; via: string };
  /** The id of the request for approval. */
  approval?: string;
  /** Ids of servers' messages: the one that exposed, or the ones for which a call is held. */
  sources?: string[];
  /** The person or bot that answered it, and the person on whose word a bot did. */
  answeredBy?: string;
  onBehalfOf?: string;
  /** How long a person took to decide. */
  waitedMs?: number;
}

const PREFIX = "audit/";
export const DEFAULT_RETENTION_MS = 30 * DAY;
const FLUSH_MS = 50;
const RETRY_MS = 2000;
const MAX_WAITING = 50_000;
const MAX_TURNED_AWAY_PER_MINUTE = 100;

/** Events go to the store in sealed blocks, so that a call does not pay for a write of its own. */
export class AuditTrail {
  #waiting: AuditEvent[] = [];
  #timer?: ReturnType<typeof setTimeout>;
  #lastBlockAt = 0;
  readonly #turnedAway = new Map<string, { minute: number; count: number }>();
  readonly #damaged = new Set<number>();
  readonly #listeners: ((event: AuditEvent) => void)[] = [];

  constructor(
    private readonly vault: Vault,
    private readonly log: Log,
    public retentionMs = DEFAULT_RETENTION_MS,
  ) {}

  /** Tells of each event that this process records. */
  listen(listener: (event: AuditEvent) => void): void {
    this.#listeners.push(listener);
  }

  record(fields: Omit<AuditEvent, "at">): void {
    const event = { at: Date.now(), ...fields };
    for (const listener of this.#listeners) listener(event);
    if (this.#floods(event)) return;
    this.#waiting.push(event);
    this.#timer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  /** No rate limit covers a request that is turned away before it is a call, so anyone could fill the store with these. */
  #floods({ at, event, code }: AuditEvent): boolean {
    if (event !== "auth.refused" && code !== "rate_limited") return false;
    const minute = Math.floor(at / MINUTE);
    const last = this.#turnedAway.get(event);
    const count = last?.minute === minute ? last.count + 1 : 1;
    this.#turnedAway.set(event, { minute, count });
    if (count === MAX_TURNED_AWAY_PER_MINUTE + 1)
      this.log.warn(
        { event },
        "Many requests are turned away. The audit trail leaves out the rest of this minute's.",
      );
    return count > MAX_TURNED_AWAY_PER_MINUTE;
  }

  /** Never rejects: what the store did not take waits for the next try. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const events = this.#waiting.splice(0);
    if (events.length === 0) return;
    this.#lastBlockAt = Math.max(Date.now(), this.#lastBlockAt + 1);
    const key = `${blockKey(this.#lastBlockAt)}/${randomId(4)}`;
    try {
      await this.vault.transact({
        write: [{ key, value: this.vault.seal(key, events), ttlMs: this.retentionMs }],
      });
    } catch (error) {
      const waiting = [...events, ...this.#waiting];
      this.#waiting = waiting.slice(-MAX_WAITING);
      const dropped = waiting.length - this.#waiting.length;
      this.log.error(
        { dropped, cause: messageOf((error as Error).cause) },
        "The audit trail cannot be written.",
      );
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.flush(), RETRY_MS);
      // Runtimes other than Node give a number.
      this.#timer.unref?.();
    }
  }

  /** Oldest block first. A damaged block is left out, and `onDamaged` is told when it was written. */
  async *read(since = 0, onDamaged = (at: number) => this.#reportDamage(at)): AsyncGenerator<AuditEvent> {
    for await (const { key, value } of this.vault.scan(PREFIX, blockKey(since))) {
      const events = this.vault.tryUnseal<AuditEvent[]>(key, value);
      if (events) yield* events.filter(({ at }) => at >= since);
      else onDamaged(Number.parseInt(key.slice(PREFIX.length), 10));
    }
  }

  #reportDamage(at: number): void {
    if (this.#damaged.has(at)) return;
    this.#damaged.add(at);
    this.log.warn({ at }, "A block of the audit trail is damaged. Its events are left out.");
  }
}

function blockKey(at: number): string {
  return PREFIX + String(Math.max(0, at)).padStart(15, "0");
}
