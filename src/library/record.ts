// The library's handles in the repository: a binding that also holds state. Plain functions of a transaction.
import { LRUCache } from "lru-cache";
import type { Secrets } from "../core/keys/secrets.js";
import { Refusal } from "../core/refusal.js";
import {
  type Binding,
  bindingKey,
  bindingsPrefix,
  fingerprintOf,
  ownerIn,
  type Stored,
  secretOf,
} from "../handles/binding.js";
import { endedHandle, REMEMBERED_MS, usedAt } from "../handles/lifetime.js";
import {
  bindingStatus,
  closeBinding,
  getBinding,
  renewBinding,
  requireLive,
  saveBinding,
} from "../handles/repository.js";
import { indexKey, indexValue } from "../handles/value-index.js";
import type { Transaction } from "../store/transaction.js";
import { originOf } from "./format.js";
import type { HandleValue } from "./handles-in.js";
import { byteLength, type KindDefinition, notFound } from "./kind.js";

/** Keeps a record apart from the binding that a gateway on the same store makes for the same value. */
const SUFFIX = "/library";
/** State is counted in blocks, so that most changes leave the quota alone. */
const BLOCK_BYTES = 256;

/** Saves decrypting what this process has just sealed or opened. An entry counts only if the record has the same text. */
const plainStates = new LRUCache<string, { state: string; json: string }>({
  maxSize: 2 * 1024 * 1024,
  maxEntrySize: 32 * 1024,
  sizeCalculation: ({ state, json }, key) => key.length + state.length + json.length,
});

/** For a live kind, `instance` is the node that holds the object. */
export interface HandleRecord extends Binding {
  /** How many calls have been committed to it. A commit checks that this is what it read. */
  revision: number;
  /** The minting call has not returned it yet. */
  pending?: true;
}

export interface PresentedHandle extends HandleValue {
  key: string;
  /** Whether the call commits to it. */
  isLocked: boolean;
}

/** What a call has done to one handle. */
export interface RecordChange {
  kind: KindDefinition;
  key: string;
  /** As the call found it. */
  before: HandleRecord;
  /** Only if the state has changed. */
  sealed?: Pick<Binding, "state" | "bytes">;
  /** The value, if it is news to the caller. */
  issued?: string;
  ends: boolean;
}

export function recordKey(secrets: Secrets, owner: string, kind: KindDefinition, value: string): string {
  return bindingKey(secrets, owner, kind.server, kind.name, originOf(value)) + SUFFIX;
}

export function isRecordOf({ server, name }: KindDefinition, { key, binding }: Stored): boolean {
  return binding.kind === name && binding.server === server && key.endsWith(SUFFIX);
}

/** One queue for a kind, so that only nodes that know the kind take its work. */
export function cleanupQueueOf({ server, name }: KindDefinition): string {
  return `library/${encodeURIComponent(server)}/${name}`;
}

export function sealState(secrets: Secrets, key: string, json: string): Pick<Binding, "state" | "bytes"> {
  const bytes = Math.ceil(byteLength(json) / BLOCK_BYTES) * BLOCK_BYTES;
  const state = secrets.seal(`${key}/state`, json);
  plainStates.set(key, { state, json });
  return { state, bytes };
}

/** As JSON. Only for a record that is live, or whose cleanup is owed. */
export function unsealState(secrets: Secrets, key: string, { state = "" }: Binding): string {
  const known = plainStates.get(key);
  if (known?.state === state) return known.json;
  const json = secrets.unseal<string>(`${key}/state`, state);
  plainStates.set(key, { state, json });
  return json;
}

/** Refuses unless the handle is the owner's, live, and the newest of its line. */
export function checkRecord(
  tx: Transaction,
  owner: string,
  { kind, value, key, isLocked }: PresentedHandle,
): HandleRecord {
  const record = getBinding<HandleRecord>(tx, key);
  const fingerprint = fingerprintOf(tx.secrets, value);
  if (!record || record.pending) {
    // Only the audit trail learns whether the handle is another's.
    const minted = tx.get(indexKey(tx.secrets, value));
    throw minted && !minted.startsWith(bindingsPrefix(owner))
      ? notFound(kind, value).becauseForeign(fingerprint, ownerIn(minted))
      : notFound(kind, value).because("unknown", fingerprint);
  }
  requireLive(tx, key, record, kind);
  if (record.fingerprint !== fingerprint)
    throw endedHandle(kind, "superseded").because("superseded", record.fingerprint);
  // A commit renews the handle anyway, but it must not expire before that.
  if (!isLocked || tx.now - record.usedAt > record.ttlMs / 2) renewBinding(tx, key, record);
  return record;
}

/** Refuses if the handle was ended or changed while the handler ran. */
export function saveRecord(tx: Transaction, { kind, key, before, sealed, issued, ends }: RecordChange): void {
  const current = getBinding<HandleRecord>(tx, key);
  if (!current) throw endedHandle(kind, "expired");
  const status = bindingStatus(tx, current);
  // An expiry counts once it is written down, which cleanup does before it starts.
  if (status !== "live" && (current.ended || status === "lost")) throw endedHandle(kind, status);
  if (current.revision !== before.revision)
    throw new Refusal(
      "rate_limited",
      `This process stalled, and another call changed the ${kind.name} meanwhile.`,
    );

  const next: HandleRecord = before.pending
    ? { ...current, ...sealed, usedAt: Math.max(tx.now, current.usedAt), pending: undefined }
    : { ...usedAt(current, tx.now), ...sealed, revision: current.revision + 1 };
  if (issued && !before.pending) {
    next.secret = tx.secrets.seal(key, { ...secretOf(tx.secrets, { key, binding: current }), value: issued });
    next.fingerprint = fingerprintOf(tx.secrets, issued);
  }
  // Lets a guard on the same store recognise the value wherever it turns up.
  if (issued) indexValue(tx, issued, { key, server: kind.server, ttlMs: next.maxAgeMs + REMEMBERED_MS });
  if (ends) closeBinding(tx, key, next, "closed");
  else saveBinding(tx, key, next);
}
