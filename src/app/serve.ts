import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createAuthenticator } from "../auth/inbound/authenticator.js";
import { createCredentials } from "../auth/outbound/credentials.js";
import { Drain } from "../cluster/drain.js";
import { Fleet, type FleetOptions } from "../cluster/fleet.js";
import { replay } from "../cluster/forwarded.js";
import { hopAddressOf } from "../cluster/membership.js";
import { SECOND } from "../core/duration.js";
import { bareHost } from "../core/host.js";
import { KB } from "../core/size.js";
import type { Guard } from "../guard/guard.js";
import { MemoryBudget } from "../proxy/budget.js";
import { CombinedRoute, combinedResource } from "../proxy/combined/route.js";
import { McpRoute } from "../proxy/http/mcp-route.js";
import { Origins } from "../proxy/http/origins.js";
import { createRouter, METADATA_PATH, type Pages } from "../proxy/http/router.js";
import { memoryOf, messageLimitsOf } from "./config/limits.js";
import type { Config } from "./config/schema.js";
import { openEndpoint } from "./endpoints.js";
import type { State } from "./state.js";

/** How long calls get to finish at shutdown. With no other replica to take new ones, that time is an outage. */
const DRAIN_MS = { alone: 3 * SECOND, inFleet: 20 * SECOND };
/** A load balancer may still use the connections that it has. When none has for this long, they are closed. */
const QUIET_MS = 1.5 * SECOND;

export interface Gateway {
  /** Where the socket is. */
  listening: string;
  /** Each server's public URL, by name. */
  urls: Record<string, string>;
  close(): Promise<void>;
}

/** The HTTP gateway: each configured server at `/<name>/mcp`, and all of them at `/mcp`. */
export async function serve(
  config: Config,
  guard: Guard,
  state: State,
  pagesAt?: (publicUrl: string, listening: URL) => Pages,
): Promise<Gateway> {
  const { clientTimeout, openRequests } = config.limits;
  const http = createServer({
    // Node's default of 16 KB leaves no room beside the longest token that is accepted.
    maxHeaderSize: 32 * KB,
    // Longer than the minute for which load balancers keep a connection, so that they are the ones to close it.
    keepAliveTimeout: 65 * SECOND,
    // Node answers 408 to a client that sends too slowly, whether or not it has said who it is.
    requestTimeout: clientTimeout,
    headersTimeout: clientTimeout,
    connectionsCheckingInterval: Math.min(clientTimeout, SECOND),
  });
  const { host, port } = config.listen;
  const drain = new Drain(http);
  const hop = hopAddressOf(config);
  const drainMs = config.drain ?? (hop ? DRAIN_MS.inFleet : DRAIN_MS.alone);
  const serveForwarded: FleetOptions["serve"] = (forwarded, exchange) =>
    replay(http, new URL(publicUrl).host, forwarded, exchange);
  const fleet: Fleet | undefined =
    hop &&
    (await Fleet.join(state, {
      hop,
      drainMs,
      name: config.url?.replace(/\/+$/, "") ?? "",
      serve: serveForwarded,
    }).catch((error) => Promise.reject(Object.assign(error, { setting: "hop" }))));
  await once(http.listen(port, bareHost(host)), "listening");
  const listening = `http://${host}:${(http.address() as AddressInfo).port}`;
  const publicUrl = (config.url ?? listening).replace(/\/+$/, "");

  const addressOf = (path: string) => {
    const { origin, pathname } = new URL(publicUrl + path);
    const metadataUrl = config.auth.issuers.length > 0 ? origin + METADATA_PATH + pathname : undefined;
    return { url: publicUrl + path, metadataUrl };
  };
  const routeLimits = {
    sessions: config.limits.sessions,
    clientTimeoutMs: clientTimeout,
    listWaitMs: config.limits.listWait,
    limiter: guard.limiter,
  };

  const servers = Object.entries(config.servers).map(([name, server]) => {
    const credentials = createCredentials({ ...server, name }, { ...state, publicUrl });
    const { endpoint, close } = openEndpoint(name, server, credentials, {
      config,
      guard,
      state,
      fleet,
      command: "serve",
    });
    const { audience, allow, scopes } = server;
    const resource = { name, ...addressOf(`/${name}/mcp`), audience, allow, scopes };
    const toolScopes = new Map(
      Object.entries(server.tools).flatMap(([tool, { scopes }]) => (scopes ? [[tool, scopes]] : [])),
    );
    return { route: new McpRoute(endpoint, resource, toolScopes, state.vault, routeLimits), close };
  });

  const routes = servers.map(({ route }) => route);
  const combined = {
    route: new CombinedRoute({
      routes: () => routes,
      limits: () => routeLimits,
      vault: state.vault,
      fleet,
      serve: serveForwarded,
    }),
    resource: combinedResource(
      addressOf("/mcp"),
      routes.map(({ resource }) => resource),
    ),
  };
  const pages = pagesAt?.(publicUrl, new URL(listening));
  const origins = new Origins(new URL(publicUrl), new URL(listening), config.origins);
  const authenticator = createAuthenticator(config.auth, state);
  const isDraining = () => drain.started;
  // The guard counts calls and streams. The other half is for uploads, unread answers and cancellations.
  const budget = new MemoryBudget(memoryOf(config.limits), 2 * openRequests);
  const limits = { message: messageLimitsOf(config.limits), clientTimeoutMs: clientTimeout };
  drain.serve(
    createRouter({
      budget,
      limits,
      routes,
      combined,
      pages,
      fleet,
      isDraining,
      origins,
      authenticator,
      state,
    }),
  );

  return {
    listening,
    urls: Object.fromEntries(routes.map(({ resource }) => [resource.name, resource.url])),
    async close() {
      fleet?.drain();
      await drain.run({ limitMs: drainMs, quietMs: fleet ? QUIET_MS : 0 });
      for (const route of [combined.route, ...routes]) route.close();
      http.closeAllConnections();
      await Promise.all([fleet?.leave(), ...servers.map(({ close }) => close())]);
    },
  };
}
