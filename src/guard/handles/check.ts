// The rules for handles on a request's way in.
import type { Invocation } from "../../core/message.js";
import { orRefusal, Refusal } from "../../core/refusal.js";
import type { Sliced } from "../../core/slices.js";
import { type Binding, fingerprintOf, ownerIn, secretOf } from "../../handles/binding.js";
import type { HandleKind, Held } from "../../handles/kind.js";
import { endedHandle, unknownHandle } from "../../handles/lifetime.js";
import { getBinding, requireLive } from "../../handles/repository.js";
import type { Transaction } from "../../store/transaction.js";
import { type Candidate, lastMintOf, type Mention, mentionsOf } from "./mentions.js";
import type { HandleScope } from "./scope.js";
import { type Use, usesInUris } from "./uses.js";

/** A handle that the call gave, and that passed its check. */
export type Presented = Held & { binding: Binding };

export interface CheckedHandles {
  presented: Presented[];
  /** The caller's own handles that stand elsewhere in the request. */
  mentioned: Mention[];
}

/**
 * Refuses unless every declared handle is the caller's own and live, and no other user's is anywhere else. If `refuse`
 * returns, the call goes on without that handle.
 */
export function* checkHandles(
  tx: Transaction,
  call: { scope: HandleScope; request: Invocation; kinds: readonly HandleKind[]; uses: Use[] },
  candidates: Candidate[],
  refuse: (refusal: Refusal) => void,
): Sliced<CheckedHandles> {
  const { scope, request, kinds } = call;
  const presented: Presented[] = [];
  const present = (use: Use) => {
    const handle = orRefusal(() => requireOwn(tx, scope, use));
    if (handle instanceof Refusal) refuse(handle);
    else presented.push(handle);
  };
  for (const use of call.uses) present(use);
  if (candidates.length === 0) return { presented, mentioned: [] };

  const mentions = yield* mentionsOf(tx, scope, kinds, candidates);
  const foreign = mentions.find(({ isOwn, mayBeChance }) => !isOwn && !mayBeChance);
  if (foreign) {
    const { kind, fingerprint } = foreign.binding;
    refuse(unknownHandle({ name: kind }).becauseForeign(fingerprint, ownerIn(foreign.key)));
  }
  const mentioned = mentions.filter(({ isOwn }) => isOwn);
  const here = mentioned.filter(({ binding }) => binding.server === scope.server);
  for (const use of usesInUris(request, kinds, here)) present(use);
  // Another instance may have minted the same value for somebody else, so the call must go to the caller's own.
  for (const { value, key, binding, isLive } of here) {
    const kind = kinds.find(({ name }) => name === binding.kind);
    if (kind && isLive && !kind.alias && lastMintOf(tx, scope, kind, value)?.key !== key)
      present({ kind, shown: value });
  }
  return { presented, mentioned };
}

function requireOwn(tx: Transaction, scope: HandleScope, { kind, shown }: Use): Presented {
  const key = scope.bindingKey(kind, shown);
  const binding = getBinding(tx, key);
  if (!binding) throw explainMiss(tx, scope, { kind, shown });
  requireLive(tx, key, binding, kind);
  const value = kind.alias ? secretOf(tx.secrets, { key, binding }).value : shown;
  return { kind, key, shown, value, binding };
}

/** Only the audit trail learns whether the handle is another's. */
function explainMiss(tx: Transaction, scope: HandleScope, { kind, shown }: Use): Refusal {
  const anyHost = scope.anyHostKey(kind.name, shown);
  const last = lastMintOf(tx, scope, kind, shown);
  const elsewhere = getBinding(
    tx,
    tx.get(hostPointerKey(anyHost)) ?? (last?.key.startsWith(anyHost) ? last.key : anyHost),
  );
  if (elsewhere) {
    const how = elsewhere.ended?.how ?? "lost";
    return endedHandle(kind, how).because(how, elsewhere.fingerprint);
  }
  const fingerprint = fingerprintOf(tx.secrets, shown);
  return last && !scope.owns(last.key)
    ? unknownHandle(kind).becauseForeign(fingerprint, ownerIn(last.key))
    : unknownHandle(kind).because("unknown", fingerprint);
}

/** Points to the owner's latest binding of a value on any host, so that they can be told that it went with its host. */
export function hostPointerKey(anyHostKey: string): string {
  return `host/${anyHostKey}`;
}
