import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../../../core/duration.js";
import { randomId } from "../../../core/keys/random.js";
import { Lease } from "../../../store/lease.js";
import type { Write } from "../../../store/store.js";
import type { Vault } from "../../../store/vault.js";

/** How long a process that died holding the lease keeps the others waiting. */
const LEASE_MS = 15 * SECOND;
const POLL_MS = 100;

/** Stores the record anew. Given undefined, it forgets it. */
export type Save<T> = (record: T | undefined) => Promise<void>;

/** A sealed record that several processes use, and one at a time changes. */
export class SharedRecord<T> {
  constructor(
    private readonly vault: Vault,
    protected readonly key: string,
  ) {}

  async read(): Promise<T | undefined> {
    return this.#open(await this.#readSealed());
  }

  /**
   * Runs `change` while no other process does, on the record as it then is. A refresh token often
   * works once, and an issuer that sees it twice ends the whole session.
   */
  async exclusively<R>(change: (record: T | undefined, save: Save<T>) => Promise<R>): Promise<R> {
    const { vault, key } = this;
    const lease = new Lease(vault, { keys: [`${key}/lease`], value: randomId(), ttlMs: LEASE_MS });
    while (!(await lease.acquire()).committed) await sleep(POLL_MS);
    try {
      let expect = await this.#readSealed();
      return await change(this.#open(expect), async (next) => {
        const value = next === undefined ? null : vault.seal(key, next);
        // A holder that stalled past its lease must not bring back what was removed meanwhile.
        const { committed } = await vault.transact({
          write: [{ key, value, expect }, ...this.alongside(next)],
        });
        if (!committed) throw new Error("Another process changed the sign-in meanwhile.");
        expect = value;
      });
    } finally {
      // A lease that cannot be released lapses by itself.
      await lease.release().catch(() => {});
    }
  }

  /** What is written in one step with the record. */
  protected alongside(_record: T | undefined): Write[] {
    return [];
  }

  async #readSealed(): Promise<string | null> {
    return (await this.vault.transact({ read: [this.key] })).values[0] ?? null;
  }

  #open(sealed: string | null): T | undefined {
    return sealed ? this.vault.unseal<T>(this.key, sealed) : undefined;
  }
}
