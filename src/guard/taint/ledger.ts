// Stores the taint labels of each principal. A label is a key of its own, named by a keyed hash, that is only ever set.
import { LRUCache } from "lru-cache";
import { randomId } from "../../core/keys/random.js";
import type { Secrets } from "../../core/keys/secrets.js";
import type { Sliced } from "../../core/slices.js";
import { update } from "../../store/commit.js";
import type { Transaction } from "../../store/transaction.js";
import type { Vault } from "../../store/vault.js";
import { type Label, TRUST_LEVELS, type TrustLevel } from "./labels.js";
import { type Amounts, type Budget, book, draw, needOf, type Usage } from "./quota.js";
import { type Origin, type Quote, quoteOf, type Source } from "./source.js";

/** A principal's labels count only while they name its generation, so deleting this record clears them all. */
interface Ledger {
  generation: string;
  /** The quota that is used, under the name that stores have for it. */
  room?: Usage;
}

/** For each trust level that a value has, the id of the message that gave it. */
export type Trust = Partial<Record<TrustLevel, string>>;

/** What is known of one principal's values. */
export interface Taint {
  hasLabels: boolean;
  /** Undefined for a value that has no label. */
  trustOf(id: string): Trust | undefined;
  /** The message that held a value of this kind when its quota was used up. */
  overflowOf(kind: Budget): string | undefined;
}

type QuotedSource = Source & {
  quotes: Record<string, Quote>;
  /** How many values it gave, of which only some may be quoted. The first release kept neither of these. */
  count?: number;
  generation?: string;
};

/** The values that one message gave. `unlisted` counts those that are known only as hashes. */
export type TracedSource = Source & { values: string[]; unlisted: number };

/** A label outlives the exposure time by this share, so that a value seen again soon needs no write. */
const SLACK = 0.05;
const MAX_QUOTES = 300;
const MAX_ID = 200;

/** What one process has written lately. It only saves writes: no decision reads it. */
export class LabelCache {
  /** Until when each label needs no renewal. */
  readonly written = new LRUCache<string, number>({
    maxSize: 4_000_000,
    sizeCalculation: (_until, key) => key.length + 60,
  });
  /** Quota that is booked in the ledger and not used yet, by generation. */
  readonly spare = new LRUCache<string, { until: number; amounts: Amounts }>({
    maxSize: 10_000,
    sizeCalculation: () => 1,
  });
}

export function ledgerKey(scope: string): string {
  return `trace/${scope}/ledger`;
}

/** Changes with each message that gives new values. No call reads it, so calls side by side do not race for it. */
export function latestSourceKey(scope: string): string {
  return `trace-latest/${scope}`;
}

/** The keys that `trustOf` reads for a value. */
export function labelKeys(secrets: Secrets, scope: string, id: string): string[] {
  const stem = labelStem(secrets, scope, id);
  return levelsOf(id).map((level) => `${stem}/${level}`);
}

export function taintOf(tx: Transaction, scopes: string[]): Taint {
  const ledgers: { scope: string; ledger: Ledger }[] = [];
  for (const scope of scopes) {
    const ledger = getLedger(tx, scope);
    if (ledger) ledgers.push({ scope, ledger });
  }
  return {
    hasLabels: ledgers.length > 0,
    trustOf(id) {
      let trust: Trust | undefined;
      for (const { scope, ledger } of ledgers) {
        const stem = labelStem(tx.secrets, scope, id);
        for (const level of levelsOf(id)) {
          const [labelled, message] = tx.get(`${stem}/${level}`)?.split(" ") ?? [];
          if (labelled !== ledger.generation) continue;
          trust ??= {};
          trust[level] = message;
        }
      }
      return trust;
    },
    overflowOf: (kind) =>
      ledgers.map(({ ledger }) => ledger.room?.full[kind]).find((full) => full && full.until > tx.now)
        ?.source,
  };
}

