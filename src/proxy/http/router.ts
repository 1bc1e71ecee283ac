import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { isAdmitted } from "../../auth/inbound/access.js";
import {
  AuthError,
  type Authenticator,
  type MemberAccess,
  type Resource,
} from "../../auth/inbound/authenticator.js";
import { assertionKeys } from "../../auth/outbound/credentials.js";
import type { Fleet } from "../../cluster/fleet.js";
import { type Log, messageOf } from "../../core/log.js";
import {
  INTERNAL_ERROR,
  INVALID_REQUEST,
  isRequest,
  MalformedMessage,
  RpcError,
} from "../../core/message.js";
import { Refusal } from "../../core/refusal.js";
import type { AuditTrail } from "../../store/audit.js";
import type { Vault } from "../../store/vault.js";
import type { MemoryBudget } from "../budget.js";
import type { CombinedRoute } from "../combined/route.js";
import { HttpContext, type HttpLimits } from "./context.js";
import type { McpRoute } from "./mcp-route.js";
import type { Origins } from "./origins.js";
import { HttpError } from "./reading.js";
import { RequestAccess } from "./request-access.js";
import { sendJson } from "./response-writer.js";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** Web pages beside the MCP endpoints. True if the path was theirs, and they will answer. */
export type Pages = (request: IncomingMessage, response: ServerResponse, path: string) => boolean;

/** Without the query or a final slash. */
export function pathOf({ url = "" }: IncomingMessage): string {
  return url.replace(/\/?(?:\?.*)?$/s, "");
}

/** Under which of these paths a request's path lies, if any. */
export function baseAmong(bases: readonly string[], path: string): string | undefined {
  return bases.find((base) => `${path}/`.startsWith(`${base}/`));
}

/** What answers at an MCP path: one server, or all of them. */
interface McpTarget {
  resource: Resource;
  admit(authorization: string | undefined): Promise<MemberAccess>;
  handle(context: HttpContext, granted: MemberAccess): Promise<void>;
}

export interface RouterOptions {
  pages?: Pages;
  fleet?: Fleet;
  isDraining(): boolean;
  /** Each with its resource under the public name that this router serves. */
  routes: { route: McpRoute; resource: Resource }[];
  /** `/mcp`. */
  combined: { route: CombinedRoute; resource: Resource };
  origins: Origins;
  authenticator: Authenticator;
  /** Takes each request that has been admitted. */
  onAdmitted(access: RequestAccess): void;
  budget: MemoryBudget;
  limits: HttpLimits;
  state: { vault: Vault; audit: AuditTrail; log: Log };
}

/**
 * The gateway's HTTP requests. A call goes on from `serveMcp`, and its reply comes back the same way:
 *
 *     McpRoute (headers, session) → Endpoint → guard → bridge (eras) → Connection (ids) → HttpLink or stdioLink
 */
export function createRouter(options: RouterOptions): RequestListener {
  const { routes, combined, pages, fleet, origins, authenticator, budget, limits, state } = options;
  const { vault, audit, log } = state;
  // A proxy in front may or may not strip the public URL's own path.
  const byPath = new Map<string, McpTarget>();
  const mount = (path: string, target: McpTarget) =>
    byPath.set(path, target).set(new URL(target.resource.url).pathname, target);
  mount("/mcp", {
    resource: combined.resource,
    admit: (authorization) => authenticator.admit(authorization, combined.resource),
    handle: (context, granted) => combined.route.handle(context, granted),
  });
  for (const { route, resource } of routes)
    mount(`/${resource.name}/mcp`, {
      resource,
      async admit(authorization) {
        const principal = await authenticator.authenticate(authorization, resource);
        return { principal, mayUse: (server) => isAdmitted(principal, server) };
      },
      async handle(context) {
        if (!fleet || !(await fleet.forward(route.endpoint, context))) await route.handle(context);
      },
    });

  async function serveMcp(target: McpTarget, request: IncomingMessage, response: ServerResponse) {
    const { resource } = target;
    let context: HttpContext | undefined;
    try {
      if (origins.screen(request, response)) return;
      const granted = await target.admit(request.headers.authorization);
      if (request.socket.destroyed) return;
      const access = new RequestAccess(request, response, resource, granted);
      context = new HttpContext(request, response, access, budget.reserve(granted.principal), limits);
      options.onAdmitted(access);
      await target.handle(context, granted);
    } catch (error) {
      sendError(response, error as Error, resource.members ? undefined : resource.name, context);
    } finally {
      // A client that leaves frees nothing until the work on its request has stopped.
      context?.reservation.release();
    }
  }

  async function serveOther(path: string, request: IncomingMessage, response: ServerResponse) {
    // Probes come by whatever address the orchestrator knows, and learn nothing.
    if (path === "/healthz") return sendJson(response, 200, { status: "ok" });
    if (path === "/readyz") {
      if (options.isDraining()) return sendJson(response, 503, { status: "draining" });
      await vault.transact({ read: ["root"] });
      return sendJson(response, 200, { status: "ok" });
    }
    if (pages?.(request, response, path) || origins.screen(request, response)) return;
    const about = path.startsWith(METADATA_PATH) ? path.slice(METADATA_PATH.length) : "";
    const described = byPath.get(about);
    const metadata = described && authenticator.metadata(described.resource);
    if (metadata) return sendJson(response, 200, metadata);
    if (path === "/.well-known/jwks.json") return sendJson(response, 200, await assertionKeys(vault));
    throw new HttpError(404, "Nothing is here. All servers are at /mcp, and each at /<name>/mcp.");
  }

  function sendError(response: ServerResponse, error: Error, server?: string, context?: HttpContext) {
    const message = context?.message;
    const id =
      error instanceof MalformedMessage ? error.id : message && isRequest(message) ? message.id : undefined;
    const fail = (status: number, reply: object, headers?: HttpError["headers"]) =>
      response.headersSent
        ? response.destroy()
        : sendJson(response, status, { jsonrpc: "2.0", id: id ?? null, ...reply }, headers);

    if (error instanceof AuthError) {
      audit.record({ event: "auth.refused", server, user: context?.principal.subject, reason: error.reason });
      const headers = error.challenge ? { "www-authenticate": error.challenge } : undefined;
      return fail(error.status, new RpcError(INVALID_REQUEST, error.message).toReply(), headers);
    }
    if (error instanceof HttpError) return fail(error.status, error.toReply(), error.headers);
    if (error instanceof RpcError) return fail(400, error.toReply());
    if (error instanceof Refusal && error.code === "rate_limited")
      return fail(429, error.toReply(""), { "retry-after": String(error.details.retryAfter ?? 1) });
    log.error({ server, cause: messageOf(error.cause ?? error) }, "A request could not be served.");
    if (error instanceof Refusal) return fail(503, error.toReply(""), { "retry-after": "1" });
    const failure = "handleguard failed while it handled this request. Its log says more.";
    fail(500, new RpcError(INTERNAL_ERROR, failure).toReply());
  }

  return (request, response) => {
    const { url = "" } = request;
    const path = byPath.has(url) ? url : pathOf(request);
    const target = byPath.get(path);
    if (target) serveMcp(target, request, response);
    else serveOther(path, request, response).catch((error) => sendError(response, error));
  };
}
