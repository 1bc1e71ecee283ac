import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { MINUTE } from "../../core/duration.js";
import { stringifyJson } from "../../core/json.js";
import { INTERNAL_ERROR, RpcError } from "../../core/message.js";
import { keyOf, type Principal } from "../../core/principal.js";
import { MB } from "../../core/size.js";
import type { FanOut, ServerAnswer } from "./fan-out.js";
import { BACKOFF_MS, type MergedStream } from "./streams.js";

/** A request to one server that may be made again. */
export interface Attempt {
  fanOut: FanOut;
  server: string;
  /** The same for requests that have the same answer. */
  topic: string;
  /** Whether a client can be told that this answer has changed. */
  isAnnounced: boolean;
  run(): Promise<ServerAnswer>;
}

const SLOW = new RpcError(INTERNAL_ERROR, "The server has not answered yet.").toReply();

/** Keeps a slow or failing server from holding up the others, and tells its user's clients when it is back. */
export class Stragglers {
  readonly #overdue = new Set<string>();
  /** A server that is always slow would never be listed without its last answer. */
  readonly #lateAnswers = new LRUCache<string, ServerAnswer>({ maxSize: 16 * MB, ttl: 30 * MINUTE });
  readonly #failing = new Map<string, Attempt>();

  constructor(
    private readonly streamsOf: (principal: Principal) => MergedStream[],
    private readonly signal: AbortSignal,
  ) {}

  /** The server's answer if it comes in time, or else its last late one. An overdue server is not asked again. */
  async ask(attempt: Attempt, waitMs: number): Promise<ServerAnswer> {
    const { fanOut, server, topic } = attempt;
    const key = `${keyOf(fanOut.principal)} ${server} ${topic}`;
    // What a user is shown may depend on their token's scopes and groups.
    const answerKey = `${key} ${fanOut.authorization}`;
    if (this.#overdue.has(key)) return this.#lateAnswers.get(answerKey) ?? SLOW;

    const running = attempt.run().then((outcome) => {
      if (outcome.error && attempt.isAnnounced) this.#retry(attempt);
      return outcome;
    });
    const timely = await Promise.race([running, sleep(waitMs, undefined, { ref: false })]);
    if (timely) {
      this.#lateAnswers.delete(answerKey);
      return timely;
    }
    this.#overdue.add(key);
    running.then((late) => {
      this.#overdue.delete(key);
      if (late.error) return void this.#lateAnswers.delete(answerKey);
      const text = stringifyJson(late);
      const isNews = text !== stringifyJson(this.#lateAnswers.get(answerKey));
      this.#lateAnswers.set(answerKey, late, { size: text.length + answerKey.length });
      // One that is too large to keep would be announced for ever.
      if (isNews && attempt.isAnnounced && this.#lateAnswers.has(answerKey)) this.#announce(fanOut.principal);
    });
    return this.#lateAnswers.get(answerKey) ?? SLOW;
  }

  /** Asks again, ever more rarely, for as long as the user has a client that would hear of it. */
  async #retry(attempt: Attempt): Promise<void> {
    const { principal } = attempt.fanOut;
    const key = `${keyOf(principal)} ${attempt.server}`;
    const isRetried = this.#failing.has(key);
    // The latest has the newest token.
    this.#failing.set(key, attempt);
    if (isRetried) return;
    for (
      let pauseMs = BACKOFF_MS.first;
      !this.signal.aborted;
      pauseMs = Math.min(2 * pauseMs, BACKOFF_MS.most)
    ) {
      await sleep(pauseMs, undefined, { ref: false });
      if (this.streamsOf(principal).length === 0) {
        if (pauseMs === BACKOFF_MS.most) break;
        continue;
      }
      const { error, isFinal } = await (this.#failing.get(key) ?? attempt).run();
      if (!error) this.#announce(principal);
      if (!error || isFinal || !attempt.fanOut.servers.includes(attempt.server)) break;
    }
    this.#failing.delete(key);
  }

  #announce(principal: Principal): void {
    for (const stream of this.streamsOf(principal)) stream.announceChanges();
  }
}
