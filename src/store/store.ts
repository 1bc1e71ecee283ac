/**
 * Where handleguard keeps what must outlive a request: an ordered map from keys to strings.
 *
 * Keys are printable ASCII, at most 512 characters. Neither keys nor values hold a usable handle, token
 * or state: callers hash and seal those first. A store that cannot answer rejects, and the guard refuses.
 */
export interface Store {
  /**
   * One atomic step, isolated from every other step in every process: reads `read`, then applies all of
   * `write` if every `expect` holds, and none of it otherwise.
   */
  transact(step: Step): Promise<Outcome>;
  /** Up to `limit` entries whose keys start with `prefix` and sort after `after`, in key order. */
  scan(prefix: string, page: { limit: number; after?: string }): Promise<Entry[]>;
  close(): Promise<void>;
}

export interface Step {
  read?: readonly string[];
  /** At most one write for a key. */
  write?: readonly Write[];
}

export interface Write {
  key: string;
  /** `null` deletes. */
  value: string | null;
  /** What the key must hold now, `null` for nothing. Without it, the write is unconditional. */
  expect?: string | null;
  /** The entry is gone after this long, by the store's clock. Without it, the entry stays. */
  ttlMs?: number;
}

export interface Outcome {
  /** The store's clock, in epoch milliseconds. Lifetimes are judged by it, so hosts' clocks need not agree. */
  now: number;
  /** What the keys in `read` held before the writes, `null` for nothing. */
  values: (string | null)[];
  /** False if an `expect` did not hold. */
  committed: boolean;
}

export interface Entry {
  key: string;
  value: string;
}
