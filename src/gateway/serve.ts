import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createAuthenticator } from "../auth/authenticator.js";
import type { Config } from "../config/schema.js";
import type { Guard } from "../guard/guard.js";
import { SECOND } from "../wire/duration.js";
import { openEndpoint } from "./endpoints.js";
import { McpRoute } from "./http/mcp-route.js";
import { Origins } from "./http/origins.js";
import { createRouter, METADATA_PATH, type Pages } from "./http/router.js";
import type { State } from "./state.js";
import { createCredentials } from "./upstream/credentials.js";

/** How long calls in flight get to finish at shutdown. */
const DRAIN_MS = 3 * SECOND;

export interface Gateway {
  /** Where the socket is. */
  listening: string;
  /** Each server's public URL, by name. */
  urls: Record<string, string>;
  close(): Promise<void>;
}

/** The HTTP gateway: each configured server at `/<name>/mcp`. */
export async function serve(
  config: Config,
  guard: Guard,
  state: State,
  pagesAt?: (publicUrl: string, listening: URL) => Pages,
): Promise<Gateway> {
  // Longer than the minute for which load balancers keep a connection, so that they are the ones to close it.
  const http = createServer({ keepAliveTimeout: 65 * SECOND });
  const { host, port } = config.listen;
  await once(http.listen(port, host.replace(/^\[|\]$/g, "")), "listening");
  const listening = `http://${host}:${(http.address() as AddressInfo).port}`;
  const publicUrl = (config.url ?? listening).replace(/\/+$/, "");

  const servers = Object.entries(config.servers).map(([name, server]) => {
    const credentials = createCredentials({ ...server, name }, { ...state, publicUrl });
    const { endpoint, close } = openEndpoint(name, server, credentials, {
      config,
      guard,
      state,
      command: "serve",
    });
    const url = `${publicUrl}/${name}/mcp`;
    const { origin, pathname } = new URL(url);
    const { audience, allow, scopes } = server;
    const resource = { name, url, metadataUrl: origin + METADATA_PATH + pathname, audience, allow, scopes };
    const toolScopes = new Map(Object.entries(server.tools).map(([tool, { scopes }]) => [tool, scopes]));
    return { route: new McpRoute(endpoint, resource, toolScopes, state.vault), close };
  });

  const routes = servers.map(({ route }) => route);
  const pages = pagesAt?.(publicUrl, new URL(listening));
  const origins = new Origins(new URL(publicUrl), new URL(listening), config.origins);
  http.on(
    "request",
    createRouter({ routes, pages, origins, authenticator: createAuthenticator(config.auth, state), state }),
  );

  let calls = 0;
  http.on("request", (request, response) => {
    if (request.method !== "POST" || request.headers["mcp-method"] === "subscriptions/listen") return;
    calls++;
    response.once("close", () => calls--);
  });

  return {
    listening,
    urls: Object.fromEntries(routes.map(({ resource }) => [resource.name, resource.url])),
    async close() {
      http.close();
      const deadline = performance.now() + DRAIN_MS;
      while (calls > 0 && performance.now() < deadline) await new Promise((resume) => setTimeout(resume, 20));
      for (const route of routes) route.close();
      http.closeAllConnections();
      await Promise.all(servers.map(({ close }) => close()));
    },
  };
}
