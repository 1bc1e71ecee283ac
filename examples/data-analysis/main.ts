// Serves the tools over HTTP. Any number of these may run on one machine, behind round robin.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  McpServer,
  originValidationResponse,
  requireBearerAuth,
} from "@modelcontextprotocol/server";
import { personalTokenVerifier, tokenVerifier } from "handleguard/auth";
import { dataTools } from "./tools.js";

const { env } = process;
const port = Number(env.PORT || 3000);
const host = env.BIND || "127.0.0.1";
const publicUrl = (env.PUBLIC_URL || `http://127.0.0.1:${port}`).replace(/\/+$/, "");
const issuer = env.ISSUER;
const dataDir = env.DATA_DIR || fileURLToPath(new URL("data", import.meta.url));

const handles = await dataTools(dataDir);
await handles.ready();

const resource = `${publicUrl}/mcp`;
const metadataPath = "/.well-known/oauth-protected-resource/mcp";
const authenticate = requireBearerAuth(
  issuer
    ? {
        verifier: tokenVerifier({ issuer, audience: resource }),
        resourceMetadataUrl: publicUrl + metadataPath,
      }
    : { verifier: personalTokenVerifier(handles) },
);
const mcp = createMcpHandler(() =>
  handles.register(new McpServer({ name: "data-analysis", version: "1.0.0" })),
);
const hostnames = [new URL(publicUrl).hostname, ...localhostAllowedHostnames()];

async function fetch(request: Request): Promise<Response> {
  const { pathname } = new URL(request.url);
  if (pathname === "/readyz") {
    return handles.ready().then(
      () => new Response("ready\n"),
      () => new Response("not ready\n", { status: 503 }),
    );
  }
  if (pathname === metadataPath && issuer)
    return Response.json({ resource, authorization_servers: [issuer] });
  if (pathname !== "/mcp") return new Response("The MCP endpoint is /mcp.\n", { status: 404 });

  const misdirected =
    hostHeaderValidationResponse(request, hostnames) ?? originValidationResponse(request, hostnames);
  if (misdirected) return misdirected;
  const authInfo = await authenticate(request);
  return authInfo instanceof Response ? authInfo : mcp.fetch(request, { authInfo });
}

const server = createServer(toNodeHandler({ fetch })).listen(port, host, () => {
  console.log(`Serving ${dataDir} at ${resource}, from port ${(server.address() as AddressInfo).port}.`);
  if (!issuer) console.log("ISSUER is not set, so get a token with: node dist/cli/main.js token NAME");
});

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    // Calls that have begun are answered. Their connections close as they fall idle.
    setInterval(() => server.closeIdleConnections(), 100);
    server.close(() => handles.shutdown().then(() => process.exit()));
  });
}
