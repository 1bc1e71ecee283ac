import type { Accounts } from "../../auth/outbound/accounts/accounts.js";
import { MINUTE, SECOND } from "../../core/duration.js";
import { keyOf, type Principal } from "../../core/principal.js";
import { LIST_CHANGES } from "../../core/protocol.js";
import type { Caller, Listener, Peer } from "../peer.js";
import type { Connection } from "../upstream/connection.js";
import { type OpenLink, ServerFailure } from "../upstream/link.js";
import { type ReplicaOptions, Replicas } from "../upstream/replicas.js";
import { EVERYONE } from "../upstream/subscribers.js";
import type { Handshake } from "../upstream/upstream.js";

const POLL_MS = SECOND;
/** Longer than a handshake can take, so that no connection opens unwatched. */
const WATCHED_MS = 3 * MINUTE;
const IDS_PER_READ = 500;
const ACCOUNT_GONE =
  "was left during this call, since the user's account there changed; the call may have run";

interface Watched {
  principal: Principal;
  account: string | undefined;
  /** When the read that gave `account` began. A slower, earlier one must not undo it. */
  readAt: number;
  usedAt: number;
}

export function announceLists(listener: Listener): void {
  for (const { feature, method } of LIST_CHANGES)
    if (listener.listed?.has(feature) ?? true)
      listener.notify({ method }, { instance: "", ownProcess: false });
}

/** A hosted server at which each user has their own account. Nothing made with one account outlives it. */
export class AccountReplicas extends Replicas {
  readonly #watched = new Map<string, Watched>();
  readonly #openedWith = new WeakMap<Connection, string | undefined>();
  #poller?: NodeJS.Timeout;

  constructor(
    options: ReplicaOptions,
    readonly accounts: Accounts,
  ) {
    super(options);
    this.#pollSoon();
  }

  /** The id of the principal's account, as the store has it now. */
  async accountOf(principal: Principal): Promise<string | undefined> {
    const readAt = performance.now();
    const [account] = await this.accounts.idsOf([principal]);
    const watched = this.#watched.get(keyOf(principal)) ?? this.#watch(principal, account, readAt);
    watched.usedAt = readAt;
    this.#update(watched, account, readAt);
    return watched.account;
  }

  /** Has the principal's clients list everything again. */
  announceChange(principal: Principal): void {
    for (const listener of this.subscribers.listeners(keyOf(principal))) announceLists(listener);
  }

  override async connect(peer: Peer, instance?: string): Promise<Connection | undefined> {
    const caller = await this.#withAccount(peer.caller);
    if (!caller.account) throw this.accounts.refusal(caller.principal);
    return super.connect({ ...peer, caller }, instance);
  }

  override async isStateless(given: Caller): Promise<boolean> {
    // A store that fails is reported by the call itself.
    const caller = await this.#withAccount(given).catch(() => given);
    return !caller.account || super.isStateless(caller);
  }

  override close(): Promise<void> {
    clearTimeout(this.#poller);
    this.#poller = undefined;
    return super.close();
  }

  protected override open(link: OpenLink, who: string, peer: Peer, handshake: Handshake) {
    return super.open(link, who, peer, (connection) => {
      this.#openedWith.set(connection, peer.caller.account);
      return handshake(connection);
    });
  }

  async #withAccount(caller: Caller): Promise<Caller> {
    return caller.account ? caller : { ...caller, account: await this.accountOf(caller.principal) };
  }

  #watch(principal: Principal, account: string | undefined, readAt: number): Watched {
    const watched = { principal, account, readAt, usedAt: readAt };
    this.#watched.set(keyOf(principal), watched);
    return watched;
  }

  #update(watched: Watched, account: string | undefined, readAt: number): void {
    if (readAt < watched.readAt) return;
    const { principal } = watched;
    const hasChanged = account !== watched.account;
    Object.assign(watched, { account, readAt });
    if (hasChanged) {
      this.subscribers.forgetCatalogs(keyOf(principal));
      this.announceChange(principal);
    }
    for (const connection of this.connectionsOf({ caller: { principal } }))
      if (this.#openedWith.get(connection) !== account)
        connection.close(false, new ServerFailure(ACCOUNT_GONE)).catch(() => {});
  }

  /** The console may be on another replica, so only the store can tell of a change. */
  async #poll(): Promise<void> {
    for (const [who, { principal, usedAt }] of this.#watched) {
      const isOpen =
        this.subscribers.listeners(who).length + this.connectionsOf({ caller: { principal } }).length > 0;
      if (!isOpen && performance.now() - usedAt > WATCHED_MS) this.#watched.delete(who);
    }
    // A session that has come from another replica may only have opened its stream here.
    for (const { principal } of this.subscribers.listeners(EVERYONE))
      if (principal && !this.#watched.has(keyOf(principal)))
        this.#watch(principal, undefined, performance.now());
    const all = [...this.#watched.values()];
    for (let from = 0; from < all.length; from += IDS_PER_READ) {
      const some = all.slice(from, from + IDS_PER_READ);
      const readAt = performance.now();
      const ids = await this.accounts.idsOf(some.map(({ principal }) => principal));
      for (const [at, watched] of some.entries()) this.#update(watched, ids[at], readAt);
    }
  }

  #pollSoon(): void {
    const poll = async () => {
      // Calls are refused while the store is away, and say so.
      await this.#poll().catch(() => {});
      if (this.#poller) this.#pollSoon();
    };
    this.#poller = setTimeout(poll, POLL_MS).unref();
  }
}
