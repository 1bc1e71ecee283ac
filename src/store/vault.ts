import { hkdf } from "@noble/hashes/hkdf.js";
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { type Log, silentLog } from "../events/log.js";
import type { Keyring } from "../keys/keyring.js";
import { seal, unseal } from "../keys/seal.js";
import { Refusal } from "../wire/refusal.js";
import { openRoot } from "./root.js";
import type { Entry, Outcome, Step, Store, Write } from "./store.js";

const MAX_ATTEMPTS = 200;
const PAGE = 500;
const MAX_HASHES = 8192;
const MAX_REMEMBERED_INPUT = 256;
const encoder = new TextEncoder();

/** What `update` should write, and then return. */
export type Decision<T> = { write?: Write[]; result: T };

/** `before` is what the write expected to replace, if it said. */
type Watcher = (before: string | null | undefined, after: string | null) => void;

/** A store with its keys. Everything above this layer reaches the store through it. */
export class Vault {
  readonly #store: Store;
  readonly #index: ReturnType<typeof hmac.create>;
  readonly #recordKey: Uint8Array;
  /** Calls hash the same users and handles again and again. */
  readonly #hashes = new Map<string, string>();
  readonly #watchers: { prefix: string; tell: Watcher }[] = [];

  private constructor(store: Store, root: Uint8Array) {
    const derive = (purpose: string) => hkdf(sha256, root, undefined, utf8ToBytes(purpose), 32);
    this.#store = store;
    this.#index = hmac.create(sha256, derive("index"));
    this.#recordKey = derive("records");
  }

  /** Hashes and sealed records depend on the store's root secret alone, so rotating the keyring forgets nothing. */
  static async open(store: Store, keyring: Keyring, log: Log = silentLog): Promise<Vault> {
    return new Vault(store, hexToBytes(await openRoot(store, keyring, log)));
  }

  /** A keyed hash of 128 bits, in hex. By convention the first part says what is hashed. */
  hash(...parts: string[]): string {
    const input = JSON.stringify(parts);
    const known = this.#hashes.get(input);
    if (known) return known;
    const hash = bytesToHex(this.#index.clone().update(encoder.encode(input)).digest().subarray(0, 16));
    if (this.#hashes.size === MAX_HASHES) this.#hashes.clear();
    if (input.length <= MAX_REMEMBERED_INPUT) this.#hashes.set(input, hash);
    return hash;
  }

  seal(context: string, value: unknown): string {
    return seal(this.#recordKey, context, JSON.stringify(value));
  }

  /** Undefined if `sealed` was altered or sealed for another context. */
  tryUnseal<T>(context: string, sealed: string): T | undefined {
    const text = unseal(this.#recordKey, context, sealed);
    return text === undefined ? undefined : JSON.parse(text);
  }

  /** For what came from the store, where a value that does not open means damage. */
  unseal<T>(context: string, sealed: string): T {
    const value = this.tryUnseal<T>(context, sealed);
    if (value === undefined) throw storeUnavailable(new Error("A sealed record in the store is damaged."));
    return value;
  }

  /** Throws the refusal `store_unavailable` when the store fails, as `update` and `scan` do. */
  async transact(step: Step): Promise<Outcome> {
    let outcome: Outcome;
    try {
      outcome = await this.#store.transact(step);
    } catch (cause) {
      throw storeUnavailable(cause);
    }
    for (const { key, expect, value } of (outcome.committed && step.write) || [])
      for (const { prefix, tell } of this.#watchers) if (key.startsWith(prefix)) tell(expect, value);
    return outcome;
  }

  /** Tells of each write under `prefix` that this process commits. */
  watch(prefix: string, tell: Watcher): void {
    this.#watchers.push({ prefix, tell });
  }

  /**
   * Reads `keys` and commits what `decide` makes of them, as one atomic change. If another writer gets
   * there first it starts again, so `decide` must have no side effects.
   */
  async update<T>(
    keys: string[],
    decide: (values: (string | null)[], now: number) => Decision<T>,
  ): Promise<T> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { values, now } = await this.transact({ read: keys });
      const { write = [], result } = decide(values, now);
      if (write.length === 0) return result;
      const held = new Map(keys.map((key, index) => [key, values[index]]));
      const guarded = write.map((change) => ({ expect: held.get(change.key), ...change }));
      if ((await this.transact({ write: guarded })).committed) return result;
      if (attempt > 0)
        await new Promise((resume) => setTimeout(resume, Math.random() * Math.min(attempt, 20)));
    }
    throw storeUnavailable(new Error("Too many writers at once."));
  }

  async *scan(prefix: string, after?: string): AsyncGenerator<Entry> {
    for (let from = after; ; ) {
      const page = await this.#store.scan(prefix, { limit: PAGE, after: from }).catch((cause) => {
        throw storeUnavailable(cause);
      });
      yield* page;
      if (page.length < PAGE) return;
      from = page.at(-1)?.key;
    }
  }
}

export function storeUnavailable(cause: unknown): Refusal {
  const message = "handleguard cannot reach its store, so it cannot check this call. Try again in a moment.";
  return new Refusal("store_unavailable", message, {}, { cause });
}
