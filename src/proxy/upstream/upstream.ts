import { MINUTE } from "../../core/duration.js";
import type { JsonObject } from "../../core/json.js";
import type { MessageLimits } from "../../core/message-limits.js";
import { keyOf } from "../../core/principal.js";
import { opensLinks, showsForms } from "../../core/protocol.js";
import { Refusal } from "../../core/refusal.js";
import type { CatalogCache } from "../../guard/catalog/catalog.js";
import type { Site } from "../../handles/kind.js";
import { NO_BACK_CHANNEL, type Peer } from "../peer.js";
import { Connection } from "./connection.js";
import { type OpenLink, ServerFailure } from "./link.js";
import { ConnectionRoots, LIST_ROOTS } from "./roots.js";
import { cannotAnswer, EVERYONE, Subscribers } from "./subscribers.js";

/** For one principal and server. Clients that differ in their roots, or in what they can be asked, do not share one. */
export const MAX_CONNECTIONS = 8;

export interface UpstreamOptions {
  /** One client is all that there will ever be, as under `wrap`. */
  singleClient?: boolean;
  /** All principals use one process or connection. */
  shared: boolean;
  /** How long the server may stay silent about a call. */
  timeoutMs: number;
  limits: MessageLimits;
  /** How long an unused process or connection is kept. */
  idleMs: number;
}

/** What can change while connections are open. */
export type UpstreamLimits = Pick<UpstreamOptions, "timeoutMs" | "limits" | "idleMs"> & {
  maxProcesses: number;
};

/** Runs the handshake, and names the instance. Undefined if the server is of no use on this link. */
export type Handshake = (connection: Connection) => Promise<string | undefined>;

interface OpenConnection {
  /** The key of the principal that it serves, or `EVERYONE`. */
  who: string;
  /** Of the client that it was opened for. A 2025 server takes them for those of all its clients. */
  capabilities: JsonObject;
  roots?: ConnectionRoots;
}

/** One configured server, as the connections that are open to it. */
export abstract class Upstream {
  readonly subscribers = new Subscribers();
  /** Whether a 2025 connection has asked for roots. Undefined until one has had the chance. */
  usesRoots?: boolean;
  /** Clients' requests that have been taken for it, and not answered. They may still be waiting for a person. */
  requests = 0;
  /** Names this process, if the server's state lives in its children and so ends with it. */
  abstract readonly host?: string;
  /** Whether sessions are left open at shutdown, to be resumed. */
  protected keepsSessions = false;
  readonly #slots = new Map<string, Promise<Connection>>();
  /** Those still in their handshake are here too. */
  readonly #open = new Map<Connection, OpenConnection>();
  readonly #closing = new Set<Promise<unknown>>();
  #sweeper: NodeJS.Timeout;
  #closed = false;

  constructor(protected readonly options: UpstreamOptions) {
    this.#sweeper = this.#startSweeper();
  }

