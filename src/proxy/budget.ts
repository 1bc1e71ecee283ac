import type { Reserve } from "../core/message-limits.js";
import { keyOf, type Principal } from "../core/principal.js";
import { Refusal } from "../core/refusal.js";
import { KB } from "../core/size.js";
import { tooManyOpen } from "../guard/limits.js";

/** What an open request takes apart from its messages. */
const BASE_BYTES = 4 * KB;
/** A message up to this size always has room, so that a user who has none can still cancel, and hear why. */
export const SMALL_MESSAGE_BYTES = 4 * KB;

/** The client's message, the server's answer, its notifications, unread output, and events kept for resumption. */
type Part = "request" | "reply" | "notifications" | "unread" | "kept";

/** What one principal holds. */
interface Account {
  key: string;
  bytes: number;
  requests: number;
}

interface Pool {
  free: number;
  accounts: Map<string, Account>;
}

/**
 * The memory for messages, shared out. A principal may hold as much as is left free: half of it when alone, and a
 * third each when there are two. So whoever comes next finds room.
 */
export class MemoryBudget {
  readonly #pool: Pool;

  constructor(
    private bytes: number,
    private maxRequests: number,
  ) {
    this.#pool = { free: bytes, accounts: new Map() };
  }

  /** What is held stays held. */
  setLimits(bytes: number, maxRequests: number): void {
    this.#pool.free += bytes - this.bytes;
    this.bytes = bytes;
    this.maxRequests = maxRequests;
  }

  /** For one HTTP request. The caller must `release` it. */
  reserve(principal: Principal): Reservation {
    const pool = this.#pool;
    const key = keyOf(principal);
    const account = pool.accounts.get(key) ?? { key, bytes: 0, requests: 0 };
    if (account.requests >= this.maxRequests) throw tooManyOpen(account.requests);
    if (account.requests > 0 && pool.free < BASE_BYTES) throw outOfMemory("request");
    return new Reservation(pool, account);
  }
}

/** The memory that one HTTP request holds. It is given back when the last of its holders has released it. */
export class Reservation {
  readonly #parts = { request: 0, reply: 0, notifications: 0, unread: 0, kept: 0 };
  #holders = 1;

  constructor(
    private readonly pool: Pool,
    private readonly account: Account,
  ) {
    if (account.requests++ === 0) pool.accounts.set(account.key, account);
    this.#charge(BASE_BYTES);
  }

  /** Sets the size of one part. False, with nothing changed, if there is no room for it. */
  resize(part: Part, bytes: number): boolean {
    if (this.#holders <= 0) return true;
    const more = bytes - this.#parts[part];
    if (more > 0 && bytes > SMALL_MESSAGE_BYTES && this.account.bytes + more > this.pool.free - more)
      return false;
    this.#charge(more);
    this.#parts[part] = bytes;
    return true;
  }

  /** For the reader of a message, which learns its size bit by bit. */
  reserverFor(part: "request" | "reply"): Reserve {
    return (bytes) => {
      if (!this.resize(part, bytes)) throw outOfMemory(part);
    };
  }

  /** Adds a holder, and gives `release` for it to call once. */
  keep(): () => void {
    if (this.#holders > 0) this.#holders++;
    return this.release;
  }

  readonly release = (): void => {
    if (--this.#holders !== 0) return;
    const { request, reply, notifications, unread, kept } = this.#parts;
    this.#charge(-(BASE_BYTES + request + reply + notifications + unread + kept));
    if (--this.account.requests === 0) this.pool.accounts.delete(this.account.key);
  };

  #charge(bytes: number): void {
    this.account.bytes += bytes;
    this.pool.free -= bytes;
  }
}

export function outOfMemory(part: "request" | "reply"): Refusal {
  const why = "handleguard is holding too much data for you at once.";
  const refusal =
    part === "request"
      ? new Refusal("rate_limited", `This request was not run: ${why} Make fewer large calls at a time.`, {
          retryAfter: 1,
        })
      : new Refusal("rate_limited", `The answer was dropped: ${why}`).afterRun();
  return refusal.because("limits.memory");
}
