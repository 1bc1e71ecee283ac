import { bearerToken, type Resource, requireScopes } from "../../auth/inbound/authenticator.js";
import { addresseeOf } from "../../cluster/forwarded.js";
import { stringOf } from "../../core/json.js";
import {
  HEADER_MISMATCH,
  type Invocation,
  isRequest,
  isResponse,
  MalformedMessage,
  METHOD_NOT_FOUND,
  type Message,
  MISSING_CAPABILITY,
  type Reply,
  type Request,
  RpcError,
  UNSUPPORTED_VERSION,
} from "../../core/message.js";
import { type Catalog, type Era, hasRounds } from "../../core/protocol.js";
import { Refusal } from "../../core/refusal.js";
import type { Limiter } from "../../guard/limits.js";
import { patternFor } from "../../guard/tool-patterns.js";
import type { Vault } from "../../store/vault.js";
import { qualifiedId } from "../combined/names.js";
import { Namespace } from "../combined/namespace.js";
import type { Endpoint } from "../endpoint.js";
import { type Peer, profileOfInitialize, type Send, UNINITIALIZED_CLIENT } from "../peer.js";
import { Session } from "../session.js";
import type { HttpContext } from "./context.js";
import { paramHeadersOf, validateHeaders, validateParamHeaders } from "./mcp-headers.js";
import { acceptsOf, HttpError } from "./reading.js";
import { PING_MS } from "./response-writer.js";
import { Resumption } from "./resumption.js";
import { COMBINED_NAME, type OpenSession, Sessions } from "./sessions.js";

/** The errors to which the 2026 era gives an HTTP status. */
const STATUS_2026 = new Map([
  [METHOD_NOT_FOUND, 404],
  [HEADER_MISMATCH, 400],
  [MISSING_CAPABILITY, 400],
  [UNSUPPORTED_VERSION, 400],
]);

export interface RouteLimits {
  sessions: number;
  clientTimeoutMs: number;
  limiter?: Limiter;
}

export interface RouteSettings {
  resource: Resource;
  toolScopes: ReadonlyMap<string, readonly string[]>;
  limits: RouteLimits;
}

/** Streamable HTTP for one server, in both eras: on its own path or, with a `namespace`, at `/mcp`. */
export class McpRoute {
  /** Its server has left the configuration, and is finishing its calls. */
  isRemoved = false;
  readonly #sessions: Sessions;
  readonly #resumption: Resumption;
  /** The open responses that may be event streams, and whether each has been open for a whole `PING_MS`. */
  readonly #streams = new Map<{ ping(): void }, boolean>();
  readonly #pinger = setInterval(() => this.#ping(), PING_MS).unref();
  #namespaced?: McpRoute;

