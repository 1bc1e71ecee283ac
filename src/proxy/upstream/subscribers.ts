import { LRUCache } from "lru-cache";
import type { Backpressure } from "../../core/backpressure.js";
import { stringOf } from "../../core/json.js";
import { type Invocation, METHOD_NOT_FOUND, type Reply } from "../../core/message.js";
import type { Era } from "../../core/protocol.js";
import { CatalogCache } from "../../guard/catalog/catalog.js";
import type { Site } from "../../handles/kind.js";
import type { Listener } from "../peer.js";
import { isBroadcast } from "./connection.js";

/** In place of a principal's key: a connection that serves them all. */
export const EVERYONE = "";
const MAX_CATALOGS = 2000;

export function cannotAnswer({ method }: Invocation): Reply {
  return { error: { code: METHOD_NOT_FOUND, message: `No client can answer ${method} here.` } };
}

/** The clients that hear what a server says outside any call. `who` is a principal's key, or `EVERYONE`. */
export class Subscribers {
  readonly #listeners = new Map<string, Set<Listener>>();
  readonly #catalogs = new LRUCache<string, CatalogCache>({ max: MAX_CATALOGS });

  /** Returns the function that leaves. */
  join(who: string, listener: Listener): () => void {
    const group = this.#listeners.get(who) ?? new Set();
    this.#listeners.set(who, group.add(listener));
    return () => void (group.delete(listener) && group.size === 0 && this.#listeners.delete(who));
  }

  listeners(who: string): Listener[] {
    const groups = who === EVERYONE ? [...this.#listeners.values()] : [this.#listeners.get(who) ?? []];
    return groups.flatMap((group) => [...group]);
  }

  notify(who: string, notification: Invocation, from: Site): Backpressure {
    const { method, params } = notification;
    // What a shared server says to nobody in particular, a log line say, could be about anybody.
    if (who === EVERYONE && !isBroadcast(method)) return;
    const uri = method === "notifications/resources/updated" ? stringOf(params?.uri) : undefined;
    let wait: Promise<unknown> | undefined;
    for (const listener of this.listeners(who)) {
      const wanted =
        uri === undefined ||
        [...listener.uris].some((own) => uri === own || uri.startsWith(`${own.replace(/\/$/, "")}/`));
      if (wanted) wait = listener.notify(notification, from) || wait;
    }
    // One user's slow client must not hold up a connection that serves others.
    return who === EVERYONE ? undefined : wait;
  }

  async ask(who: string, request: Invocation, signal: AbortSignal, from: Site): Promise<Reply> {
    const feature = request.method.split("/")[0] ?? "";
    const able =
      who === EVERYONE
        ? undefined
        : this.listeners(who).findLast(({ ask, capabilities }) => ask && capabilities[feature]);
    return able?.ask?.(request, signal, from) ?? cannotAnswer(request);
  }

  catalog(who: string, era: Era): CatalogCache {
    const cache = this.#catalogs.get(`${era}${who}`) ?? new CatalogCache();
    this.#catalogs.set(`${era}${who}`, cache);
    return cache;
  }

  /** Also keeps calls that are under way from adding to the lists that later calls get. */
  dropCatalogs(): void {
    this.forgetCatalogs(EVERYONE);
    this.#catalogs.clear();
  }

  forgetCatalogs(who: string): void {
    const keys = [who, EVERYONE].flatMap((key) => [`2025${key}`, `2026${key}`]);
    const caches = who === EVERYONE ? this.#catalogs.values() : keys.map((key) => this.#catalogs.peek(key));
    for (const cache of caches) cache?.invalidate();
  }
}
