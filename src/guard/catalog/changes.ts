import type { AuditTrail } from "../../store/audit.js";
import type { Vault } from "../../store/vault.js";
import { labelOf, type PinType } from "./definition.js";
import { type DiffLine, diffOf } from "./diff.js";
import { type Lock, PinSet } from "./lock.js";
import { digestOf, type Pin, PREFIX, pinKeysOf, pinWrites, type Sighted } from "./records.js";

/** A definition that is withheld until a person accepts it. */
export interface Change {
  /** Names this very diff: if the server changes the definition again, the id is no longer pending. */
  id: string;
  server: string;
  type: PinType;
  /** As the server gave it, so it is untrusted text. Empty for the instructions. */
  name: string;
  /** `new` if a lock file does not have it. */
  status: "changed" | "new";
  seenAt: number;
  /** Set if the server has gone back to the pinned definition since. */
  revertedAt?: number;
  diff: DiffLine[];
}

/** The operator's side of pins. */
export class PinChanges {
  constructor(
    private readonly vault: Vault,
    private readonly audit: AuditTrail,
  ) {}

  /** Oldest first. */
  async pending(): Promise<Change[]> {
    const changes: Change[] = [];
    for await (const { key, value } of this.vault.scan(PREFIX.change)) {
      const sighted = this.vault.unseal<Sighted>(key, value);
      const { server, seen, seenAt, revertedAt, pinned } = sighted;
      const status = pinned.length > 0 ? "changed" : "new";
      const about = { id: this.#idOf(sighted), server, type: seen.type, name: seen.name };
      changes.push({ ...about, status, seenAt, revertedAt, diff: diffOf(pinned.at(-1), seen) });
    }
    return changes.sort((a, b) => a.seenAt - b.seenAt);
  }

  /**
   * Pins the changed definition in place of the old one, or with `keepOld` beside it. False if the change
   * is no longer pending. `where` tells the audit trail how the person was asked. Whoever has not just heard from
   * the server keeps the old one `until replaced`, since the server may have gone back to it.
   */
  async accept(
    id: string,
    { where, keepOld }: { where: string; keepOld?: boolean | "until replaced" },
  ): Promise<boolean> {
    const { vault } = this;
    for await (const { key, value } of vault.scan(PREFIX.change)) {
      const sighted = vault.unseal<Sighted>(key, value);
      if (this.#idOf(sighted) !== id) continue;
      const { server, seen, pinned, over, revertedAt } = sighted;
      const isReverted = revertedAt !== undefined;
      const outgoing = keepOld !== true && (keepOld || isReverted) ? pinned : [];
      const pin: Pin = {
        server,
        accepted: true,
        versions: keepOld === true || isReverted ? [...pinned, seen] : [seen],
        pinnedAt: Date.now(),
        over,
      };
      const write = [
        ...pinWrites(vault, pinKeysOf(vault, server, seen), pin, outgoing),
        { key, value: null, expect: value },
      ];
      if (!(await vault.transact({ write })).committed) return false;
      this.audit.record({
        event: "pin.accepted",
        server,
        reason: `${labelOf(seen).slice(0, 200)}, ${where}`,
      });
      return true;
    }
    return false;
  }

  /**
   * What is in force: the store's pins or, given a lock file, that file and what was accepted over it. A file
   * that is not `enforced` follows the store, except where first sight would overrule what was reviewed.
   */
  async pinned(lock?: Lock, enforced = true): Promise<Lock> {
    const servers = new Map([...(lock ?? [])].map(([server, pins]) => [server, new PinSet(pins.all())]));
    for await (const { key, value } of this.vault.scan(PREFIX.pin)) {
      const { server, versions, over, accepted } = this.vault.unseal<Pin>(key, value);
      const locked = (versions[0] && lock?.get(server)?.versionsOf(versions[0])) ?? [];
      const follows = !enforced && over === undefined && (accepted || locked.length === 0);
      if (lock && !follows && over !== digestOf(this.vault, ...locked)) continue;
      const pins = servers.get(server) ?? new PinSet();
      pins.set(versions);
      servers.set(server, pins);
    }
    return servers;
  }

  #idOf({ server, seen, pinned, over = "" }: Sighted): string {
    const digests = [digestOf(this.vault, seen), digestOf(this.vault, ...pinned)];
    return this.vault.hash("pin-change", server, seen.type, over, ...digests).slice(0, 12);
  }
}
