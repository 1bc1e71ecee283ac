import { LRUCache } from "lru-cache";
import { DAY } from "../core/duration.js";
import { Refusal } from "../core/refusal.js";
import { commit, read, update } from "../store/commit.js";
import { KeyedMutex } from "../store/keyed-mutex.js";
import type { Snapshot, Transaction } from "../store/transaction.js";
import type { Vault } from "../store/vault.js";
import { type Binding, bindingsPrefix, type Stored } from "./binding.js";
import type { Named } from "./lifetime.js";
import { liveBindings } from "./repository.js";

/** Up to this many records, counting is quick enough to do for every refusal. */
const FEW_RECORDS = 200;
/** After a longer count that freed nothing, the next waits a millisecond for this many records. */
const RECORDS_PER_MS = 5;

export interface QuotaUsage {
  count: number;
  bytes: number;
}

/** Which of a principal's handles a quota counts, and how much state they may hold. */
export interface QuotaScope {
  /** Part of a key in the store. */
  id: string;
  bytes: number;
  includes(stored: Stored): boolean;
}

/** The protocol's tasks are left out: nobody can close one, and a server starts one without being asked. */
export const TASK_KIND = "task";
const ALL_HANDLES: QuotaScope = {
  id: "all",
  bytes: Number.POSITIVE_INFINITY,
  includes: ({ binding }) => binding.kind !== TASK_KIND,
};

/** What this process knows of one principal's usage. */
interface Account {
  /** Places that are charged in the store and not used yet. Below zero after a call that minted several. */
  spare: number;
  /** Calls that have a place, and no binding yet. */
  minting: number;
  recountAfter: number;
  recounting?: Promise<void>;
}

/** The stored usage is at the quota. That may be out of date, so `commitWithinQuota` recounts before it refuses. */
class OverQuota extends Refusal {
  constructor(
    message: string,
    kind: Named,
    readonly key: string,
    readonly recount: () => Promise<void>,
  ) {
    const remedy = "Close one that you no longer need, or wait until one expires.";
    super("handle_quota", `${message} ${remedy}`, { kind: kind.name });
  }
}

/** `commit`, for a step that charges a quota or checks one. */
export async function commitWithinQuota<T>(
  vault: Vault,
  snapshot: Snapshot,
  step: (tx: Transaction) => T,
): Promise<T> {
  const recounted: string[] = [];
  for (;;) {
    try {
      return await commit(vault, snapshot, step);
    } catch (error) {
      if (!(error instanceof OverQuota) || recounted.includes(error.key)) throw error;
      recounted.push(error.key);
      await error.recount();
      snapshot.age();
    }
  }
}

/** What a binding's state is charged. One stored without that figure is measured as it is sealed, in base64. */
export function bytesOf({ bytes, state = "" }: Binding): number {
  return bytes ?? Math.floor(state.length * 0.75);
}

/**
 * Limits each principal's live handles. The store has their usage, which is never told of an expiry and so may be too
 * high. Only when it reaches the limit are the live handles counted, and the usage set right.
 *
 * The library charges in the transaction that binds. The guard must know before a server mints, so it reserves.
 */
