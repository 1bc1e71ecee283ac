import { SECOND } from "../wire/duration.js";
import type { Refusal } from "../wire/refusal.js";
import {
  bindingsPrefix,
  endingWrites,
  fingerprintOf,
  listBindings,
  parseBinding,
  type Stored,
  secretOf,
  writeBinding,
} from "./binding.js";
import { type Holder, isRecognisable } from "./holder.js";
import type { Held, Kind, Site } from "./kind.js";
import { endedHandle, statusOf, unknownHandle } from "./lifetime.js";

/** A value that a call gives where a handle is due. */
export interface Use {
  kind: Kind;
  shown: string;
}

/** A handle that passed its check. `clockOffset` turns `performance.now()` into the store's time. */
export type Presented = Held & Stored & { clockOffset: number };

/** The bindings of values that must be the caller's own and live. Refuses if one is not. */
export async function requireOwn(holder: Holder, uses: Use[]): Promise<Presented[]> {
  if (uses.length === 0) return [];
  const keys = uses.map(({ kind, shown }) => holder.bindingKey(kind, shown));
  const { values, now } = await holder.vault.transact({ read: keys });
  const presented: Presented[] = [];
  for (const [index, { kind, shown }] of uses.entries()) {
    const stored = parseBinding(keys[index] as string, values[index]);
    if (!stored) throw await explainMiss(holder, { kind, shown });
    const status = statusOf(stored.binding, now);
    if (status !== "live") throw endedHandle(kind, status).because(status, stored.binding.fingerprint);
    const value = kind.alias ? secretOf(holder.vault, stored).value : shown;
    presented.push({ ...stored, kind, shown, value, clockOffset: now - performance.now() });
  }
  return presented;
}

async function explainMiss(holder: Holder, { kind, shown }: Use): Promise<Refusal> {
  const { vault } = holder;
  const fingerprint = fingerprintOf(vault, shown);
  for await (const { binding } of listBindings(vault, holder.anyHostKey(kind.name, shown))) {
    const how = binding.ended?.how ?? "lost";
    return endedHandle(kind, how).because(how, binding.fingerprint);
  }
  const [lastMint] = (await vault.transact({ read: [holder.lastMintKey(kind, shown)] })).values;
  return unknownHandle(kind).because(lastMint && !holder.owns(lastMint) ? "foreign" : "unknown", fingerprint);
}

/** Restarts the idle time, unless that would gain under 1% of it: a busy handle then costs few writes. */
export async function renew({ vault }: Holder, handles: Presented[]): Promise<void> {
  for (const handle of handles) {
    const { key, binding, clockOffset } = handle;
    if (clockOffset + performance.now() - binding.usedAt < Math.min(binding.ttlMs / 100, 10 * SECOND))
      continue;
    handle.binding = await vault.update([key], ([raw], now) => {
      const current = parseBinding(key, raw)?.binding;
      if (!current || statusOf(current, now) !== "live") return { result: binding };
      const renewed = { ...current, usedAt: now };
      return { write: [writeBinding(key, renewed, now)], result: renewed };
    });
  }
}

/** Records that the server closed a handle, which leaves nothing to clean up. */
export function markClosed({ vault }: Holder, { key }: Held): Promise<void> {
  return vault.update([key], ([raw], now) => {
    const binding = parseBinding(key, raw)?.binding;
    const write = binding ? endingWrites(key, { ...binding, cleanup: undefined }, "closed", now) : [];
    return { write, result: undefined };
  });
}

/** The caller's live handles of a kind. Short values count only on the instance that minted them. */
export async function ownHandles(holder: Holder, kind: Kind, site: Site): Promise<Held[]> {
  const { vault } = holder;
  const { now } = await vault.transact({});
  const own: Held[] = [];
  for await (const stored of listBindings(vault, bindingsPrefix(holder.owner))) {
    const { key, binding } = stored;
    if (binding.server !== holder.server || binding.kind !== kind.name || statusOf(binding, now) !== "live")
      continue;
    const { value, alias } = secretOf(vault, stored);
    const here = binding.instance === undefined || binding.instance === site.instance;
    if (here || isRecognisable(kind, value)) own.push({ kind, key, value, shown: alias ?? value });
  }
  return own;
}
