import {
  type JSONRPCRequest,
  type McpServer,
  ProtocolError,
  type Result,
  type ServerContext,
  type ServerExtension,
} from "@modelcontextprotocol/server";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { type JsonObject, objectOf } from "../core/json.js";
import { messageOf } from "../core/log.js";
import { INTERNAL_ERROR, type Invocation, type Reply } from "../core/message.js";
import type { Principal } from "../core/principal.js";
import { META } from "../core/protocol.js";
import { Refusal } from "../core/refusal.js";
import type { Client, Route } from "../guard/call.js";
import { CatalogCache } from "../guard/catalog/catalog.js";
import { Guard } from "../guard/guard.js";
import type { Policy, ServerPolicy } from "../guard/policy.js";
import { verifiedPrincipalOf } from "./caller.js";
import type { HandleServer } from "./handle-server.js";
import { registeredTool } from "./register.js";
import { lazy } from "./runtime.js";

/** The requests whose results can reach the model. The SDK has no middleware for all methods at once. */
const METHODS = [
  "tools/list",
  "tools/call",
  "prompts/list",
  "prompts/get",
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "completion/complete",
];

type Next = (request: JSONRPCRequest, context: ServerContext) => Promise<Result>;

/** Hosts the guard in the SDK's middleware. One extension serves any number of `McpServer`s. */
export function guardExtension(
  server: HandleServer,
  policy: Policy,
  rules: Pick<ServerPolicy, "tools" | "effect" | "private">,
): ServerExtension {
  const serverPolicy: ServerPolicy = {
    name: server.name,
    kinds: [],
    trusted: false,
    ...rules,
    embedded: true,
  };
  const guard = lazy(async () => {
    const { vault, audit } = await server.node();
    return new Guard({ vault, audit, log: server.log, policy });
  });
  const ownQueries = new WeakSet<ServerContext>();
  // A factory may give each caller other tools.
  const catalogs = new LRUCache<string, CatalogCache>({ max: 1000, memoMethod: () => new CatalogCache() });
  const catalogFor = (principal: Principal) => catalogs.memo(JSON.stringify(principal));

  async function handle(mcp: McpServer, request: JSONRPCRequest, context: ServerContext, next: Next) {
    const principal = verifiedPrincipalOf(context, server.convention);
    const { requestState, inputResponses, signal } = context.mcpReq;
    const params = { ...request.params, requestState: requestState(), inputResponses } as JsonObject;

    const route: Route = {
      instance: "",
      ownProcess: false,
      send({ params: { requestState, inputResponses, ...params } = {} }, exchange) {
        // The application gets its own state and answers, not the guard's.
        const notify = async (notification: Invocation) => exchange.notify(notification);
        const mcpReq = { ...context.mcpReq, requestState: () => requestState, inputResponses, notify };
        return replyOf(
          next({ ...request, params } as JSONRPCRequest, { ...context, mcpReq } as ServerContext),
        );
      },
      issued(result) {
        const tool = request.method === "tools/call" ? registeredTool(mcp, String(params.name)) : undefined;
        return (
          tool?.issued(objectOf(result.structuredContent)).filter((value) => typeof value === "string") ?? []
        );
      },
    };
    const query = async (invocation: Invocation) => {
      const mcpReq = { ...context.mcpReq, requestState: () => undefined, method: invocation.method };
      const own = { ...context, mcpReq } as ServerContext;
      ownQueries.add(own);
      // The SDK has no public way for a server to ask itself.
      const handler = (
        mcp.server as unknown as { _getRequestHandler(method: string): Next | undefined }
      )._getRequestHandler(invocation.method);
      return handler
        ? replyOf(handler({ ...request, ...invocation } as JSONRPCRequest, own))
        : { result: {} };
    };

    return (await guard()).handle({
      principal,
      signal,
      request: { method: request.method, params },
      knownAs: { id: request.id },
      client: clientOf(mcp, context),
      server: { policy: serverPolicy, catalog: catalogFor(principal), query, route: async () => route },
    });
  }

  return {
    id: "io.handleguard/guard",
    setup({ mcp, use }) {
      for (const method of METHODS) {
        use(method, async (request, context, next) => {
          if (ownQueries.has(context)) return next(request, context);
          const { result, error } = await handle(mcp, request, context, next).catch((error) => {
            if (error instanceof Refusal) return error.toReply(method);
            throw error;
          });
          if (error) throw new ProtocolError(error.code, error.message, error.data);
          return result as Result;
        });
      }
    },
  };
}

function clientOf(mcp: McpServer, { mcpReq }: ServerContext): Client {
  const notify = (notification: Invocation) => void mcpReq.notify(notification).catch(() => {});
  const envelope = objectOf(mcpReq.envelope);
  if (envelope[META.version])
    return { era: 2026, capabilities: objectOf(envelope[META.capabilities]), notify };
  // On stateless HTTP there are no capabilities, so nothing is asked.
  const capabilities = objectOf(mcp.server.getClientCapabilities());
  const ask = (request: Invocation, signal: AbortSignal) =>
    replyOf(mcpReq.send(request, z.looseObject({}), { signal }));
  return { era: 2025, capabilities, notify, ask };
}

async function replyOf(answer: Promise<object>): Promise<Reply> {
  try {
    return { result: (await answer) as JsonObject };
  } catch (error) {
    const { code, data } = objectOf(error);
    return {
      error: {
        code: Number.isSafeInteger(code) ? Number(code) : INTERNAL_ERROR,
        message: messageOf(error),
        data,
      },
    };
  }
}
