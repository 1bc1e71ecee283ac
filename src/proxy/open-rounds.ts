import { LRUCache } from "lru-cache";
import { MINUTE } from "../core/duration.js";
import type { Json } from "../core/json.js";
import type { Invocation, Reply } from "../core/message.js";
import type { Upstream } from "./upstream/upstream.js";

/** How long a client is expected back after `input_required`. */
const ROUND_MS = 10 * MINUTE;
const MAX_ROUNDS = 10_000;

/** The 2026 calls that are between two rounds. They have no request open, and are under way all the same. */
export class OpenRounds {
  /** By size, since with `max` the cache would allocate all of its places at once. */
  readonly #upstreams = new LRUCache<string, Upstream>({
    ttl: ROUND_MS,
    maxSize: MAX_ROUNDS,
    sizeCalculation: () => 1,
  });

  note(reply: Reply | undefined, upstream: Upstream): void {
    const key = reply?.result?.resultType === "input_required" && keyOf(reply.result.requestState);
    if (key) this.#upstreams.set(key, upstream);
  }

  /** The upstream of the call that a request goes on with, if it does. */
  take({ params }: Invocation): Upstream | undefined {
    const key = keyOf(params?.requestState);
    if (!key) return undefined;
    const upstream = this.#upstreams.get(key);
    this.#upstreams.delete(key);
    return upstream;
  }

  has(upstream: Upstream): boolean {
    return this.#upstreams.find((one) => one === upstream) !== undefined;
  }
}

/** A state is sealed, so its end is as distinctive as the whole. It is copied, since a slice would keep all of it alive. */
function keyOf(state: Json | undefined): string | undefined {
  return typeof state === "string" ? Buffer.from(state.slice(-64)).toString() : undefined;
}
