import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer as McpServer1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import type { Handles } from "../../src/index.node.js";
import { ISSUER } from "./requests.js";

export const INFO = { name: "test", version: "1" };

/** Here the bearer token is simply the user's name. */
function authOf(header?: string | null) {
  const sub = header?.replace("Bearer ", "");
  return sub ? { token: sub, clientId: "c", scopes: [], extra: { iss: ISSUER, sub } } : undefined;
}

export function hostFactory(factory: () => McpServer): RequestListener {
  const mcp = createMcpHandler(factory);
  return toNodeHandler({
    fetch: (request) => mcp.fetch(request, { authInfo: authOf(request.headers.get("authorization")) }),
  });
}

export function onSdk2(handles: Handles): RequestListener {
  return hostFactory(() => handles.register(new McpServer(INFO)));
}

/** SDK 1.x without sessions, as its own documentation sets it up. */
export function onSdk1(handles: Handles): RequestListener {
  return async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const server = handles.register(new McpServer1(INFO));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on("close", () => server.close());
    await server.connect(transport);
    const auth = authOf(request.headers.authorization);
    await transport.handleRequest(Object.assign(request, { auth }), response);
  };
}

export async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  return {
    server,
    port,
    url: `http://127.0.0.1:${port}/mcp`,
    close: () => server.close().closeAllConnections(),
  };
}
