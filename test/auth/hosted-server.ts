import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { createRemoteJWKSet, type JWTPayload, jwtVerify } from "jose";

/**
 * An MCP server on loopback with the tools `read` and `write`, which records each request's headers.
 * With `issuer` it wants that issuer's tokens, and the scope `write` for the tool of that name. With `metadataAt`
 * it names no issuer, and redirects to there the request for its own origin's metadata. `serve` answers in its place.
 */
export async function startHostedServer({
  issuer,
  metadataAt,
  serve,
}: {
  serve?(request: IncomingMessage, response: ServerResponse, body: unknown): Promise<void>;
  issuer?: string;
  metadataAt?: string;
} = {}) {
  const seen: IncomingHttpHeaders[] = [];
  const calls: string[] = [];
  let lastCall: IncomingHttpHeaders = {};
  const rejected = new Set<string | undefined>();
  const keys = issuer ? createRemoteJWKSet(new URL(`${issuer}/jwks`)) : undefined;
  const handle = toNodeHandler(
    createMcpHandler(() => {
      const mcp = new McpServer({ name: "hosted", version: "1.0.0" });
      for (const tool of ["read", "write"]) {
        mcp.registerTool(tool, { annotations: { readOnlyHint: tool === "read" } }, () => {
          calls.push(tool);
          return { content: [{ type: "text", text: `${tool} done` }] };
        });
      }
      return mcp;
    }),
  );

  const server = createServer(async (request, response) => {
    if (request.url === "/metadata") {
      const authorization_servers = metadataAt ? undefined : [issuer];
      return void response.end(JSON.stringify({ resource: url, authorization_servers }));
    }
    if (metadataAt && request.url === "/.well-known/oauth-authorization-server")
      return void response.writeHead(302, { location: metadataAt }).end();
    seen.push(request.headers);
    const text = Buffer.concat(await request.toArray()).toString();
    const body = text ? JSON.parse(text) : undefined;
    if (keys) {
      const refuse = (status: number, parameters: string) => {
        const challenge = `Bearer ${parameters}, resource_metadata="${new URL("/metadata", url)}"`;
        response.writeHead(status, { "www-authenticate": challenge }).end();
      };
      const { authorization } = request.headers;
      const claims: JWTPayload | undefined = await jwtVerify(String(authorization).slice(7), keys, {
        audience: url,
      }).then(
        ({ payload }) => payload,
        () => undefined,
      );
      if (!claims || rejected.has(authorization)) return refuse(401, 'scope="read"');
      if (body?.params?.name === "write" && !String(claims.scope).includes("write")) {
        return refuse(403, 'error="insufficient_scope", scope="write"');
      }
    }
    if (body?.method === "tools/call") lastCall = request.headers;
    await (serve ?? handle)(request, response, body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;

  return {
    url,
    seen,
    calls,
    lastCall: () => lastCall,
    /** From now on, answers 401 to every token that it has seen so far. */
    rejectTokens() {
      for (const { authorization } of seen) rejected.add(authorization);
    },
    close: () => server.close().closeAllConnections(),
  };
}
