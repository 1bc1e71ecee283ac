import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { MemberAccess, Resource } from "../../auth/inbound/authenticator.js";
import { addresseeOf } from "../../cluster/forwarded.js";
import {
  INVALID_PARAMS,
  type Invocation,
  isRequest,
  isResponse,
  type Message,
  type Reply,
  type Request,
  RpcError,
} from "../../core/message.js";
import { keyOf, type Principal } from "../../core/principal.js";
import type { Vault } from "../../store/vault.js";
import type { HttpContext } from "../http/context.js";
import { validateHeaders } from "../http/mcp-headers.js";
import {
  type McpRoute,
  type RouteLimits,
  readCounted,
  requireAccepts,
  sendReply,
} from "../http/mcp-route.js";
import { HttpError } from "../http/reading.js";
import { END } from "../http/resumable-stream.js";
import { COMBINED_NAME, type OpenSession, Sessions } from "../http/sessions.js";
import { type ClientProfile, profileOfInitialize, UNINITIALIZED_CLIENT } from "../peer.js";
import { ROOTS_CHANGED } from "../upstream/roots.js";
import { type Delivery, FanOut } from "./fan-out.js";
import { mergedReply } from "./merge.js";
import { prefixOf, splitName, targetOf } from "./names.js";
import { Stragglers } from "./stragglers.js";
import { MergedStream } from "./streams.js";

export interface CombinedOptions extends Delivery {
  /** Every server's own route, as they are configured now. */
  routes(): readonly McpRoute[];
  limits(): RouteLimits & { listWaitMs: number };
  vault: Vault;
}

/** Each server keeps its own part of a session, under the same id. This is what is left. */
type BareSession = {
  profile: ClientProfile;
  /** How many of the announced changes it has heard of, or began after. */
  changesKnown: number;
  close(): void;
};

/** In a fleet, what concerns all of a principal's servers meets on one replica, as their streams do. */
const OWNED_BY_PRINCIPAL = {
  policy: { name: COMBINED_NAME },
  upstream: {
    isStateless: async () => false,
    whoIs: ({ caller }: { caller: { principal: Principal } }) => keyOf(caller.principal),
  },
};

/**
 * `/mcp`: every server that the caller may use, as one. A message that names a server goes to that server's
 * `McpRoute`, which translates its names. Any other is put to all of them, and their answers are merged.
 */
