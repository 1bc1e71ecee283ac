import { LRUCache } from "lru-cache";
import { SECOND } from "../core/duration.js";
import { keyOf, type Principal } from "../core/principal.js";
import { Refusal } from "../core/refusal.js";

/** What one principal may take of the guard. */
export interface Limits {
  /** Calls a second, once `burst` is spent. */
  rate: number;
  burst: number;
  /** Calls and streams at once. */
  openRequests: number;
  handles: number;
}

/** Past this, the principal who has been quiet longest starts again with a full burst. */
const MAX_PRINCIPALS = 100_000;

interface Bucket {
  tokens: number;
  filledAt: number;
  reportedAt: number;
}

/** Each principal's rate and open requests. Both are counted in this process, so they cost the store nothing. */
export class Limiter {
  readonly #buckets = new LRUCache<string, Bucket>({ maxSize: MAX_PRINCIPALS, sizeCalculation: () => 1 });
  readonly #open = new Map<string, number>();

  constructor(
    public limits: Limits,
    private readonly now = () => performance.now(),
  ) {}

  /** Counts a call or a stream, or refuses it. Gives the function to call, once, when it has ended. */
  enter(principal: Principal): () => void {
    const key = keyOf(principal);
    this.#spend(key);
    const open = this.#open.get(key) ?? 0;
    if (open >= this.limits.openRequests) throw tooManyOpen(open);
    this.#open.set(key, open + 1);
    return () => {
      const left = (this.#open.get(key) ?? 0) - 1;
      if (left > 0) this.#open.set(key, left);
      else this.#open.delete(key);
    };
  }

  /** True once a second. A flood of refusals that were all recorded would fill the store in the calls' place. */
  isWorthReporting(principal: Principal): boolean {
    const bucket = this.#buckets.peek(keyOf(principal));
    if (!bucket || this.now() - bucket.reportedAt < SECOND) return !bucket;
    bucket.reportedAt = this.now();
    return true;
  }

  #spend(key: string): void {
    const { rate, burst } = this.limits;
    const now = this.now();
    let bucket = this.#buckets.get(key);
    if (!bucket) {
      bucket = { tokens: burst, filledAt: now, reportedAt: Number.NEGATIVE_INFINITY };
      this.#buckets.set(key, bucket);
    }
    bucket.tokens = Math.min(burst, bucket.tokens + ((now - bucket.filledAt) / SECOND) * rate);
    bucket.filledAt = now;
    if (bucket.tokens < 1) {
      const retryAfter = Math.ceil((1 - bucket.tokens) / rate);
      const message = `This call was not run: you are making more than ${rate} calls a second. Wait ${retryAfter}s, then try again.`;
      throw new Refusal("rate_limited", message, { retryAfter }).because("limits.rate");
    }
    bucket.tokens--;
  }
}

export function tooManyOpen(count: number): Refusal {
  const message = `This request was not run: you have ${count} calls and streams open, which is the limit. Try again when one has ended.`;
  return new Refusal("rate_limited", message, { retryAfter: 1 }).because("limits.openRequests");
}
