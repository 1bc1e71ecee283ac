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
  /** Set if a client can be told that this list has changed. */
  feature?: string;
  run(signal: AbortSignal): Promise<ServerAnswer>;
}

type Overdue = { since: number; stop: AbortController };

const SLOW = new RpcError(INTERNAL_ERROR, "The server has not answered yet.").toReply();
/** After this many waits a request may be stuck, where a new one would be answered. */
const WAITS_UNTIL_STUCK = 10;

/** Keeps a slow or failing server from holding up the others, and tells its user's clients when it is back. */
export class Stragglers {
  readonly #overdue = new Map<string, Overdue>();
  /** A server that is always slow would never be listed without its last answer. */
  readonly #lateAnswers = new LRUCache<string, ServerAnswer>({ maxSize: 16 * MB, ttl: 30 * MINUTE });
  readonly #failing = new Map<string, Attempt>();

  constructor(
    private readonly streamsOf: (principal: Principal) => MergedStream[],
    private readonly closed: AbortSignal,
  ) {}

  /** The server's answer if it comes in time, or else its last late one. Nothing waits for a server that is overdue. */
  async ask(attempt: Attempt, waitMs: number): Promise<ServerAnswer> {
    const key = `${serverKeyOf(attempt)} ${attempt.topic}`;
    // What a user is shown may depend on their token's scopes and groups.
    const answerKey = `${key} ${attempt.fanOut.authorization}`;
    const earlier = this.#overdue.get(key);
    if (earlier && performance.now() - earlier.since < WAITS_UNTIL_STUCK * waitMs)
      return this.#lateAnswers.get(answerKey) ?? SLOW;

    earlier?.stop.abort();
    const own = { since: performance.now(), stop: new AbortController() };
    const running = this.#run(attempt, own.stop).then((answer) => {
      if (answer.error && attempt.feature && !own.stop.signal.aborted) this.#retry(attempt);
      return answer;
    });
    const timely = earlier
      ? undefined
      : await Promise.race([running, sleep(waitMs, undefined, { ref: false })]);
    if (timely) {
      this.#lateAnswers.delete(answerKey);
      return timely;
    }
    this.#overdue.set(key, own);
    running.then((late) => {
      if (this.#overdue.get(key) === own) this.#overdue.delete(key);
      if (!own.stop.signal.aborted) this.#keep(attempt, answerKey, late);
    });
    return this.#lateAnswers.get(answerKey) ?? SLOW;
  }

  /** Whether any request of this user's to the server is overdue. */
  isLate(fanOut: FanOut, server: string): boolean {
    const start = `${serverKeyOf({ fanOut, server })} `;
    return [...this.#overdue.keys()].some((key) => key.startsWith(start));
  }

  #keep({ fanOut, feature }: Attempt, answerKey: string, late: ServerAnswer): void {
    if (late.error) return void this.#lateAnswers.delete(answerKey);
    const text = stringifyJson(late);
    const isNews = text !== stringifyJson(this.#lateAnswers.get(answerKey));
    this.#lateAnswers.set(answerKey, late, { size: text.length + answerKey.length });
    // One that is too large to keep would be announced for ever.
    if (!isNews || !feature || !this.#lateAnswers.has(answerKey)) return;
    for (const stream of this.streamsOf(fanOut.principal)) stream.announceChanges(feature);
  }

  forgetAnswers(): void {
    this.#lateAnswers.clear();
  }

  /** Asks again, ever more rarely, for as long as the user has a client that would hear of it. */
  async #retry(attempt: Attempt): Promise<void> {
    const { fanOut, server } = attempt;
    const key = serverKeyOf(attempt);
    const before = this.#failing.get(key);
    // The latest has the newest token. Another list than the tools may fail for good.
    if (before?.feature !== "tools" || attempt.feature === "tools") this.#failing.set(key, attempt);
    if (before) return;
    for (
      let pauseMs = BACKOFF_MS.first;
      !this.closed.aborted;
      pauseMs = Math.min(2 * pauseMs, BACKOFF_MS.most)
    ) {
      await sleep(pauseMs, undefined, { ref: false });
      if (this.streamsOf(fanOut.principal).length === 0) {
        if (pauseMs === BACKOFF_MS.most) break;
        continue;
      }
      const { error, isFinal } = await this.#run(this.#failing.get(key) ?? attempt);
      for (const stream of error ? [] : this.streamsOf(fanOut.principal)) stream.announceChanges();
      if (!error || isFinal || !fanOut.servers.includes(server)) break;
    }
    this.#failing.delete(key);
  }

  /** It goes on when its client has had a reply, since a late answer is still of use. */
  #run({ run }: Attempt, stop = new AbortController()): Promise<ServerAnswer> {
    const abort = () => stop.abort();
    this.closed.addEventListener("abort", abort);
    return run(stop.signal).finally(() => this.closed.removeEventListener("abort", abort));
  }
}

function serverKeyOf({ fanOut, server }: Pick<Attempt, "fanOut" | "server">): string {
  return `${keyOf(fanOut.principal)} ${server}`;
}