  constructor(
    readonly endpoint: Endpoint,
    private settings: RouteSettings,
    private readonly vault: Vault,
    private readonly namespace?: Namespace,
  ) {
    const { limits } = settings;
    this.#sessions = new Sessions(
      namespace ? COMBINED_NAME : endpoint.policy.name,
      (principal, profile) => new Session(endpoint, principal, profile),
      vault,
      limits.sessions,
    );
    this.#resumption = new Resumption(limits.clientTimeoutMs, namespace && qualifiedId(namespace.prefix, ""));
  }

  /** The same server at `/mcp`. */
  get namespaced(): McpRoute {
    const { endpoint, settings, vault } = this;
    this.#namespaced ??= new McpRoute(endpoint, settings, vault, new Namespace(endpoint));
    return this.#namespaced;
  }

  get resource(): Resource {
    return this.settings.resource;
  }

  get isBusy(): boolean {
    return this.endpoint.isBusy || this.#resumption.isBusy || this.#namespaced?.isBusy === true;
  }

  /** Its sessions and streams go on. */
  configure(settings: RouteSettings): void {
    this.settings = settings;
    this.#sessions.setLimit(settings.limits.sessions);
    this.#resumption.graceMs = settings.limits.clientTimeoutMs;
    this.#namespaced?.configure(settings);
  }

  /** A removed server takes only what belongs to a call that has begun. The guard checks a `requestState`. */
  turnsAway(message?: Message): boolean {
    if (!this.isRemoved || !message || !isRequest(message)) return false;
    return !hasRounds(message.method) || message.params?.requestState === undefined;
  }

  async handle(context: HttpContext): Promise<void> {
    const { request, response, principal } = context;
    context.access.tieTo(this);
    if (request.method === "POST") return this.#post(context);
    const open =
      request.method === "GET" || request.method === "DELETE" ? await this.#sessionOf(context) : undefined;
    if (!open) throw new HttpError(405, "Use POST.", { allow: "POST" });
    if (request.method === "GET") return this.#get(open, context);
    await this.#sessions.end(principal, open.id);
    response.writeHead(200).end();
  }

  close(): void {
    clearInterval(this.#pinger);
    this.#sessions.close();
    this.#namespaced?.close();
  }

  async #post(context: HttpContext): Promise<void> {
    const { request, response, principal, reservation } = context;
    const { namespace } = this;
    const message = context.message ?? (await readCounted(context, this.settings.limits));
    if (isResponse(message)) {
      const open = await this.#sessionOf(context);
      if (!open)
        throw new HttpError(400, "A response needs the Mcp-Session-Id of the request that it answers.");
      open.session.takeAnswer(namespace?.inwardAnswer(message) ?? message);
      return void response.writeHead(202).end();
    }

    if (this.turnsAway(message)) throw new HttpError(404, "This server has been removed from the gateway.");
    const stateless = validateHeaders(request.headers, message, isRequest(message));
    const open = stateless ? undefined : await this.#sessionFor(message, context);
    const { era, version, capabilities, info } = stateless ?? open?.session.profile ?? UNINITIALIZED_CLIENT;
    const caller = { principal, token: bearerToken(request.headers.authorization), reservation };
    const peer = { era, version, capabilities, info, caller };
    const own = namespace ? await translated(namespace, message, peer, context, open) : message;
    if (isRequest(own)) return this.#request(context, own, peer, open);

    if (message.method === "notifications/cancelled") open?.inFlight.cancel(message.params?.requestId);
    await this.endpoint.notify(own, peer);
    response.writeHead(202).end();
  }

  async #request(context: HttpContext, message: Request, peer: Peer, open?: OpenSession): Promise<void> {
    const { request, principal, writer, signal } = context;
    const { headers } = request;
    const accepts = requireAccepts(context);
    const scopes = this.#scopesFor(message);
    if (scopes) requireScopes(principal, scopes, context.access.resource);
    if (request.socket.destroyed) return;

    // Nobody would come back for the answer to a copy.
    const isResumable = open && accepts.events && addresseeOf(request) === undefined;
    const stream = isResumable ? this.#resumption.streamFor(open, message, context) : undefined;
    const output = stream ?? writer;
    const run = () =>
      this.endpoint.request(message, {
        peer,
        session: open?.session,
        signal,
        send: accepts.events ? this.#outward(output.send) : undefined,
        clientStream: stream,
        headers,
        paramHeaders: peer.era === 2026 ? paramHeadersOf(headers) : undefined,
        checkTransport: (catalog: Catalog) =>
          validateParamHeaders(
            headers,
            this.namespace ? withSentArguments(message, context) : message,
            catalog,
            peer.era === 2026,
          ),
        checkAccess: () => context.access.check(this.#scopesFor(message)),
      });
    let reply: Reply | undefined;
    if (accepts.events) this.#streams.set(output, false);
    try {
      reply = await (open ? open.inFlight.track(message.id, signal, run) : run());
    } catch (error) {
      if (!(error instanceof RpcError || (error instanceof Refusal && stream?.name))) throw error;
      reply = error.toReply(message.method);
    } finally {
      this.#streams.delete(output);
    }
    if (reply && this.namespace) reply = this.namespace.outwardReply(message.method, reply);
    if (open && stream?.name !== undefined)
      return this.#resumption.end(open, stream, reply && { id: message.id, ...reply }, message.method);
    if (!reply) return writer.endStream();
    sendReply(context, message, reply, peer.era, accepts);
  }

  #scopesFor({ method, params }: Request): readonly string[] | undefined {
    const { toolScopes } = this.settings;
    if (method !== "tools/call") return undefined;
    return toolScopes.get(patternFor(toolScopes, stringOf(params?.name)) ?? "");
  }

  #outward(send: Send): Send {
    const { namespace } = this;
    return namespace ? (message) => send(namespace.outward(message)) : send;
  }

  #get(open: OpenSession, context: HttpContext): void {
    const { request, response, writer } = context;
    const lastEventId = request.headers["last-event-id"]?.toString();
    if (lastEventId && this.#resumption.resume(open, lastEventId, writer)) return;
    // Some clients send the last id of any stream when they open the one for what belongs to no request.
    if (lastEventId && (open.endStream || this.namespace)) response.writeHead(204).end();
    else this.#stream(open, context);
  }

  /** The 2025 stream for what belongs to no request. A newer one replaces it. */
  #stream(open: OpenSession, { response, writer, principal }: HttpContext): void {
    if (response.destroyed) return;
    const leave = this.settings.limits.limiter?.enter(principal);
    const endStream = () => writer.endStream();
    open.endStream?.();
    open.endStream = endStream;
    writer.openStream();
    this.#streams.set(writer, false);
    const detach = open.session.attach(this.#outward(writer.send));
    response.once("close", () => {
      leave?.();
      detach();
      this.#streams.delete(writer);
      if (open.endStream === endStream) open.endStream = undefined;
    });
  }

  /** A 2025 client's session. `initialize` begins one, except at `/mcp`, where it has been begun for all servers. */
  async #sessionFor(message: Invocation, context: HttpContext): Promise<OpenSession | undefined> {
    if (message.method !== "initialize" || !isRequest(message) || this.namespace)
      return this.#sessionOf(context);
    const open = await this.#sessions.create(context.principal, profileOfInitialize(message));
    context.response.setHeader("mcp-session-id", open.id);
    return open;
  }

  #sessionOf({ request, principal }: HttpContext): Promise<OpenSession> | undefined {
    const id = request.headers["mcp-session-id"];
    return id === undefined ? undefined : this.#sessions.find(principal, String(id));
  }

  #ping(): void {
    for (const [writer, isOld] of this.#streams) {
      if (isOld) writer.ping();
      else this.#streams.set(writer, true);
    }
  }
}