export class CombinedRoute {
  readonly #sessions: Sessions<BareSession>;
  readonly #streams = new Map<string, Set<MergedStream>>();
  readonly #closed = new AbortController();
  readonly #stragglers = new Stragglers(
    (principal) => [...(this.#streams.get(keyOf(principal)) ?? [])],
    this.#closed.signal,
  );
  #changes = 0;

  constructor(private readonly options: CombinedOptions) {
    const begin = (_principal: Principal, profile: ClientProfile) => ({
      profile,
      changesKnown: this.#changes,
      close() {},
    });
    this.#sessions = new Sessions(COMBINED_NAME, begin, options.vault, options.limits().sessions);
    setMaxListeners(0, this.#closed.signal);
  }

  async handle(context: HttpContext, access: MemberAccess): Promise<void> {
    const { request } = context;
    const { fleet, routes, limits } = this.options;
    const message = request.method === "POST" ? await readCounted(context, limits()) : undefined;
    const addressee = addresseeOf(request);
    const target = addressee
      ? { what: "server", prefix: prefixOf(addressee) }
      : message
        ? targetOf(message)
        : resumedBy(context);
    if (!target) {
      if (!fleet || !(await fleet.forward(OWNED_BY_PRINCIPAL, context)))
        await this.#forAll(context, access, message);
      return;
    }
    const route =
      routes().find(({ endpoint }) => prefixOf(endpoint.policy.name) === target.prefix) ??
      // A person writes a server's name in full, though it is listed in a short form.
      routes().find(({ endpoint }) => endpoint.policy.name === target.prefix);
    if (!route || !access.mayUse(route.resource) || route.turnsAway(message))
      return this.#unknown(context, target.what, message);
    if (!fleet || !(await fleet.forward(route.endpoint, context))) await route.namespaced.handle(context);
  }

  /** After a reload. */
  followLimits(): void {
    this.#sessions.setLimit(this.options.limits().sessions);
  }

  /** After the servers, or their rules, have changed. */
  announceChanges(): void {
    this.#changes++;
    this.#stragglers.forgetAnswers();
    for (const stream of [...this.#streams.values()].flatMap((own) => [...own])) {
      stream.followServers();
      stream.announceChanges();
    }
  }

  close(): void {
    this.#closed.abort();
    this.#sessions.close();
  }

  /** The same for a server that is not there and for one that the caller may not use. */
  #unknown(context: HttpContext, what: string, message?: Message): void {
    this.options.limits().limiter?.enter(context.principal)();
    if (!message) return void context.response.writeHead(204).end();
    if (!isRequest(message)) return void context.response.writeHead(202).end();
    const client = validateHeaders(context.request.headers, message, true) ?? UNINITIALIZED_CLIENT;
    const form = what === "resource" ? "mcp://SERVER/URI" : "SERVER__NAME";
    const advice = `Unknown ${what}. Use one that was listed or returned here, which has the form ${form}.`;
    sendReply(context, message, new RpcError(INVALID_PARAMS, advice).toReply(), client.era);
  }

  async #forAll(context: HttpContext, { mayUse }: MemberAccess, message?: Message): Promise<void> {
    const { request, response, principal } = context;
    const { routes, limits } = this.options;
    const invocation = message && !isResponse(message) ? message : undefined;
    const stateless = invocation && validateHeaders(request.headers, invocation, isRequest(invocation));
    const open = stateless ? undefined : await this.#sessionFor(context, invocation);
    const fanOut = new FanOut(
      context,
      () => routes().filter(({ resource, isRemoved }) => !isRemoved && mayUse(resource)),
      this.options,
    );
    const tellAll = () =>
      Promise.race([
        Promise.all(fanOut.servers.map((server) => fanOut.send(server, message, this.#closed))),
        sleep(limits().listWaitMs, undefined, { ref: false }),
      ]);

    const leave = limits().limiter?.enter(principal);
    try {
      if (message && isRequest(message)) {
        const client = stateless ?? open?.session.profile ?? UNINITIALIZED_CLIENT;
        return await this.#request(context, message, client, fanOut);
      }
      if (message) {
        // Any other may hold what is meant for one server, and nothing says which.
        if (invocation?.method === "notifications/cancelled" || invocation?.method === ROOTS_CHANGED)
          await tellAll();
        return void response.writeHead(202).end();
      }
      if (open && request.method === "GET") return await this.#stream(context, fanOut, open);
      if (!open || request.method !== "DELETE") throw new HttpError(405, "Use POST.", { allow: "POST" });
      await tellAll();
      await this.#sessions.end(principal, open.id);
      response.writeHead(200).end();
    } finally {
      leave?.();
    }
  }

  async #request(context: HttpContext, request: Request, client: ClientProfile, fanOut: FanOut) {
    const accepts = requireAccepts(context);
    if (client.era === 2026 && request.method === "subscriptions/listen") {
      if (!accepts.events) throw new HttpError(406, "Accept text/event-stream.");
      return this.#stream(context, fanOut, undefined, request);
    }
    const reply = await mergedReply(request, {
      client,
      fanOut,
      stragglers: this.#stragglers,
      waitMs: this.options.limits().listWaitMs,
      signal: this.#closed.signal,
      onMessage: accepts.events ? context.writer.send : undefined,
    }).catch((error): Reply | Promise<never> =>
      error instanceof RpcError ? error.toReply() : Promise.reject(error),
    );
    sendReply(context, request, reply, client.era);
  }

  /** Settles when it has ended. A session's newer stream replaces its older one. */
  async #stream(context: HttpContext, fanOut: FanOut, open?: OpenSession<BareSession>, listen?: Request) {
    const stream = new MergedStream(fanOut, context.writer, listen);
    const key = keyOf(context.principal);
    const own = this.#streams.get(key) ?? new Set();
    this.#streams.set(key, own.add(stream));
    const endStream = () => stream.end();
    open?.endStream?.();
    if (open) open.endStream = endStream;
    await stream.open(this.options.limits().listWaitMs, (server) => this.#stragglers.isLate(fanOut, server));
    if (open && open.session.changesKnown < this.#changes) stream.announceChanges();
    await stream.ended;
    if (open) open.session.changesKnown = this.#changes;
    if (open?.endStream === endStream) open.endStream = undefined;
    if (own.delete(stream) && own.size === 0) this.#streams.delete(key);
  }

  async #sessionFor({ request, response, principal }: HttpContext, message?: Invocation) {
    if (message?.method === "initialize" && isRequest(message)) {
      const open = await this.#sessions.create(principal, profileOfInitialize(message));
      response.setHeader("mcp-session-id", open.id);
      // The servers join it with their copies of this request.
      request.headers["mcp-session-id"] = open.id;
      return open;
    }
    const id = request.headers["mcp-session-id"];
    return id === undefined ? undefined : this.#sessions.find(principal, String(id));
  }
}

/** `/mcp` as a protected resource. Its clients should ask for the scopes of every server that its audience opens. */
export function combinedResource(
  address: Pick<Resource, "url" | "metadataUrl">,
  members: Resource[],
): Resource {
  const usual = members.filter(({ audience }) => !audience);
  const scopes = new Set((usual.length > 0 ? usual : members).flatMap(({ scopes = [] }) => scopes));
  return { ...address, name: COMBINED_NAME, members, scopes: scopes.size > 0 ? [...scopes] : undefined };
}

/** An event's id names its server. Some clients send a finished stream's last id when they open the general one. */
function resumedBy({ request: { method, headers } }: HttpContext) {
  const id = method === "GET" ? headers["last-event-id"]?.toString() : undefined;
  const prefix = id?.endsWith(`.${END}`) ? undefined : splitName(id)?.prefix;
  return prefix === undefined ? undefined : { what: "stream", prefix };
}
