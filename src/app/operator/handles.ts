import { setImmediate as breathe } from "node:timers/promises";
import { bindingsPrefix, fingerprintOf, listBindings, ownerIn, secretOf } from "../../handles/binding.js";
import { endsAt, statusOf } from "../../handles/lifetime.js";
import { endBinding, getBinding } from "../../handles/repository.js";
import { indexKey } from "../../handles/value-index.js";
import { update } from "../../store/commit.js";
import { People } from "../../store/people.js";
import type { Vault } from "../../store/vault.js";
import type { State } from "../state.js";

export interface HandleFilter {
  owner?: string;
  /** A subject, a name or a mail. */
  user?: string;
  server?: string;
  kind?: string;
  /** Also those that have ended. */
  all?: boolean;
}

export type FoundHandle = Awaited<ReturnType<typeof findLiveHandles>>[number];

/** A handle is shown by the start of its keyed hash, which cannot stand in for it. */
export function handleId(fingerprint: string): string {
  return fingerprint.slice(0, 12);
}

/** Oldest first. `handle` is a value, an alias or an id. */
export async function findLiveHandles(
  { vault }: Pick<State, "vault">,
  filter: HandleFilter,
  handle?: string,
) {
  const { now } = await vault.transact({});
  const wanted = handle === undefined ? undefined : fingerprintOf(vault, handle);
  const found = [];
  let read = 0;
  for await (const stored of listBindings(vault, bindingsPrefix(filter.owner))) {
    // The console shares its process with the gateway.
    if (++read % 500 === 0) await breathe();
    const { key, binding } = stored;
    const { server, kind, fingerprint, createdAt, usedAt } = binding;
    const status = statusOf(binding, now);
    if (status !== "live" && !filter.all) continue;
    if ((filter.server ?? server) !== server || (filter.kind ?? kind) !== kind) continue;
    const { user, value, alias } = secretOf(vault, stored);
    const id = handleId(fingerprint);
    const isNamed = handle === undefined || [id, value, alias].includes(handle) || fingerprint === wanted;
    if (!isNamed) continue;
    found.push({
      key,
      owner: ownerIn(key),
      fingerprint,
      id,
      user,
      server,
      kind,
      status,
      createdAt,
      usedAt,
      endsAt: endsAt(binding),
    });
  }
  const people = new People(vault);
  return (await people.named(found))
    .filter(await people.matcher(filter.user))
    .sort((a, b) => a.createdAt - b.createdAt);
}

/**
 * The keyed hashes under which the audit trail may have a value: its own, and for the server's value behind an alias
 * the alias's. With `owner`, nothing is learnt of anyone else's handle.
 */
export async function fingerprintsFor(vault: Vault, value: string, owner?: string): Promise<string[]> {
  const bound = await update(vault, [indexKey(vault, value)], (tx) => {
    const key = tx.get(indexKey(vault, value));
    return key?.startsWith(bindingsPrefix(owner)) ? getBinding(tx, key)?.fingerprint : undefined;
  });
  return [fingerprintOf(vault, value), ...(bound ? [bound] : [])];
}

export async function revokeHandle(
  { vault, audit }: State,
  handle: FoundHandle,
  where: string,
): Promise<void> {
  const { key, user, owner, server, kind, fingerprint } = handle;
  if (!(await endBinding(vault, key, "revoked"))) return;
  const about = { user, owner, server, kind, handles: [fingerprint] };
  audit.record({ event: "handle.revoked", ...about, reason: where });
}
