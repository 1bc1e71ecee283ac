import { DAY } from "../../core/duration.js";
import { randomId } from "../../core/keys/random.js";
import type { Secrets } from "../../core/keys/secrets.js";
import type { Transaction } from "../../store/transaction.js";
import type { Vault } from "../../store/vault.js";
import type { Act } from "../effects/effect.js";
import { ledgerKey } from "./ledger.js";
import { privateIndexKey } from "./private-data.js";
import { ownerOfScope } from "./scopes.js";
import type { Source } from "./source.js";

/** A flagged text, known by its keyed hash. */
export interface Flag {
  fingerprint: string;
  source: Omit<Source, "at">;
  /** What stands around the findings, in lower case. A call that it names is held. */
  text?: string;
}

/** What one principal, or one conversation of theirs, has been shown on all guarded servers. */
export interface Exposure {
  /** Since then the principal has seen untrusted text of some kind. Only `strict` cares. */
  shownAt: number;
  /** Until then, flagged content counts. */
  flaggedUntil: number;
  /** Changes whenever something new is flagged. */
  epoch: string;
  /** Keyed hashes of the tools and servers that a person has allowed for this epoch. */
  grants: string[];
  /** While nothing is flagged, the grants cover traced values until then. */
  grantsUntil?: number;
  /** Until when an outsider's text counts. `mark` tells whether the next is from the same place. */
  outsider?: { until: number; mark: string };
  /** The same for prose in the user's own files, with the acts that it spoke of. */
  files?: { until: number; acts: Act[] };
  /** How long the record is kept, if not for good. */
  keepMs?: number;
  /** Sealed `ExposureDetails`. */
  details: string;
}

export interface ExposureDetails {
  user: string;
  /** The first untrusted text. */
  shown: Source;
  /** What was flagged, newest first. */
  sources: Source[];
  fingerprints: string[];
  flaggedText?: string;
  /** Newest first. */
  outsiders?: Source[];
  files?: { acts: Act[]; source: Source }[];
}

/** What one message adds to an exposure. */
export interface Exposing {
  from: Flag["source"];
  flags: Flag[];
  outsider?: Flag["source"];
  file?: { acts: Act[]; source: Flag["source"] };
}

const PREFIX = "exposure/";
export const MAX_QUOTED_FLAGS = 5;
const MAX_OUTSIDERS = 3;
/** A text that has fallen off this list counts as new again, which only asks more. */
const MAX_FINGERPRINTS = 100;
const MAX_FLAGGED_TEXT = 32_000;
/** A record is written again only if that would gain this share of its time. */
const WORTH_RENEWING = 0.05;
const MAX_GRANTS = 200;
const CLEARED_KEPT_MS = 365 * DAY;

export function exposureKey(scope: string): string {
  return PREFIX + scope;
}

export function getExposure(tx: Transaction, scope: string): Exposure | undefined {
  return tx.getJson(exposureKey(scope));
}

export function detailsOf(secrets: Secrets, scope: string, exposure: Exposure): ExposureDetails {
  return secrets.unseal(exposureKey(scope), exposure.details);
}

/** Whether a person has cleared this flagged text. */
export function isCleared(tx: Transaction, owner: string, fingerprint: string): boolean {
  return tx.get(clearedKey(owner, fingerprint)) !== null;
}

/** Notes that untrusted text was shown, whose it was, and what was flagged in it. True if that changed anything. */
export function recordExposure(
  tx: Transaction,
  { scope, user }: { scope: string; user: string },
  { from, flags, outsider, file }: Exposing,
  { lapseMs, flaggedMs, keepMs }: { lapseMs: number; flaggedMs: number; keepMs?: number },
): boolean {
  const { now, secrets } = tx;
  const before = getExposure(tx, scope);
  const until = now + Math.ceil(lapseMs * (1 + WORTH_RENEWING));
  const lasts = (known?: { until: number }) => !!known && known.until >= now + lapseMs;
  const mark = outsider && secrets.hash("source", outsider.server, outsider.via, outsider.about ?? "");
  const isNewOutsider = outsider && mark && !(lasts(before?.outsider) && before?.outsider?.mark === mark);
  const knownActs = before?.files && before.files.until > now ? before.files.acts : [];
  const isNewFile = file && !(lasts(before?.files) && file.acts.every((act) => knownActs.includes(act)));
  if (before && flags.length === 0 && !isNewOutsider && !isNewFile) return false;

  const details = before
    ? detailsOf(secrets, scope, before)
    : { user, shown: { ...from, at: now }, sources: [], fingerprints: [] };
  const exposure: Exposure = structuredClone(before) ?? {
    shownAt: now,
    flaggedUntil: 0,
    epoch: randomId(8),
    grants: [],
    details: "",
  };
  if (flags.length > 0) addFlags(exposure, details, flags, now, flaggedMs);
  if (isNewOutsider) {
    const earlier = exposure.outsider && exposure.outsider.until > now ? (details.outsiders ?? []) : [];
    details.outsiders = [{ ...outsider, at: now }, ...earlier].slice(0, MAX_OUTSIDERS);
    exposure.outsider = { until, mark };
  }
  if (isNewFile) {
    // An earlier file stays only for the acts that this one does not speak of.
    const earlier =
      (knownActs.length > 0 &&
        details.files?.map(({ acts, source }) => ({
          source,
          acts: acts.filter((act) => !file.acts.includes(act)),
        }))) ||
      [];
    details.files = [
      { acts: file.acts, source: { ...file.source, at: now } },
      ...earlier.filter(({ acts, source }) => acts.length > 0 && source.at + lapseMs > now),
    ];
    exposure.files = { until, acts: details.files.flatMap(({ acts }) => acts) };
  }
  tx.set(
    exposureKey(scope),
    JSON.stringify({ ...exposure, keepMs, details: secrets.seal(exposureKey(scope), details) }),
    keepMs,
  );
  return true;
}