/** `tainted` is true if untrusted prose gave a value that this process had not seen lately. Call `committed` afterwards. */
export function* storeLabels(
  tx: Transaction,
  cache: LabelCache,
  { scope, from, exposureMs }: { scope: string; from: Origin; exposureMs: number },
  labels: Label[],
): Sliced<{ tainted: boolean; committed(): void } | undefined> {
  if (labels.length === 0) return undefined;
  const { now, secrets } = tx;
  const { generation, room: usage } = getLedger(tx, scope) ?? { generation: randomId(6) };
  const nameOf = ({ trust, id }: Label) => `${generation} ${trust} ${id}`;
  const fresh = labels.filter((label) => (cache.written.get(nameOf(label)) ?? 0) <= now);
  const need = needOf(fresh, labels);
  if (Object.keys(need).length === 0) return undefined;

  const ttlMs = Math.ceil(exposureMs * (1 + SLACK));
  const cached = cache.spare.get(generation);
  const spare = cached && cached.until > now ? cached.amounts : {};
  const booked = draw(spare, need) ? undefined : book(usage, need, from.id, now, ttlMs);
  if (booked) tx.set(ledgerKey(scope), JSON.stringify({ generation, room: booked.usage } satisfies Ledger));

  const stored = booked ? fresh.filter(({ budget }) => budget in booked.spare) : fresh;
  for (const { id, trust } of stored) {
    tx.set(`${labelStem(secrets, scope, id)}/${trust}`, `${generation} ${from.id}`, ttlMs);
    yield;
  }
  const count = stored.filter(({ place }) => place).length;
  if (count > 0) {
    const key = sourceKey(scope, from.id);
    const source: QuotedSource = {
      at: now,
      rule: "traced",
      quotes: quotesOf(stored),
      count,
      generation,
      ...from,
    };
    tx.set(key, secrets.seal(key, source), ttlMs);
    tx.set(latestSourceKey(scope), from.id, ttlMs);
  }
  return {
    tainted: fresh.some(({ place }) => place),
    committed() {
      for (const label of stored) cache.written.set(nameOf(label), now + ttlMs - exposureMs);
      if (booked)
        cache.spare.set(generation, { until: booked.usage.until, amounts: { ...spare, ...booked.spare } });
    },
  };
}

/** The message that tainted a value, for a person to read. */
export function sourceOf(tx: Transaction, scopes: string[], message: string, id = ""): Source | undefined {
  const key = scopes.map((scope) => sourceKey(scope, message)).find((key) => tx.get(key));
  const sealed = key && tx.get(key);
  if (!sealed) return undefined;
  const {
    quotes,
    count: _count,
    generation: _generation,
    ...source
  } = tx.secrets.unseal<QuotedSource>(key, sealed);
  const quote = quotes[id.slice(0, MAX_ID)];
  return { ...source, quote, excerpt: quote && (quote.before + quote.suspect + quote.after).trim() };
}

/** The messages whose values still count, for a person to read. */
export async function tracedSources(vault: Vault, scope: string): Promise<TracedSource[]> {
  const ledger = await update(vault, [ledgerKey(scope)], (tx) => getLedger(tx, scope));
  const found: TracedSource[] = [];
  for await (const { key, value } of ledger ? vault.scan(sourceKey(scope, "")) : []) {
    const { quotes, count = 0, generation, ...source } = vault.unseal<QuotedSource>(key, value);
    if (generation !== undefined && generation !== ledger?.generation) continue;
    const values = Object.values(quotes).map(({ suspect }) => suspect);
    found.push({
      ...source,
      values: [...new Set(values)],
      unlisted: values.length < MAX_QUOTES ? 0 : Math.max(0, count - values.length),
    });
  }
  return found;
}

/** A page has many links, which must not crowd out the one address on it. */
function quotesOf(labels: Label[]): Record<string, Quote> {
  const isCommon = ({ budget }: Label) => Number(budget === "host" || budget === "link" || budget === "site");
  const placed = labels.filter(({ place }) => place).sort((a, b) => isCommon(a) - isCommon(b));
  return Object.fromEntries(
    placed
      .slice(0, MAX_QUOTES)
      .flatMap(({ id, place }) => (place ? [[id.slice(0, MAX_ID), quoteOf(place.text, place)]] : [])),
  );
}

function getLedger(tx: Transaction, scope: string): Ledger | undefined {
  return tx.getJson(ledgerKey(scope));
}

/** Only prose dictates a value for an operation, and no field vouches for a package. */
function levelsOf(id: string): readonly TrustLevel[] {
  if (id.startsWith("package ")) return ["prose", "own"];
  return id.startsWith("order ") ? ["prose"] : TRUST_LEVELS;
}

function labelStem(secrets: Secrets, scope: string, id: string): string {
  return `trace/${scope}/${secrets.hash("trace", scope, id)}`;
}

function sourceKey(scope: string, message: string): string {
  return `trace/${scope}/from/${message}`;
}
