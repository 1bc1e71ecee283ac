import { hexToBytes } from "@noble/hashes/utils.js";
import type { Keyring } from "../core/keys/keyring.js";
import type { Primitives } from "../core/keys/primitives.js";
import { Secrets } from "../core/keys/secrets.js";
import { type Log, silentLog } from "../core/log.js";
import { Refusal, storeUnavailable } from "../core/refusal.js";
import { openRoot } from "./root.js";
import type { Entry, Outcome, Step, Store } from "./store.js";

const PAGE = 500;

/** `before` is what the write expected to replace, if it said. */
type Watcher = (before: string | null | undefined, after: string | null) => void;

/** A store with its keys. Everything above this layer reaches the store through it. */
export class Vault extends Secrets {
  readonly #store: Store;
  readonly #watchers: { prefix: string; tell: Watcher }[] = [];

  private constructor(store: Store, root: Uint8Array, primitives: Primitives) {
    super(root, primitives);
    this.#store = store;
  }

  /** Hashes and sealed records depend on the store's root secret alone, so rotating the keyring forgets nothing. */
  static async open(store: Store, keyring: Keyring, log: Log = silentLog): Promise<Vault> {
    return new Vault(store, hexToBytes(await openRoot(store, keyring, log)), keyring.primitives);
  }

  /** Throws the refusal `store_unavailable` when the store fails, as `scan` does. */
  async transact(step: Step): Promise<Outcome> {
    let outcome: Outcome;
    try {
      outcome = await this.#store.transact(step);
    } catch (cause) {
      throw cause instanceof Refusal ? cause : storeUnavailable(cause);
    }
    for (const { key, expect, value } of (outcome.committed && step.write) || [])
      for (const { prefix, tell } of this.#watchers) if (key.startsWith(prefix)) tell(expect, value);
    return outcome;
  }

  /** Tells of each write under `prefix` that this process commits. */
  watch(prefix: string, tell: Watcher): void {
    this.#watchers.push({ prefix, tell });
  }

  page(prefix: string, limit: number, after?: string): Promise<Entry[]> {
    return this.#store.scan(prefix, { limit, after }).catch((cause) => {
      throw storeUnavailable(cause);
    });
  }

  async *scan(prefix: string, after?: string): AsyncGenerator<Entry> {
    for (let from = after; ; ) {
      const page = await this.page(prefix, PAGE, from);
      yield* page;
      if (page.length < PAGE) return;
      from = page.at(-1)?.key;
    }
  }
}
