import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { createAuthenticator } from "../auth/inbound/authenticator.js";
import { Drain } from "../cluster/drain.js";
import { Fleet, type FleetOptions } from "../cluster/fleet.js";
import { replay } from "../cluster/forwarded.js";
import { hopAddressOf } from "../cluster/membership.js";
import { SECOND } from "../core/duration.js";
import { bareHost, withoutFinalSlash } from "../core/host.js";
import { KB } from "../core/size.js";
import type { Guard } from "../guard/guard.js";
import { MemoryBudget } from "../proxy/budget.js";
import { CombinedRoute, combinedResource } from "../proxy/combined/route.js";
import { Origins } from "../proxy/http/origins.js";
import { ByPublicUrl } from "../proxy/http/public-urls.js";
import { type Admitter, OpenRequests } from "../proxy/http/request-access.js";
import { createRouter, type Pages } from "../proxy/http/router.js";
import { memoryOf, messageLimitsOf } from "./config/limits.js";
import type { Config } from "./config/schema.js";
import { locationOf, routeLimitsOf, ServedServers, type ServerChanges } from "./served.js";
import type { State } from "./state.js";

/** How long calls get to finish at shutdown. With no other replica to take new ones, that time is an outage. */
const DRAIN_MS = { alone: 3 * SECOND, inFleet: 20 * SECOND };
/** A load balancer may still use the connections that it has. When none has for this long, they are closed. */
const QUIET_MS = 1.5 * SECOND;

export interface Gateway {
  /** Where the socket is. */
  listening: string;
  /** The public address that the console and links have. */
  url: string;
  /** Each server's public URL, by name. */
  readonly urls: Record<string, string>;
  /** Serves by another configuration from now on. If it throws, nothing has changed. */
  configure(config: Config): ServerChanges;
  close(): Promise<void>;
}

/** The HTTP gateway: each configured server at `/<name>/mcp`, and all of them at `/mcp`. */
export async function serve(
  initial: Config,
  guard: Guard,
  state: State,
  /** Called for each public address. */
  pagesAt?: (config: Config, publicUrl: string, listening: URL) => Pages | undefined,
): Promise<Gateway> {
  // These last as long as the process.
  const http = createServer({
    // Node's default of 16 KB leaves no room beside the longest token that is accepted.
    maxHeaderSize: 32 * KB,
    // Longer than the minute for which load balancers keep a connection, so that they are the ones to close it.
    keepAliveTimeout: 65 * SECOND,
    connectionsCheckingInterval: Math.min(initial.limits.clientTimeout, SECOND),
  });
  const { host, port } = initial.listen;
  const drain = new Drain(http);
  const hop = hopAddressOf(initial);
  const drainMs = initial.drain ?? (hop ? DRAIN_MS.inFleet : DRAIN_MS.alone);
  const serveForwarded: FleetOptions["serve"] = (forwarded, exchange) =>
    replay(http, routers.at(forwarded.host).host, forwarded, exchange);
  const fleet: Fleet | undefined =
    hop &&
    (await Fleet.join(state, {
      hop,
      drainMs,
      name: withoutFinalSlash(initial.url ?? ""),
      serve: serveForwarded,
    }).catch((error) => Promise.reject(Object.assign(error, { setting: "hop" }))));
  await once(http.listen(port, bareHost(host)), "listening");
  const listening = `http://${host}:${(http.address() as AddressInfo).port}`;
  const publicUrl = withoutFinalSlash(initial.url ?? listening);
  const servers = new ServedServers({ guard, state, fleet, command: "serve" }, publicUrl);
  const urlsOf = ({ otherUrls }: Config): [string, ...string[]] => [
    publicUrl,
    ...otherUrls.map(withoutFinalSlash),
  ];
  const budget = new MemoryBudget(0, 0);
  const open = new OpenRequests(state.audit);

  // These follow the configuration.
  let config = initial;
  let authenticator = createAuthenticator(config.auth, state);
  let pages: Map<string, Pages | undefined>;
  let routers: ByPublicUrl<RequestListener>;
  const combined = new CombinedRoute({
    routes: () => servers.routes,
    limits: () => routeLimitsOf(config, guard),
    vault: state.vault,
    fleet,
    serve: serveForwarded,
  });

  function configure(next: Config): ServerChanges {
    // An authenticator holds its issuers' keys, and an issuer may be away just now.
    const isSameAuth = isDeepStrictEqual(next.auth, config.auth);
    const nextAuthenticator = isSameAuth ? authenticator : createAuthenticator(next.auth, state);
    const nextPages = new Map(urlsOf(next).map((url) => [url, pagesAt?.(next, url, new URL(listening))]));
    const changes = servers.configure(next);

    // Nothing below can fail.
    [config, authenticator, pages] = [next, nextAuthenticator, nextPages];
    // Node answers 408 to a client that sends too slowly, whether or not it has said who it is.
    http.requestTimeout = http.headersTimeout = config.limits.clientTimeout;
    // The guard counts calls and streams. The other half is for uploads, unread answers and cancellations.
    budget.setLimits(memoryOf(config.limits), 2 * config.limits.openRequests);
    mount();
    combined.followLimits();
    if (Object.values(changes).flat().length > 0) combined.announceChanges();
    return changes;
  }

  /** Makes a router for each public address. They share the routes, and differ in `Host`, `Origin` and audiences. */
  function mount(): void {
    const admitter: Admitter = { authenticator, resources: new Map() };
    const limits = { message: messageLimitsOf(config.limits), clientTimeoutMs: config.limits.clientTimeout };
    routers = new ByPublicUrl(urlsOf(config), (url) => {
      const routes = servers.routes.map((route) => ({
        route,
        resource: { ...route.resource, ...locationOf(`${url}/${route.resource.name}/mcp`, config) },
      }));
      const all = combinedResource(
        locationOf(`${url}/mcp`, config),
        routes.map(({ resource }) => resource),
      );
      for (const resource of [all, ...(all.members ?? [])]) admitter.resources.set(resource.url, resource);
      return createRouter({
        routes,
        combined: { route: combined, resource: all },
        pages: pages.get(url),
        origins: new Origins(new URL(url), new URL(listening), config.origins),
        onAdmitted: (access) => open.add(access, admitter),
        isDraining: () => drain.started,
        authenticator,
        budget,
        limits,
        fleet,
        state,
      });
    });
    open.review(admitter);
  }

  configure(initial);
  servers.onGone = mount;
  drain.serve((request, response) => routers.at(request.headers.host).value(request, response));

  return {
    listening,
    url: publicUrl,
    get urls() {
      return Object.fromEntries(
        Object.keys(config.servers).map((name) => [name, `${publicUrl}/${name}/mcp`]),
      );
    },
    configure,
    async close() {
      fleet?.drain();
      await drain.run({ limitMs: drainMs, quietMs: fleet ? QUIET_MS : 0 });
      combined.close();
      const closing = servers.close();
      http.closeAllConnections();
      await Promise.all([fleet?.leave(), closing]);
    },
  };
}