  setLimits({ timeoutMs, idleMs, limits }: UpstreamLimits): void {
    Object.assign(this.options, { timeoutMs, idleMs });
    // Every link reads this one object.
    Object.assign(this.options.limits, limits);
    for (const connection of this.#open.keys()) connection.options.timeoutMs = timeoutMs;
    clearInterval(this.#sweeper);
    this.#sweeper = this.#startSweeper();
  }

  /** Whether closing it would cut a call short. */
  get isBusy(): boolean {
    return this.requests > 0 || [...this.#open.keys()].some(({ calls }) => calls.length > 0);
  }

  /** A connection for this client: to `instance`, undefined if that is gone, or else to any. */
  abstract connect(peer: Peer, instance?: string): Promise<Connection | undefined>;

  /** Whether a 2026 client's calls leave nothing behind in this process, so that any replica may make them. */
  async isStateless(_caller: Peer["caller"]): Promise<boolean> {
    return false;
  }

  /** A request did not get through on this connection. */
  avoid(_connection: Connection): void {}

  get singleClient(): boolean {
    return this.options.singleClient === true;
  }

  rootsOf(connection: Connection): ConnectionRoots | undefined {
    return this.#open.get(connection)?.roots;
  }

  async learnUseOfRoots(peer: Peer): Promise<void> {
    const connection = await this.connect(peer);
    if (connection?.era === 2025) await this.rootsOf(connection)?.awaitFirstQuestion(peer.caller);
    this.usesRoots ??= false;
  }

  catalogFor(peer: Peer): CatalogCache {
    return this.subscribers.catalog(this.whoIs(peer), peer.era);
  }

  siteOf(connection: Connection): Site {
    return {
      instance: connection.instance,
      ownProcess: connection.link.isProcess === true && !connection.options.shared,
    };
  }

  /** The principal that a connection serves, or `EVERYONE`. */
  servedBy(connection: Connection): string {
    return this.#open.get(connection)?.who ?? "nobody";
  }

  connectionsOf(peer: Pick<Peer, "caller">): Connection[] {
    const who = this.whoIs(peer);
    const own: Connection[] = [];
    for (const [connection, open] of this.#open)
      if (open.who === who && connection.instance) own.push(connection);
    return own;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#sweeper);
    for (const connection of [...this.#open.keys()]) this.#retire(connection, this.keepsSessions);
    await Promise.all(this.#closing);
  }

  /** The key of the principal, or `EVERYONE` if the server is shared. */
  whoIs({ caller }: Pick<Peer, "caller">): string {
    return this.options.shared ? EVERYONE : keyOf(caller.principal);
  }

  protected get size(): number {
    return this.#open.size;
  }

  /** The connection in `group` that can serve this client. If none can, `create` makes another. */
  protected async select(
    group: string,
    peer: Peer,
    create: (key: string) => Promise<Connection>,
  ): Promise<Connection> {
    for (const mayCreate of [false, true]) {
      for (let index = 0; index < MAX_CONNECTIONS; index++) {
        const key = slotKey(group, index);
        if (!mayCreate && !this.#slots.has(key)) continue;
        const connection = await this.slot(key, () => create(key));
        if (!this.#wasToldOf(connection, peer)) continue;
        const roots = peer.roots && connection.era === 2025 ? this.rootsOf(connection) : undefined;
        if (!peer.roots || !roots || (await roots.serve(peer.roots, peer.caller))) return connection;
      }
    }
    if (await this.closeSpare(this.whoIs(peer))) return this.select(group, peer, create);
    const message = `Your clients keep ${MAX_CONNECTIONS} connections to this server busy, which is the limit. Try again later.`;
    throw new Refusal("rate_limited", message).because("connection limit");
  }

  /** Closes the longest idle connection of a principal that has several. False if there is none. */
  protected async closeSpare(onlyOf?: string): Promise<boolean> {
    const all = [...this.#open].filter(([, { who }]) => who === (onlyOf ?? who));
    const [spare] = all
      .filter(([one, { who }]) => all.some(([other, open]) => other !== one && open.who === who))
      .map(([connection]) => connection)
      .filter(({ instance, calls }) => instance && calls.length === 0)
      .sort((a, b) => a.idleSince - b.idleSince);
    await spare?.close();
    return spare !== undefined;
  }

  /** A 2025 server holds to roots, or asks before it acts, only if it was told that its client can take part. */
  #wasToldOf(connection: Connection, { capabilities }: Peer): boolean {
    const told = this.#open.get(connection)?.capabilities;
    if (!told || told === capabilities || connection.era === 2026 || this.options.shared) return true;
    if (capabilities.roots ? !told.roots : told.roots && !this.singleClient) return false;
    return (showsForms(told) || !showsForms(capabilities)) && (opensLinks(told) || !opensLinks(capabilities));
  }

  /** The connection under `key`, made by `create` if there is none. Callers that come meanwhile share it. */
  protected async slot(key: string, create: () => Promise<Connection>): Promise<Connection> {
    const existing = this.#slots.get(key);
    const connection = existing && (await existing);
    if (connection?.alive) return connection;
    // What was saved of it must be gone before its successor looks.
    if (connection?.onSessionEnd) await connection.close();
    if (this.#slots.get(key) !== existing) return this.slot(key, create);
    const created = create();
    this.#slots.set(key, created);
    const forget = () => void (this.#slots.get(key) === created && this.#slots.delete(key));
    created.then((made) => made.closed.then(() => made.close())).then(forget, forget);
    return created;
  }

  protected async open(link: OpenLink, who: string, peer: Peer, handshake: Handshake) {
    if (this.#closed) throw new ServerFailure("was shut down");
    const { subscribers } = this;
    const connection: Connection = new Connection(link, {
      timeoutMs: this.options.timeoutMs,
      limits: this.options.limits,
      shared: who === EVERYONE,
      outside: {
        notify: (notification) => subscribers.notify(who, notification, this.siteOf(connection)),
        ask: (request, signal) => {
          if (request.method !== LIST_ROOTS.method)
            return subscribers.ask(who, request, signal, this.siteOf(connection));
          if (!roots) return Promise.resolve(cannotAnswer(request));
          this.usesRoots = true;
          return roots.answer(signal);
        },
      },
      onToolsChanged: () => subscribers.forgetCatalogs(who),
    });
    const { capabilities } = peer;
    const roots =
      capabilities.roots && who !== EVERYONE ? new ConnectionRoots(connection, this.singleClient) : undefined;
    if (roots) roots.state = { list: peer.roots?.list };
    this.#open.set(connection, { who, capabilities, roots });
    connection.closed.then(() => {
      if (connection.instance) subscribers.forgetCatalogs(who);
      this.#open.delete(connection);
      this.#retire(connection);
    });
    try {
      connection.instance = (await handshake(connection)) ?? "";
    } finally {
      if (!connection.instance) this.#retire(connection);
    }
    if (!connection.instance) return undefined;
    // A resumed session may have asked in an earlier run.
    if (roots?.state.answered !== undefined) this.usesRoots = true;
    if (connection.era === 2025) this.#resubscribe(connection, who, peer);
    return connection;
  }

  #retire(connection: Connection, keepSession = false): void {
    const closing = connection.close(keepSession).finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  /** A new process or session knows nothing of what its clients had subscribed to. */
  #resubscribe(connection: Connection, who: string, { caller }: Peer): void {
    const outbound = { ...NO_BACK_CHANNEL, caller, signal: new AbortController().signal };
    for (const uri of new Set(this.subscribers.listeners(who).flatMap(({ uris }) => [...uris]))) {
      connection.request({ method: "resources/subscribe", params: { uri } }, outbound).catch(() => {});
    }
  }

  #startSweeper(): NodeJS.Timeout {
    return setInterval(() => this.#closeIdle(), Math.min(this.options.idleMs / 2, MINUTE)).unref();
  }

  #closeIdle(): void {
    for (const [connection, { who }] of this.#open) {
      const idle =
        connection.calls.length === 0 && performance.now() - connection.idleSince > this.options.idleMs;
      // A client that has subscribed would miss updates, and never know.
      const isWatched = this.subscribers.listeners(who).some(({ uris }) => uris.size > 0);
      if (idle && !isWatched && !(connection.link.streams && connection.subscribed)) this.#retire(connection);
    }
  }
}

export function slotKey(group: string, index: number): string {
  return index === 0 ? group : `${group} ${index}`;
}
