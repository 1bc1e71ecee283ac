import { LRUCache } from "lru-cache";
import type { Principal } from "../../auth/principal.js";
import { ownerOf } from "../../handles/binding.js";
import { randomId } from "../../keys/random.js";
import type { Vault } from "../../store/vault.js";
import { DAY, HOUR } from "../../wire/duration.js";
import { parseJson, stringifyJson } from "../../wire/json.js";
import type { Endpoint } from "../endpoint.js";
import { InFlight } from "../in-flight.js";
import type { Hello } from "../peer.js";
import { Session } from "../session.js";
import { HttpError } from "./reading.js";

const KEPT_MS = 7 * DAY;
const MAX_IN_MEMORY = 10_000;
const MAX_HELLO_LENGTH = 64 * 1024;

export interface OpenSession {
  id: string;
  session: Session;
  inFlight: InFlight;
  /** Ends its stream for messages outside requests, while one is open. */
  endStream?: () => void;
}

/**
 * The sessions of one server's 2025 clients. They are filed under their principal, so another user's
 * `Mcp-Session-Id` is unknown, and kept in the store, so they outlast a restart.
 */
export class Sessions {
  readonly #open = new LRUCache<string, OpenSession>({
    max: MAX_IN_MEMORY,
    dispose({ session, inFlight, endStream }) {
      inFlight.cancelAll();
      endStream?.();
      session.close();
    },
  });
  readonly #usedAt = new WeakMap<OpenSession, number>();
  readonly #sweeper = setInterval(() => this.#dropUnused(HOUR), HOUR / 4).unref();

  constructor(
    private readonly endpoint: Endpoint,
    private readonly vault: Vault,
  ) {}

  async create(principal: Principal, hello: Hello): Promise<OpenSession> {
    const text = stringifyJson(hello);
    if (text.length > MAX_HELLO_LENGTH)
      throw new HttpError(413, "The client's capabilities and info are larger than 64 KB.");
    const id = randomId();
    const key = this.#keyOf(principal, id);
    await this.vault.transact({ write: [{ key, value: this.vault.seal(key, text), ttlMs: KEPT_MS }] });
    return this.#remember(key, id, principal, hello);
  }

  async find(principal: Principal, id: string): Promise<OpenSession> {
    const key = this.#keyOf(principal, id);
    const [sealed] = this.#open.has(key) ? [] : (await this.vault.transact({ read: [key] })).values;
    const hello = sealed ? (parseJson(this.vault.unseal(key, sealed)) as unknown as Hello) : undefined;
    const open = this.#open.get(key) ?? (hello && this.#remember(key, id, principal, hello));
    if (!open) throw new HttpError(404, "Session not found. Start a new one with initialize.");
    this.#usedAt.set(open, performance.now());
    return open;
  }

  async end(principal: Principal, id: string): Promise<void> {
    const key = this.#keyOf(principal, id);
    await this.vault.transact({ write: [{ key, value: null }] });
    this.#open.delete(key);
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#open.clear();
  }

  #remember(key: string, id: string, principal: Principal, hello: Hello): OpenSession {
    const open = { id, session: new Session(this.endpoint, principal, hello), inFlight: new InFlight() };
    // Otherwise one user's flood of new sessions would push out the busy ones of others.
    if (this.#open.size === MAX_IN_MEMORY) this.#dropUnused(0);
    this.#open.set(key, open);
    this.#usedAt.set(open, performance.now());
    return open;
  }

  /** Few clients end their sessions. One that comes back is read from the store again. */
  #dropUnused(forMs: number): void {
    for (const [key, open] of [...this.#open.entries()]) {
      const unused = performance.now() - (this.#usedAt.get(open) ?? 0) >= forMs;
      if (unused && !open.endStream && open.inFlight.size === 0) this.#open.delete(key);
    }
  }

  #keyOf(principal: Principal, id: string): string {
    return `session/${this.vault.hash("session", ownerOf(this.vault, principal), this.endpoint.policy.name, id)}`;
  }
}
