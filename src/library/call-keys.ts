import { MINUTE } from "../core/duration.js";
import { ownerOf } from "../handles/binding.js";
import { SHAPES_KEY } from "../handles/value-index.js";
import { LOST_KEY } from "../store/loss.js";
import type { LibraryCall } from "./caller.js";
import { identityOf } from "./handles-in.js";
import { type PresentedHandle, recordKey } from "./record.js";
import type { ServerNode } from "./server-node.js";

/** How long a result that did not reach its client is kept for the retry. */
export const RETRY_WINDOW_MS = 5 * MINUTE;

/** What a call locks and reads. All of it follows from the call alone. */
export interface CallKeys {
  owner: string;
  handles: PresentedHandle[];
  /** Empty for a call that only reads. */
  locks: string[];
  reads: string[];
  /** Where a call that changes anything commits its result. Identical calls have the same. */
  receipt?: { key: string; ttlMs: number; outlastsReply: boolean };
}

export function callKeysOf(node: ServerNode, { tool, args, presented, caller }: LibraryCall): CallKeys {
  const { vault } = node;
  const owner = ownerOf(vault, caller.principal);
  const handles = presented
    .filter(({ kind }) => !kind.sealed)
    .map(({ kind, value }) => {
      const isLocked = !tool.readOnly || Boolean(kind.dispose || kind.uses);
      return { kind, value, key: recordKey(vault, owner, kind, value), isLocked };
    });
  const reads = [LOST_KEY, ...handles.map(({ key }) => key)];
  const locked = handles.filter(({ isLocked }) => isLocked);
  const mints = tool.mints.filter(({ sealed }) => !sealed);
  if (locked.length === 0 && mints.length === 0) return { owner, handles, locks: [], reads };

  const key = `receipt/${vault.hashOnce("call", owner, node.server.name, tool.name, identityOf(args))}`;
  const rotatingMs = Math.max(
    0,
    ...locked.map(({ kind }) => (kind.rotate && !tool.readOnly ? kind.ttlMs : 0)),
  );
  const receipt = { key, ttlMs: Math.max(rotatingMs, RETRY_WINDOW_MS), outlastsReply: rotatingMs > 0 };
  reads.push(key);
  for (const kind of new Set([...mints, ...locked.map(({ kind }) => kind)]))
    reads.push(node.quotaOf(kind).keyOf(owner));
  if (mints.length > 0 || rotatingMs > 0) reads.push(SHAPES_KEY);
  // With no handle to lock, a retry still has to wait for the call that it repeats.
  const locks = locked.length > 0 ? [...new Set(locked.map(({ key }) => key))] : [key];
  return { owner, handles, locks, reads, receipt };
}
