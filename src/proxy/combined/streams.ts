// The streams on which a client of `/mcp` hears what belongs to no request: one from each server, merged.
import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../../core/duration.js";
import { arrayOf, type JsonObject, objectOf } from "../../core/json.js";
import { type Invocation, METHOD_NOT_FOUND, type Reply, type Request } from "../../core/message.js";
import { LIST_CHANGES, META, withMeta } from "../../core/protocol.js";
import { PING_MS, type ResponseWriter } from "../http/response-writer.js";
import type { FanOut } from "./fan-out.js";
import { prefixOf, splitName, splitUri } from "./names.js";

const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";
export const BACKOFF_MS = { first: SECOND / 2, most: 2 * MINUTE };

/** A 2025 client's GET, or with `listen` a 2026 client's subscription. It outlasts any one server's stream. */
export class MergedStream {
  readonly ended: Promise<void>;
  readonly #stop = new AbortController();
  readonly #followed = new Set<string>();
  readonly #filter: JsonObject;
  /** What the servers have agreed to report, beside changes of lists. */
  readonly #granted = { resourceSubscriptions: [] as string[], taskIds: [] as string[] };
  /** Nothing may go before the acknowledgement. */
  #waiting?: Invocation[];

  constructor(
    private readonly fanOut: FanOut,
    private readonly writer: ResponseWriter,
    private readonly listen?: Request,
  ) {
    this.#filter = objectOf(listen?.params?.notifications);
    this.#waiting = listen && [];
    const pinger = setInterval(() => writer.ping(), PING_MS).unref();
    this.ended = new Promise((resolve) => this.#stop.signal.addEventListener("abort", () => resolve()));
    this.ended.then(() => clearInterval(pinger));
    if (writer.response.destroyed) this.#stop.abort();
    writer.response.once("close", () => this.#stop.abort());
  }

  /** A subscription is acknowledged when all its servers have that are not late already, or after `waitMs`. */
  async open(waitMs: number, isLate: (server: string) => boolean): Promise<void> {
    const { listen, writer } = this;
    const opening = [...this.followServers()].flatMap(([server, tried]) => (isLate(server) ? [] : tried));
    if (!listen) return writer.openStream();
    await Promise.race([Promise.all(opening), sleep(waitMs, undefined, { ref: false })]);
    const lists = LIST_CHANGES.filter(({ filter }) => this.#filter[filter]).map(({ filter }) => [
      filter,
      true,
    ]);
    const granted = Object.entries(this.#granted).filter(([, items]) => items.length > 0);
    const notifications = Object.fromEntries([...lists, ...granted]);
    const waiting = this.#waiting ?? [];
    this.#waiting = undefined;
    for (const message of [this.#own(ACKNOWLEDGED, { notifications }), ...waiting]) writer.send(message);
  }

  /** Begins with those that it does not follow yet. Each promise settles when its stream has opened, or failed to. */
  followServers(): Map<string, Promise<void>> {
    const servers = this.fanOut.servers.filter((server) => !this.#followed.has(server));
    return new Map(servers.map((server) => [server, new Promise((tried) => this.#follow(server, tried))]));
  }

  /** Of one list, or of all. */
  announceChanges(only?: string): void {
    for (const { feature, filter, method } of LIST_CHANGES)
      if (feature === (only ?? feature) && (!this.listen || this.#filter[filter]))
        this.#send(this.#own(method));
  }

  end(reply?: Reply): void {
    if (this.listen && reply) this.writer.reply({ id: this.listen.id, ...reply }, "", 200, false);
    else this.writer.endStream();
    this.#stop.abort();
  }

  async #follow(server: string, tried: () => void): Promise<void> {
    const { signal } = this.#stop;
    const notifications = this.#filterFor(server);
    const request = this.listen && { ...this.listen, params: { ...this.listen.params, notifications } };
    if (request && Object.keys(notifications).length === 0) return tried();
    let missedSome = false;
    const opened = () => {
      if (missedSome || (request && !this.#waiting)) this.announceChanges();
      tried();
    };
    const onMessage = (message: Invocation) => {
      if (message.method !== ACKNOWLEDGED) return this.#send(message);
      const granted = objectOf(message.params?.notifications);
      for (const [key, items] of this.#waiting ? Object.entries(this.#granted) : [])
        items.push(...arrayOf(granted[key]).map(String));
      opened();
    };

    this.#followed.add(server);
    for (let pauseMs = BACKOFF_MS.first; !signal.aborted && this.fanOut.servers.includes(server); ) {
      const began = performance.now();
      const hearing = { signal, onMessage, onOpen: request ? undefined : opened };
      const { error, isFinal } = await this.fanOut.send(server, request, hearing);
      // The client comes back with a new token or session, or hears that its task is unknown.
      if (isFinal) this.end();
      else if (error && this.#waiting && notifications.taskIds) this.end({ error });
      tried();
      if (error?.code === METHOD_NOT_FOUND) break;
      missedSome = true;
      if (performance.now() - began > BACKOFF_MS.most) pauseMs = BACKOFF_MS.first;
      await sleep(pauseMs, undefined, { signal, ref: false }).catch(() => {});
      pauseMs = Math.min(2 * pauseMs, BACKOFF_MS.most);
    }
    this.#followed.delete(server);
    tried();
  }

  /** The part of the client's filter that concerns one server. */
  #filterFor(server: string): JsonObject {
    const own = (key: string, split: typeof splitName) => {
      const items = arrayOf(this.#filter[key]).filter((item) => split(item)?.prefix === prefixOf(server));
      return items.length > 0 ? [[key, items]] : [];
    };
    return Object.fromEntries([
      ...LIST_CHANGES.flatMap(({ filter }) => (this.#filter[filter] ? [[filter, true]] : [])),
      ...own("resourceSubscriptions", splitUri),
      ...own("taskIds", splitName),
    ]);
  }

  #own(method: string, params?: JsonObject): Invocation {
    return { method, params: this.listen && withMeta(params, { [META.subscription]: this.listen.id }) };
  }

  #send(message: Invocation): void {
    if (this.#waiting) this.#waiting.push(message);
    else this.writer.send(message);
  }
}
