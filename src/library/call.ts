// A call on handles in the store: lock and read → check → run the handler → commit → reply → unlock.
import { orRefusal, Refusal } from "../core/refusal.js";
import { commitWithinQuota } from "../handles/quota.js";
import type { CallOutcome } from "../store/audit.js";
import { read } from "../store/commit.js";
import type { Snapshot } from "../store/transaction.js";
import { type CallKeys, callKeysOf } from "./call-keys.js";
import type { LibraryCall } from "./caller.js";
import { forwardCall, homeOf } from "./forward.js";
import { runHandler } from "./handler.js";
import { deliveredWrites, findReceipt } from "./receipt.js";
import { checkRecord } from "./record.js";
import { type HandlerResult, isSuccess } from "./result.js";
import { openSealed } from "./sealed.js";
import type { ServerNode } from "./server-node.js";
import { StoredHandles } from "./stored.js";

/** `replySent` tells whether the result reached a client that was still there. */
export async function runCall(
  node: ServerNode,
  call: LibraryCall,
  replySent?: () => Promise<boolean>,
): Promise<HandlerResult> {
  const keys = callKeysOf(node, call);
  if (keys.locks.length === 0) return checkAndRun(node, call, keys, await read(node.vault, keys.reads));

  const { snapshot, unlock } = await node.locks.acquire(keys.locks, keys.reads, call.caller.signal);
  let result: HandlerResult | undefined;
  try {
    const home = homeOf(node, keys, snapshot);
    if (!home) result = await checkAndRun(node, call, keys, snapshot);
    else if (home.id === node.id) result = await runOnLiveObjects(node, call, keys);
    else result = await forwardCall(node, call, home);
    return result;
  } finally {
    const unlockAfterReply = (isSent: boolean) => unlock(isSent ? deliveredWrites(keys) : []);
    if (!result || !isSuccess(result)) node.track(unlock([]));
    else if (replySent) node.track(replySent().then(unlockAfterReply));
    // A serverless runtime stops whatever is left after the reply.
    else await unlockAfterReply(!call.caller.signal.aborted);
  }
}

/** A forwarded call can outlast the lock of the node that sent it, so the objects have a mutex of their own. */
export function runOnLiveObjects(
  node: ServerNode,
  call: LibraryCall,
  keys: CallKeys,
): Promise<HandlerResult> {
  return node.live.mutex.run(keys.locks, async () =>
    checkAndRun(node, call, keys, await read(node.vault, keys.reads)),
  );
}

async function checkAndRun(
  node: ServerNode,
  call: LibraryCall,
  keys: CallKeys,
  snapshot: Snapshot,
): Promise<HandlerResult> {
  const receipt = findReceipt(node.vault, keys, snapshot);
  if (receipt) return receipt;

  const records = await commitWithinQuota(node.vault, snapshot, (tx) => {
    const records = orRefusal(() => keys.handles.map((handle) => checkRecord(tx, keys.owner, handle)));
    if (records instanceof Refusal) return records;
    for (const kind of call.tool.alwaysMints)
      if (!kind.sealed) node.quotaOf(kind).requireQuota(tx, keys.owner, kind, { count: 1, bytes: 0 });
    return records;
  });
  if (records instanceof Refusal) throw records;
  const sealed = call.kinds.some((kind) => kind.sealed) ? await openSealed(node.server, call) : undefined;

  const stored = new StoredHandles(node, call, keys, snapshot, records);
  const ends = stored.handles.map(({ kind, found }) => node.begin(call, kind, found.record.fingerprint));
  let outcome: CallOutcome | undefined;
  try {
    const result = await runHandler(call, sealed, stored);
    outcome = "isError" in result && result.isError ? "error" : "ok";
    return result;
  } finally {
    for (const end of ends) end(outcome ?? (call.caller.signal.aborted ? "cancelled" : "error"));
    await stored.end();
  }
}
