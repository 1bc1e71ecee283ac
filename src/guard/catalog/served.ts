// What follows when a server gives a definition that is pinned. A person may look at a change days after it was seen.
import type { Transaction } from "../../store/transaction.js";
import type { Vault } from "../../store/vault.js";
import { type Definition, spellingOf } from "./definition.js";
import { CHANGE_TTL_MS, type Head, type Keys, type Pin, pinWrites, type Sighted } from "./records.js";

export function noteServed(
  tx: Transaction,
  vault: Vault,
  { seen, keys, digests }: { seen: Definition; keys: Keys; digests: string[] },
  head: Head | null,
): void {
  const rawChange = tx.get(keys.change);
  const sighted = rawChange && vault.unseal<Sighted>(keys.change, rawChange);
  // The change stays listed: the server may give both, and one that it took back is still evidence.
  if (sighted && sighted.revertedAt === undefined) {
    const ttlMs = Math.max(1, sighted.seenAt + CHANGE_TTL_MS - tx.now);
    tx.set(keys.change, vault.seal(keys.change, { ...sighted, revertedAt: tx.now }), ttlMs);
  }

  const rawPin = head?.awaited && tx.get(keys.pin);
  if (!rawPin) return;
  const pin = vault.unseal<Pin>(keys.pin, rawPin);
  if (digests.some((digest) => head.awaited?.includes(digest))) {
    for (const { key, value } of pinWrites(vault, keys, { ...pin, versions: pin.versions.slice(-1) }))
      tx.set(key, value);
  } else if (!pin.versions.some((version) => spellingOf(version) === spellingOf(seen))) {
    // The old one is still in use, so a lock file must have it too.
    tx.set(keys.pin, vault.seal(keys.pin, { ...pin, versions: [seen, ...pin.versions] }));
  }
}
