import { DAY, MINUTE } from "../core/duration.js";
import { type Log, messageOf } from "../core/log.js";
import type { Names } from "../core/principal.js";
import { type Block, BlockCutter, readBlocks } from "./audit-blocks.js";
import { NameWrites } from "./people.js";
import type { Vault } from "./vault.js";

export const AUDIT_EVENTS = [
  "call.allowed",
  "call.held",
  "call.refused",
  "call.watched",
  "auth.refused",
  "handle.bound",
  "handle.closed",
  "handle.revoked",
  "handle.withheld",
  "handle.cleaned",
  "exposure.recorded",
  "exposure.cleared",
  "approval.pending",
  "approval.decided",
  "pin.changed",
  "pin.accepted",
  "config.reloaded",
  "config.refused",
  "store.restored",
  "console.entered",
  "account.connected",
  "account.disconnected",
  "key.set",
  "key.removed",
  "token.issued",
  "token.revoked",
] as const;

export const CALL_OUTCOMES = ["ok", "error", "cancelled"] as const;
export type CallOutcome = (typeof CALL_OUTCOMES)[number];

/** What all events of one request share. */
export interface RequestIds {
  /** The guard's own name for it. */
  requestId?: string;
  /** What the client or a proxy called it. All but small numbers are keyed hashes, since they could be handles. */
  clientIds?: string[];
}

/** One decision. It holds no arguments, results, handles or tokens. */
export interface AuditEvent extends Names, RequestIds {
  /** Epoch milliseconds. */
  at: number;
  event: (typeof AUDIT_EVENTS)[number];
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
  /** For a refused handle that is someone else's, their keyed hash. */
  handleOwner?: string;
  /** What the server made of an allowed call. Absent while it runs, and if the guard never learns it. */
  outcome?: CallOutcome;
  durationMs?: number;
  /** The server answered, and the caller did not get the answer. */
  withheld?: true;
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

export const DEFAULT_RETENTION_MS = 30 * DAY;
const FLUSH_MS = 50;
const RETRY_MS = 2000;
const MAX_WAITING = 50_000;
const MAX_TURNED_AWAY_PER_MINUTE = 100;
const BLOCKS_PER_STEP = 50;

/** Events go to the store in sealed blocks, so that a call does not pay for a write of its own. */
export class AuditTrail {
  #waiting: AuditEvent[] = [];
  #timer?: ReturnType<typeof setTimeout>;
  /** The calls that have not ended, each with its block once it has one. */
  readonly #running = new Map<AuditEvent, Block<AuditEvent> | undefined>();
  #unwritten = new Set<Block<AuditEvent>>();
  readonly #cutter = new BlockCutter();
  readonly #names: NameWrites;
  readonly #turnedAway = new Map<string, { minute: number; count: number }>();
  readonly #damaged = new Set<number>();
  readonly #listeners: ((event: AuditEvent) => void)[] = [];

  constructor(
    private readonly vault: Vault,
    private readonly log: Log,
    public retentionMs = DEFAULT_RETENTION_MS,
  ) {
    this.#names = new NameWrites(vault);
  }

  /** Tells of each event that this process records, and of a call's once the call has ended. */
  listen(listener: (event: AuditEvent) => void): void {
    this.#listeners.push(listener);
  }

  record(fields: Omit<AuditEvent, "at">): void {
    const event = { at: Date.now(), ...fields };
    for (const listener of this.#listeners) listener(event);
    if (this.#floods(event)) return;
    this.#waiting.push(event);
    this.#flushSoon();
  }

  /**
   * Records a call as it starts, so that it is in the trail even if this process dies under it. Gives the function that
   * adds how it ended.
   */
  begin(fields: Omit<AuditEvent, "at">): (outcome: CallOutcome, withheld?: true) => void {
    const event: AuditEvent = { at: Date.now(), ...fields };
    const started = performance.now();
    this.#waiting.push(event);
    this.#running.set(event, undefined);
    this.#flushSoon();
    return (outcome, withheld) => {
      event.outcome = outcome;
      event.durationMs = Math.round(performance.now() - started);
      if (withheld) event.withheld = withheld;
      const block = this.#running.get(event);
      this.#running.delete(event);
      if (block) this.#unwritten.add(block);
      this.#flushSoon();
      for (const listener of this.#listeners) listener(event);
    };
  }

  #flushSoon(): void {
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
    const isRunning = (event: AuditEvent) => this.#running.has(event);
    for (const block of this.#cutter.cut(this.#waiting.splice(0), isRunning)) {
      this.#unwritten.add(block);
      for (const event of block.events) if (isRunning(event)) this.#running.set(event, block);
    }
    const blocks = [...this.#unwritten];
    if (blocks.length === 0) return;
    this.#unwritten.clear();
    // A slow write of a block must not land on top of a later one.
    const earlier = blocks.flatMap(({ written }) => written ?? []);
    const write = () => this.#write(blocks);
    const written = earlier.length > 0 ? Promise.all(earlier).then(write) : write();
    for (const block of blocks) block.written = written;
    await written;
  }

  async #write(blocks: Block<AuditEvent>[]): Promise<void> {
    const { vault, retentionMs: ttlMs } = this;
    for (let from = 0; from < blocks.length; from += BLOCKS_PER_STEP) {
      const some = blocks.slice(from, from + BLOCKS_PER_STEP);
      try {
        const names = this.#names.newIn(
          some.flatMap(({ events }) => events),
          ttlMs,
        );
        const sealed = some.map(({ key, events }) => ({ key, value: vault.seal(key, events), ttlMs }));
        await vault.transact({ write: [...sealed, ...names.writes] });
        names.committed();
      } catch (error) {
        return this.#retry(blocks.slice(from), error as Error);
      }
    }
  }

  #retry(failed: Block<AuditEvent>[], error: Error): void {
    this.#unwritten = new Set([...failed, ...this.#unwritten]);
    let [kept, dropped] = [0, 0];
    for (const block of [...this.#unwritten].reverse()) {
      kept += block.events.length;
      if (kept > MAX_WAITING && this.#unwritten.delete(block)) dropped += block.events.length;
    }
    this.log.error({ dropped, cause: messageOf(error.cause) }, "The audit trail cannot be written.");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), RETRY_MS);
    // Runtimes other than Node give a number.
    this.#timer.unref?.();
  }

  /** The stored blocks that may hold events of a span of time. A damaged one is left out, with a warning. */
  blocks(span: Parameters<typeof readBlocks>[1]): AsyncGenerator<Block<AuditEvent>> {
    return readBlocks(this.vault, span, (at) => {
      if (this.#damaged.has(at)) return;
      this.#damaged.add(at);
      this.log.warn({ at }, "A block of the audit trail is damaged. Its events are left out.");
    });
  }

  /** Every event, oldest block first. */
  async *read(): AsyncGenerator<AuditEvent> {
    for await (const { events } of this.blocks({ oldestFirst: true })) yield* events;
  }
}
