// The private data that an agent was shown, as sealed fingerprints: one record for each result.
import { decode, encode } from "jose/base64url";
import { LRUCache } from "lru-cache";
import { randomId } from "../../core/keys/random.js";
import type { Sliced } from "../../core/slices.js";
import { update } from "../../store/commit.js";
import type { Transaction } from "../../store/transaction.js";
import type { Vault } from "../../store/vault.js";
import type { Passage } from "../text/passages.js";
import { Meter, WINDOW } from "../text/windows.js";
import { addFingerprints, addSecret, decodedIn } from "./fingerprints.js";
import { keyAt } from "./keys.js";
import type { Privacy, Provenance } from "./provenance.js";
import { secretsIn } from "./secrets.js";
import type { Source } from "./source.js";

export interface PrivateData {
  source: Source;
  /** `public` if only its secrets were taken. */
  privacy: Privacy;
  /** It is a file of credentials, of which nothing can be told in other words. */
  isSecret?: boolean;
  repository?: string;
  /** What names the thread that it belongs to: the call's ids, and its addresses. Whoever is there has seen it. */
  thread: string[];
  fingerprints: Set<number>;
}

/** Counts the records. They are filed under its `id`, so deleting it forgets them all. */
interface Index {
  id: string;
  count: number;
}

type StoredData = Omit<PrivateData, "fingerprints"> & { fingerprints: string };

/** Records by their keys. One that has lapsed is null. */
type Loaded = Map<string, { sealed: string | null; data?: PrivateData }>;

/** About 250 KB of prose. Of a longer result only the start is recognised, so it counts as marked. */
export const MAX_FINGERPRINTS = 50_000;
const MAX_RECORDS = 1000;
/** The key under which a tool that opens a session or a data set returns its handle. */
const HANDLE =
  /(?:session|handle|dataset|data_?set|basket|cart|sandbox|workspace|connection|cursor)[_ ]?(?:id|created|opened|started)?["']?\s?[:=]?\s?["']?([\w-]{10,200})/gi;

/**
 * By scope, the records that were loaded last. It says which keys to read, and saves opening a record that the store
 * gives again unchanged. No decision reads it in the store's place.
 */
export class PrivateDataCache extends LRUCache<string, Loaded> {
  constructor() {
    super({
      maxSize: 4_000_000,
      sizeCalculation(loaded) {
        let size = 100;
        for (const { sealed } of loaded.values()) size += 100 + (sealed?.length ?? 0);
        return size;
      },
    });
  }
}

/** The keys that `loadPrivateData` is likely to read. */
export function privateDataKeys(cache: PrivateDataCache, scope: string): string[] {
  return [privateIndexKey(scope), ...(cache.get(scope)?.keys() ?? [])];
}

export function privateIndexKey(scope: string): string {
  return `private/${scope}`;
}

/** The fingerprints of a result's secrets and handles. */
export function* secretFingerprints(
  passages: Passage[],
  { isSecret }: Provenance,
  mints: boolean,
  hash: (text: string) => number,
): Sliced<Set<number>> {
  const found = new Set<number>();
  const meter = new Meter();
  for (const { plain, path, isKey } of passages) {
    if (isKey || plain.length < 6) continue;
    const key = keyAt(path);
    for (let from = 0; from < plain.length && found.size < MAX_FINGERPRINTS; from += WINDOW) {
      const text = plain.slice(from, from + WINDOW + 4096);
      for (const secret of secretsIn(text, key === "text" ? "" : key, isSecret))
        addSecret(found, secret, hash);
      if (mints)
        for (const [, handle = ""] of `${key}: ${text}`.matchAll(HANDLE))
          if (/\d/.test(handle)) addSecret(found, handle, hash);
      if (meter.isDue(text.length)) yield;
    }
  }
  return found;
}

export function* textFingerprints(passages: Passage[], hash: (text: string) => number): Sliced<Set<number>> {
  const found = new Set<number>();
  const texts = new Set(
    passages.flatMap(({ plain, isKey, path }) =>
      isKey || plain.length < 4 || path[0] === "_meta" ? [] : plain,
    ),
  );
  // An API gives a file as base64, and the agent quotes what that says.
  if ([...texts].some((text) => text.includes("base64")))
    for (const text of [...texts]) for (const part of yield* decodedIn(text)) texts.add(part);
  yield* addFingerprints(found, texts, hash, MAX_FINGERPRINTS);
  return found;
}

export function storePrivateData(tx: Transaction, scope: string, data: PrivateData, ttlMs: number): void {
  const { id, count } = indexOf(tx, scope) ?? { id: randomId(6), count: 0 };
  const key = recordKey(scope, id, count);
  const stored: StoredData = {
    ...data,
    fingerprints: encode(new Uint8Array(Uint32Array.from(data.fingerprints).buffer)),
  };
  tx.set(privateIndexKey(scope), JSON.stringify({ id, count: count + 1 } satisfies Index), ttlMs);
  tx.set(key, tx.secrets.seal(key, stored), ttlMs);
}

/** Newest first. `isWhole` is false if there is more than can be compared. */
export function* loadPrivateData(
  tx: Transaction,
  cache: PrivateDataCache,
  scope: string,
): Sliced<{ records: PrivateData[]; isWhole: boolean }> {
  const { id = "", count = 0 } = indexOf(tx, scope) ?? {};
  const known = cache.get(scope);
  const loaded: Loaded = new Map();
  for (let number = count - 1; number >= 0 && loaded.size <= MAX_RECORDS; number--) {
    const key = recordKey(scope, id, number);
    const sealed = tx.get(key);
    const last = known?.get(key);
    loaded.set(key, last?.sealed === sealed ? last : { sealed });
  }
  tx.stopIfGuessing();
  const records: PrivateData[] = [];
  for (const [key, record] of loaded) {
    if (!record.sealed) continue;
    if (!record.data) {
      record.data = open(tx.secrets.unseal(key, record.sealed));
      yield;
    }
    records.push(record.data);
  }
  cache.set(scope, loaded);
  return { records, isWhole: records.length <= MAX_RECORDS };
}

/** Where the private data that still counts came from, for a person to read. */
export async function privateSources(vault: Vault, scope: string): Promise<Source[]> {
  const index = await update(vault, [privateIndexKey(scope)], (tx) => indexOf(tx, scope));
  const found: Source[] = [];
  for await (const { key, value } of index ? vault.scan(`${privateIndexKey(scope)}/${index.id}/`) : [])
    found.push(vault.unseal<StoredData>(key, value).source);
  return found;
}

function open(stored: StoredData): PrivateData {
  return { ...stored, fingerprints: new Set(new Uint32Array(decode(stored.fingerprints).slice().buffer)) };
}

function indexOf(tx: Transaction, scope: string): Index | undefined {
  return tx.getJson(privateIndexKey(scope));
}

function recordKey(scope: string, id: string, number: number): string {
  return `private/${scope}/${id}/${number}`;
}
