import { asBackpressure } from "../core/backpressure.js";
import { Cancellation, type CancelSignal } from "../core/cancellation.js";
import type { JsonObject } from "../core/json.js";
import { type Log, messageOf } from "../core/log.js";
import {
  INTERNAL_ERROR,
  INVALID_REQUEST,
  type Invocation,
  type Reply,
  type Request,
  RpcError,
} from "../core/message.js";
import type { Principal } from "../core/principal.js";
import type { Catalog } from "../core/protocol.js";
import { META, metaOf, withMeta } from "../core/protocol.js";
import { type Exchange, MAX_DELIVERIES, type Route, type Server, Undelivered } from "../guard/call.js";
import type { Guard } from "../guard/guard.js";
import type { ServerPolicy } from "../guard/policy.js";
import type { KnownAs } from "../guard/request-ids.js";
import type { Site } from "../handles/kind.js";
import { bridge } from "./bridge/bridge.js";
import { forgetClientRoots, withClientRoots } from "./bridge/client-roots.js";
import { enveloped } from "./bridge/envelope.js";
import { taskErrorFor } from "./bridge/unknown-task.js";
import { whenIdle } from "./idle.js";
import { listenAcrossReloads } from "./listen.js";
import { NotificationQueue } from "./notification-queue.js";
import { OpenRounds } from "./open-rounds.js";
import { type ClientStream, NO_BACK_CHANNEL, type Peer, type Send } from "./peer.js";
import type { Session } from "./session.js";
import type { Connection } from "./upstream/connection.js";
import { ROOTS_CHANGED } from "./upstream/roots.js";
import type { Upstream } from "./upstream/upstream.js";

/** What a transport knows of a request, beside the message. */
export interface CallContext {
  peer: Peer;
  session?: Session;
  signal: CancelSignal;
  /** Reaches the client while the request is open. Absent if it takes nothing but the reply. */
  send?: Send;
  clientStream?: ClientStream;
  paramHeaders?: Record<string, string>;
  /** The request's own, from which the audit trail takes a proxy's ids. */
  headers?: KnownAs["headers"];
  checkTransport?(catalog: Catalog): void;
  /** Throws a refusal if the caller has lost access since the request came. */
  checkAccess?(): void;
}

/** What a reload has done to a server: changed its rules, put other processes or URLs in its place, or closed it. */
export type EndpointChange = "rules" | "replaced" | "closed";

type ServerContext = Pick<CallContext, "peer" | "session" | "paramHeaders" | "clientStream">;

/** One guarded server, for any transport: it joins the guard to the server's connections. */
export class Endpoint {
  /** Called once, with the first catalog that a client's request leads to. */
  onFirstCatalog?: (catalog: Catalog) => void;
  readonly #watchers = new Set<(change: EndpointChange) => void>();
  /** Upstreams that have been replaced, and are finishing their calls. */
  readonly #replaced = new Set<Upstream>();
  readonly #rounds = new OpenRounds();

  constructor(
    protected readonly guard: Guard,
    public policy: ServerPolicy,
    public upstream: Upstream,
    private readonly log: Log,
  ) {}