export class HandleQuota {
  readonly #accounts = new LRUCache<string, Account>({
    max: 10_000,
    memoMethod: () => ({ spare: 0, minting: 0, recountAfter: 0 }),
  });
  readonly #mutex = new KeyedMutex();

  constructor(
    private readonly vault: Vault,
    private limit: number,
    private readonly scope = ALL_HANDLES,
  ) {}

  /** A process reserves a hundredth of the places at a time, so most mints do not touch the store's usage. */
  get #batch(): number {
    return Math.floor(this.limit / 100);
  }

  /** Places that were reserved under a higher limit are given up. The next recount frees them. */
  setLimit(limit: number): void {
    if (limit < this.limit)
      for (const account of this.#accounts.values()) account.spare = Math.min(account.spare, 0);
    this.limit = limit;
  }

  keyOf(owner: string): string {
    return `quota/${owner}/${this.scope.id}`;
  }

  /** Refuses unless `more` fits. Gives the usage so far. */
  requireQuota(tx: Transaction, owner: string, kind: Named, more: QuotaUsage): QuotaUsage {
    const usage = this.#usage(tx, owner);
    const tooMany = more.count > 0 && (!usage || usage.count + more.count > this.limit);
    const tooLarge = more.bytes > 0 && (!usage || usage.bytes + more.bytes > this.scope.bytes);
    if (usage && !tooMany && !tooLarge) return usage;
    const handles = this.scope === ALL_HANDLES ? "handles" : `handles of the kind ${kind.name}`;
    const problem = tooMany
      ? `You hold ${this.limit} ${handles}, which is the limit.`
      : `Your ${handles} may hold ${this.scope.bytes} bytes in all, and this would take more.`;
    throw new OverQuota(problem, kind, this.keyOf(owner), () => this.#recountOnce(owner)).because(
      "limits.handles",
    );
  }

  /** Adds to the usage, or refuses. What is below zero is given back. */
  charge(tx: Transaction, owner: string, kind: Named, more: QuotaUsage): void {
    if (more.count === 0 && more.bytes === 0) return;
    const isRefund = more.count <= 0 && more.bytes <= 0;
    const usage = isRefund ? this.#usage(tx, owner) : this.requireQuota(tx, owner, kind, more);
    if (usage) this.#save(tx, owner, { count: usage.count + more.count, bytes: usage.bytes + more.bytes });
  }

  /** Holds a place while a call may mint, or refuses. Gives the function to call when the call has ended. */
  async reserve(owner: string, kind: Named): Promise<() => void> {
    const account = this.#accounts.memo(owner);
    const takePlaces = (tx: Transaction) => {
      const needed = 1 - account.spare;
      const { count } = this.requireQuota(tx, owner, kind, { count: needed, bytes: 0 });
      const places = Math.min(needed - 1 + Math.max(this.#batch, 1), this.limit - count);
      this.charge(tx, owner, kind, { count: places, bytes: 0 });
      return places;
    };
    await this.#mutex.run([owner], async () => {
      while (account.spare < 1) {
        const places = await commitWithinQuota(
          this.vault,
          await read(this.vault, [this.keyOf(owner)]),
          takePlaces,
        );
        account.spare += places;
      }
      account.spare--;
      account.minting++;
    });
    return () => {
      account.minting--;
      this.#credit(account, 1);
    };
  }

  /** After a reserved call: charges what it really minted, and gives back the places of what it closed. */
  settle(owner: string, { minted, closed }: Record<"minted" | "closed", readonly { kind: Named }[]>): void {
    const gained = closed.length - minted.filter(({ kind }) => kind.name !== TASK_KIND).length;
    if (gained !== 0) this.#credit(this.#accounts.memo(owner), gained);
  }

  /** Spare places are hidden from other processes' counts, so few are kept. */
  #credit(account: Account, places: number): void {
    account.spare = Math.min(account.spare + places, this.#batch);
  }

  /** Undefined until the handles have been counted. */
  #usage(tx: Transaction, owner: string): (QuotaUsage & { version: number }) | undefined {
    return JSON.parse(tx.get(this.keyOf(owner)) ?? "null") ?? undefined;
  }

  /** The version lets a count see that the usage changed meanwhile, even if it changed back. */
  #save(tx: Transaction, owner: string, { count, bytes }: QuotaUsage): void {
    const version = (this.#usage(tx, owner)?.version ?? 0) + 1;
    tx.set(this.keyOf(owner), JSON.stringify({ count, bytes, version }), DAY);
  }

  async #recountOnce(owner: string): Promise<void> {
    const account = this.#accounts.memo(owner);
    if (performance.now() < account.recountAfter) return;
    account.recounting ??= this.#recount(owner, account).finally(() => {
      account.recounting = undefined;
    });
    return account.recounting;
  }

  async #recount(owner: string, account: Account): Promise<void> {
    const keys = [this.keyOf(owner)];
    for (let isSaved = false; !isSaved; ) {
      const before = await update(this.vault, keys, (tx) => this.#usage(tx, owner));
      const usage = { count: account.minting, bytes: 0 };
      account.spare = 0;
      let records = 0;
      const includes = (stored: Stored) => ++records > 0 && this.scope.includes(stored);
      for await (const stored of liveBindings(this.vault, bindingsPrefix(owner), includes)) {
        usage.count++;
        usage.bytes += bytesOf(stored.binding);
      }
      if (usage.count === before?.count && usage.bytes === before.bytes) {
        if (records > FEW_RECORDS) account.recountAfter = performance.now() + records / RECORDS_PER_MS;
        return;
      }
      isSaved = await update(this.vault, keys, (tx) => {
        const isUnchanged = this.#usage(tx, owner)?.version === before?.version;
        if (isUnchanged) this.#save(tx, owner, usage);
        return isUnchanged;
      });
    }
  }
}
