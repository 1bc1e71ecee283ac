// Clearing an exposure: all that it would forget is shown first, and nothing is cleared if more has arrived since.
import {
  detailsOf,
  exposureKey,
  forgetExposure,
  getExposure,
  listExposures,
  MAX_QUOTED_FLAGS,
} from "../../guard/taint/exposure.js";
import { latestSourceKey, type TracedSource, tracedSources } from "../../guard/taint/ledger.js";
import { privateIndexKey, privateSources } from "../../guard/taint/private-data.js";
import { scopeOfConversation } from "../../guard/taint/scopes.js";
import type { Source } from "../../guard/taint/source.js";
import { fingerprintOf } from "../../handles/binding.js";
import { Shapes } from "../../handles/shapes.js";
import { indexKey, SHAPES_KEY } from "../../handles/value-index.js";
import { update } from "../../store/commit.js";
import type { Transaction } from "../../store/transaction.js";
import type { Vault } from "../../store/vault.js";
import type { State } from "../state.js";
import { handleId } from "./handles.js";

/** Each list is newest first. */
export interface Clearable {
  scopes: string[];
  /** Changes whenever anything is added. */
  version: string;
  /** Also what has lapsed, since clearing keeps that from flagging again too. */
  flagged: Source[];
  /** Only the latest flagged texts are quoted, and there may have been more. */
  hasOlderFlags: boolean;
  outsiders: Source[];
  files: Source[];
  traced: TracedSource[];
  privateData: Source[];
}

/** All of one principal's exposure, or only what one conversation has read. */
export async function clearableOf(
  { vault }: Pick<State, "vault">,
  owner: string,
  conversation?: string,
): Promise<Clearable> {
  const only = conversation === undefined ? owner : scopeOfConversation(vault, owner, conversation);
  const scopes: string[] = [];
  for await (const { scope } of listExposures(vault, only)) scopes.push(scope);
  // The version is taken first, so whatever arrives while the rest is read makes it stale.
  const { version, details } = await update(vault, scopes.flatMap(versionKeys), (tx) => ({
    version: versionOf(tx, scopes),
    details: scopes.flatMap((scope) => {
      const exposure = getExposure(tx, scope);
      if (!exposure) return [];
      const { outsiders = [], files = [], ...flags } = detailsOf(vault, scope, exposure);
      const counts = (part?: { until: number }) => !!part && part.until > tx.now;
      return {
        ...flags,
        outsiders: counts(exposure.outsider) ? outsiders : [],
        files: counts(exposure.files) ? files : [],
      };
    }),
  }));
  const [traced, privateData]: [TracedSource[], Source[]] = [[], []];
  for (const scope of scopes) {
    for (const source of await tracedSources(vault, scope)) traced.push(await withoutHandles(vault, source));
    privateData.push(...(await privateSources(vault, scope)));
  }
  return {
    scopes,
    version,
    flagged: newestFirst(details.flatMap(({ sources }) => sources)),
    hasOlderFlags: details.some(
      ({ sources, fingerprints }) =>
        sources.length === MAX_QUOTED_FLAGS && fingerprints.length > sources.length,
    ),
    outsiders: newestFirst(details.flatMap(({ outsiders }) => outsiders)),
    files: newestFirst(details.flatMap(({ files }) => files.map(({ source }) => source))),
    traced: newestFirst(traced),
    privateData: newestFirst(privateData),
  };
}

/** False, with nothing cleared, if anything was added since that version. */
export async function clearExposure(
  { vault, audit }: Pick<State, "vault" | "audit">,
  { owner, user }: { owner: string; user: string },
  { scopes, version }: Pick<Clearable, "scopes" | "version">,
  where: string,
): Promise<boolean> {
  const isCleared = await update(vault, scopes.flatMap(versionKeys), (tx) => {
    if (versionOf(tx, scopes) !== version) return false;
    for (const scope of scopes) {
      forgetExposure(tx, scope);
      // Only a write makes the commit depend on a key.
      tx.set(latestSourceKey(scope), null);
    }
    return true;
  });
  if (isCleared) audit.record({ event: "exposure.cleared", user, owner, reason: where });
  return isCleared;
}

function versionKeys(scope: string): string[] {
  return [exposureKey(scope), latestSourceKey(scope), privateIndexKey(scope)];
}

function versionOf(tx: Transaction, scopes: string[]): string {
  const values = scopes.flatMap(versionKeys).map((key) => tx.get(key) ?? "");
  return tx.secrets.hashOnce("exposure", ...scopes, ...values).slice(0, 12);
}

/** A text may name the reader's own handle, also within a link, and an operator must not learn it from here. */
function withoutHandles(vault: Vault, source: TracedSource): Promise<TracedSource> {
  return update(vault, [SHAPES_KEY], (tx) => {
    const shapes = new Shapes(tx.get(SHAPES_KEY));
    const masked = (value: string) =>
      shapes
        .spansIn(value)
        .map(({ start, end }) => value.slice(start, end))
        .filter((part) => tx.get(indexKey(vault, part)))
        .reduce(
          (text, handle) => text.replaceAll(handle, `[handle ${handleId(fingerprintOf(vault, handle))}]`),
          value,
        );
    return { ...source, values: source.values.map(masked) };
  });
}

/** A conversation's texts are also in the scope of all conversations. */
function newestFirst<T extends Source>(sources: T[]): T[] {
  const distinct = new Map(sources.map((source) => [`${source.id} ${source.excerpt}`, source]));
  return [...distinct.values()].sort((a, b) => b.at - a.at);
}