  get isBusy(): boolean {
    return [this.upstream, ...this.#replaced].some((upstream) => this.#isUsing(upstream));
  }

  /** New calls go by these, and clients are told to list again. */
  configure(policy: ServerPolicy, upstream: Upstream): void {
    const before = this.upstream;
    this.policy = policy;
    this.upstream = upstream;
    // What was withheld from the cached lists was judged by the old pins.
    before.subscribers.dropCatalogs();
    if (upstream !== before) this.#retire(before);
    this.#announce(upstream === before ? "rules" : "replaced");
  }

  /** Returns the function that stops. */
  watch(watcher: (change: EndpointChange) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  async close(): Promise<void> {
    this.#announce("closed");
    await Promise.all([this.upstream, ...this.#replaced].map((upstream) => upstream.close()));
  }

  /** Undefined when the client has cancelled, and must get no reply. */
  async request(message: Request, context: CallContext): Promise<Reply | undefined> {
    if (message.method === "subscriptions/listen")
      return listenAcrossReloads(this, message, context, (own) => this.answer(message, own, this.upstream));
    // A call stays with the upstream that it began on, even if that has been replaced since.
    const upstream = this.#rounds.take(message) ?? this.upstream;
    upstream.requests++;
    try {
      const reply = await this.answer(message, context, upstream);
      this.#rounds.note(reply, upstream);
      return reply;
    } finally {
      upstream.requests--;
    }
  }

  /** Answers from the upstream that the request was taken for. */
  protected answer(message: Request, context: CallContext, upstream: Upstream): Promise<Reply | undefined> {
    const { peer, session, send } = context;
    if (!peer.capabilities.roots) return this.#guarded(message, context, upstream);
    const ask = session && send && session.askThrough.bind(session, send);
    return withClientRoots({ request: message, peer, upstream, session, ask }, (request, peer) =>
      this.#guarded({ ...request, id: message.id }, { ...context, peer }, upstream),
    );
  }

  async #guarded(
    { id, ...request }: Request,
    context: CallContext,
    upstream: Upstream,
  ): Promise<Reply | undefined> {
    const { peer, session, signal, send, checkTransport } = context;
    // The server knows a subscription by the connection's id for it.
    const withOwnId = <T extends JsonObject | undefined>(holder: T) =>
      metaOf(holder)[META.subscription] === undefined
        ? holder
        : withMeta(holder, { [META.subscription]: id });
    const client = {
      era: peer.era,
      capabilities: peer.capabilities,
      checkTransport,
      notify: ({ method, params }: Invocation) => send?.({ method, params: withOwnId(params) }),
      ask:
        session &&
        send &&
        ((question: Invocation, until: AbortSignal) => session.askThrough(send, question, until)),
    };
    try {
      const server = this.serverFor(context, upstream);
      const refresh = () => {
        context.checkAccess?.();
        server.policy = this.policy;
      };
      const knownAs = { id, headers: context.headers };
      const call = { principal: peer.caller.principal, request, client, signal, server, refresh, knownAs };
      const { result, error } = await this.guard.handle(call);
      if (signal.aborted) return undefined;
      if (error) return { error: taskErrorFor(request, peer, error) };
      if (session && request.method.endsWith("/list")) session.listed.add(request.method.split("/")[0] ?? "");
      if (this.onFirstCatalog && request.method.startsWith("tools/")) this.#reportCatalog(call.server);
      return { result: withOwnId(result) };
    } catch (error) {
      if (signal.aborted) return undefined;
      this.log.error(
        { server: this.policy.name, cause: messageOf(error) },
        "A call failed inside handleguard.",
      );
      return new RpcError(
        INTERNAL_ERROR,
        "handleguard failed while it handled this call. Its log says more.",
      ).toReply();
    }
  }

  /** Passes a client's notification on, if the guard would pass a request like it. */
  async notify(notification: Invocation, peer: Peer): Promise<void> {
    // Anything else would be a call that nobody can be told was refused.
    if (!notification.method.startsWith("notifications/")) {
      throw new RpcError(INVALID_REQUEST, 'A request needs an "id".');
    }
    // The gateway holds the server's session, and cancels by its own ids.
    if (/^notifications\/(?:initialized|cancelled)$/.test(notification.method)) return;
    if (notification.method === ROOTS_CHANGED && this.upstream.usesRoots)
      return forgetClientRoots(this.upstream, peer);
    const signal = new Cancellation();
    const route = async (instance?: string): Promise<Route | undefined> => {
      const connection = await this.upstream.connect(peer, instance);
      const send = async (checked: Invocation) => {
        if (connection?.era === peer.era) await connection.tell(checked, peer.caller);
        return { result: {} };
      };
      return connection && { ...this.upstream.siteOf(connection), send };
    };
    const client = { ...NO_BACK_CHANNEL, era: peer.era, capabilities: {} };
    const server = { ...this.serverFor({ peer }), route };
    await this.guard
      .handle({
        principal: peer.caller.principal,
        request: notification,
        client,
        signal,
        server,
      })
      .catch((error) => this.#logDropped(error));
  }

  releaseNotification(
    principal: Principal,
    site: Site,
    notification: Invocation,
  ): Promise<Invocation | undefined> {
    return this.guard
      .releaseNotification(this.#addressee(principal, site), notification)
      .catch((error) => this.#logDropped(error));
  }

  releaseRequest(principal: Principal, site: Site, request: Invocation): Promise<Invocation> {
    return this.guard.releaseRequest(this.#addressee(principal, site), request);
  }

  /** The server as one client reaches it, unguarded. */
  serverFor(context: ServerContext, upstream = this.upstream): Server {
    const { policy } = this;
    const { peer } = context;
    const route = async (instance?: string): Promise<Route | undefined> => {
      const connection = await upstream.connect(peer, instance);
      if (!connection) return undefined;
      const site = upstream.siteOf(connection);
      const send: Route["send"] = (request, exchange) =>
        this.#send(request, exchange, { upstream, connection }, context);
      return { instance: site.instance, ownProcess: site.ownProcess, send };
    };
    const query = (request: Invocation) => this.#query(request, peer, upstream);
    return { policy, host: upstream.host, catalog: upstream.catalogFor(peer), route, query };
  }

  /** Sends a request that the guard has passed. */
  async #send(
    request: Invocation,
    exchange: Exchange,
    { upstream, connection }: { upstream: Upstream; connection: Connection },
    context: ServerContext,
  ): Promise<Reply> {
    const { peer, session, paramHeaders, clientStream } = context;
    const { caller } = peer;
    let notifications: NotificationQueue | undefined;
    const notify = (notification: Invocation) => {
      notifications ??= new NotificationQueue(
        (next) => asBackpressure(exchange.notify(next)),
        caller.reservation,
      );
      return notifications.push(notification);
    };
    const outbound = {
      caller,
      paramHeaders,
      clientStream,
      notify,
      signal: exchange.signal,
      ask: exchange.ask,
      tool: exchange.tool,
    };
    try {
      return await bridge(request, { peer, session, upstream, connection, outbound });
    } catch (error) {
      if (error instanceof Undelivered) upstream.avoid(connection);
      throw error;
    } finally {
      notifications?.flush();
    }
  }

  /** Sends a request of the guard's own. */
  async #query(request: Invocation, peer: Peer, upstream: Upstream, delivery = 1): Promise<Reply> {
    const exchange = { ...NO_BACK_CHANNEL, signal: new Cancellation() };
    const route = (await this.serverFor({ peer }, upstream).route()) as Route;
    return route.send(peer.era === 2026 ? enveloped(request, peer) : request, exchange).catch((error) => {
      if (error instanceof Undelivered && delivery < MAX_DELIVERIES)
        return this.#query(request, peer, upstream, delivery + 1);
      throw error;
    });
  }

  #isUsing(upstream: Upstream): boolean {
    return upstream.isBusy || this.#rounds.has(upstream);
  }

  #retire(upstream: Upstream): void {
    this.#replaced.add(upstream);
    whenIdle(
      () => this.#isUsing(upstream),
      () => {
        const forget = () => this.#replaced.delete(upstream);
        upstream.close().then(forget, forget);
      },
    );
  }

  #announce(change: EndpointChange): void {
    for (const watcher of [...this.#watchers]) watcher(change);
  }

  /** No call waits for this. If it fails, the next one tries again. */
  #reportCatalog({ catalog, query }: Server): void {
    const report = (tools: Catalog) => {
      this.onFirstCatalog?.(tools);
      this.onFirstCatalog = undefined;
    };
    catalog
      .get(query)
      .then(report)
      .catch(() => {});
  }

  #logDropped(error: unknown): undefined {
    this.log.error({ server: this.policy.name, cause: messageOf(error) }, "A notification was dropped.");
  }

  #addressee(principal: Principal, site: Site) {
    return { principal, site, server: { policy: this.policy, host: this.upstream.host } };
  }
}