/** Something that was not flagged before starts a new epoch, and so ends all grants. */
function addFlags(
  exposure: Exposure,
  details: ExposureDetails,
  flags: Flag[],
  now: number,
  flaggedMs: number,
): void {
  if (exposure.flaggedUntil <= now)
    Object.assign(details, { sources: [], fingerprints: [], flaggedText: "" });
  exposure.flaggedUntil = Math.max(exposure.flaggedUntil, now + flaggedMs);
  const fresh = flags.filter(({ fingerprint }) => !details.fingerprints.includes(fingerprint));
  if (fresh.length === 0) return;
  Object.assign(exposure, { epoch: randomId(8), grants: [], grantsUntil: undefined });
  // A result often says the same twice: as JSON in its text, and then, plainer, as structured content.
  const quoted = new Map(fresh.map(({ source }) => [source.excerpt, { ...source, at: now }]));
  details.sources = [...quoted.values(), ...details.sources].slice(0, MAX_QUOTED_FLAGS);
  details.fingerprints = [
    ...new Set([...fresh.map(({ fingerprint }) => fingerprint), ...details.fingerprints]),
  ].slice(0, MAX_FINGERPRINTS);
  details.flaggedText = [...new Set([...fresh.map(({ text }) => text), details.flaggedText])]
    .join("\n")
    .slice(0, MAX_FLAGGED_TEXT);
}

/** Whether `exposedBy` may find anything, which this tells without opening the details. */
export function stillCounts({ flaggedUntil, outsider, files }: Exposure, now: number): boolean {
  return Math.max(flaggedUntil, outsider?.until ?? 0, files?.until ?? 0) > now;
}

/** The texts that still count, newest first. Flagged text is an outsider's wherever it stood. */
export function exposedBy({ secrets, now }: Transaction, exposures: { scope: string; exposure: Exposure }[]) {
  const outsiders: Source[] = [];
  const files: NonNullable<ExposureDetails["files"]> = [];
  for (const { scope, exposure } of exposures) {
    const [isFlagged, hasOutsider, hasFiles] = [
      exposure.flaggedUntil,
      exposure.outsider?.until ?? 0,
      exposure.files?.until ?? 0,
    ].map((until) => until > now);
    if (!isFlagged && !hasOutsider && !hasFiles) continue;
    const details = detailsOf(secrets, scope, exposure);
    outsiders.push(...((hasOutsider && details.outsiders) || []), ...(isFlagged ? details.sources : []));
    files.push(...((hasFiles && details.files) || []));
  }
  return { outsiders, files };
}

/** What a person's `allow_tool`, or without a tool their `allow_server`, is stored as. */
export function grantFor(secrets: Secrets, server: string, tool?: string): string {
  return tool === undefined ? secrets.hash("grant", server) : secrets.hash("grant", server, tool);
}

/** Adds a grant, unless something new was flagged after the question was put. True if it did. */
export function addGrant(
  tx: Transaction,
  scope: string,
  epoch: string,
  grant: string,
  lapseMs: number,
): boolean {
  const exposure = getExposure(tx, scope);
  if (exposure?.epoch !== epoch) return false;
  const grants = [grant, ...grantsOf(exposure, tx.now)].slice(0, MAX_GRANTS);
  tx.set(
    exposureKey(scope),
    JSON.stringify({ ...exposure, grants, grantsUntil: tx.now + lapseMs }),
    exposure.keepMs,
  );
  return true;
}

/** The grants that still hold. */
export function grantsOf({ grants, grantsUntil = 0, flaggedUntil }: Exposure, now: number): string[] {
  return Math.max(grantsUntil, flaggedUntil) > now ? grants : [];
}

/** For a person to call. What was traced is forgotten, and what was flagged will not flag again. */
export function forgetExposure(tx: Transaction, scope: string): void {
  const exposure = getExposure(tx, scope);
  for (const fingerprint of exposure ? detailsOf(tx.secrets, scope, exposure).fingerprints : [])
    tx.set(clearedKey(ownerOfScope(scope), fingerprint), "1", CLEARED_KEPT_MS);
  tx.set(exposureKey(scope), null);
  tx.set(ledgerKey(scope), null);
  tx.set(privateIndexKey(scope), null);
}

/** Everyone's, or one owner's. */
export async function* listExposures(vault: Vault, only = "") {
  for await (const { key, value } of vault.scan(PREFIX + only)) {
    const scope = key.slice(PREFIX.length);
    const exposure: Exposure = JSON.parse(value);
    yield { scope, exposure, details: detailsOf(vault, scope, exposure) };
  }
}

function clearedKey(owner: string, fingerprint: string): string {
  return `cleared/${owner}/${fingerprint}`;
}