/** Looking a name up may start the server, and the client may cancel meanwhile. */
function translated<T extends Invocation>(
  namespace: Namespace,
  message: T,
  peer: Peer,
  { signal }: HttpContext,
  open?: OpenSession,
): Promise<T> {
  const inward = () => namespace.inward(message, peer);
  return open && isRequest(message) ? open.inFlight.track(message.id, signal, inward) : inward();
}

/** Headers repeat the arguments as the client spelled them. */
function withSentArguments({ method, params }: Request, { message: sent }: HttpContext): Invocation {
  return { method, params: { name: params?.name, arguments: (sent as Request).params?.arguments } };
}

export function readCounted(context: HttpContext, { limiter }: RouteLimits): Promise<Message> {
  return context.readMessage().catch((error) => {
    // The guard counts the others against the caller's rate.
    if (error instanceof MalformedMessage) limiter?.enter(context.principal)();
    throw error;
  });
}

export function requireAccepts({ request }: HttpContext) {
  const accepts = acceptsOf(request.headers);
  if (accepts.json || accepts.events) return accepts;
  throw new HttpError(406, "Accept application/json and text/event-stream.");
}

export function sendReply(
  context: HttpContext,
  { id, method }: Request,
  reply: Reply,
  era: Era,
  accepts = requireAccepts(context),
): void {
  const code = reply.error?.code ?? 0;
  const status = ((era === 2026 || code === HEADER_MISMATCH) && STATUS_2026.get(code)) || 200;
  context.writer.reply({ id, ...reply }, method, status, accepts.json);
}
