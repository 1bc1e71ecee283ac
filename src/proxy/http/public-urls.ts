import { hostHeadersOf } from "../../core/host.js";

interface Entry<T> {
  /** Of the public URL. */
  host: string;
  value: T;
}

/** One value for each of the gateway's public addresses, found by a request's `Host` header. */
export class ByPublicUrl<T> {
  readonly #first: Entry<T>;
  readonly #others = new Map<string, Entry<T>>();

  constructor([first, ...others]: [string, ...string[]], create: (url: string) => T) {
    const entryOf = (url: string) => ({ host: new URL(url).host, value: create(url) });
    this.#first = entryOf(first);
    for (const url of others) {
      const entry = entryOf(url);
      for (const host of hostHeadersOf(new URL(url))) this.#others.set(host, entry);
    }
  }

  /** Any other `Host` gets the first, such as that of the socket itself. It is not checked here. */
  at(host = ""): Entry<T> {
    return this.#others.get(host.toLowerCase()) ?? this.#first;
  }
}
