import type { Resource } from "../auth/inbound/access.js";
import { createCredentials } from "../auth/outbound/credentials.js";
import type { Guard } from "../guard/guard.js";
import { McpRoute, type RouteSettings } from "../proxy/http/mcp-route.js";
import { METADATA_PATH } from "../proxy/http/router.js";
import { whenIdle } from "../proxy/idle.js";
import { configuredLock } from "./config/lock-file.js";
import { type Config, serverPolicyOf } from "./config/schema.js";
import { HostedEndpoint, type Hosting, type ServerSetup } from "./endpoints.js";

/** The names of servers, by what a configuration did to them. */
export type ServerChanges = Record<"added" | "changed" | "restarted" | "removed", string[]>;

interface ServedServer {
  hosted: HostedEndpoint;
  route: McpRoute;
  /** For a removed server that is put back before it has finished its calls. */
  keep?: () => void;
}

/** The gateway's servers. Each keeps its route, and so its sessions, for as long as its name is configured. */
export class ServedServers {
  /** Called when a removed server has finished its calls, and left `routes`. */
  onGone?: () => void;
  readonly #servers = new Map<string, ServedServer>();
  readonly #closing = new Set<Promise<unknown>>();

  constructor(
    private readonly hosting: Omit<Hosting, "config">,
    private readonly publicUrl: string,
  ) {}

  /** With those that are removed, and still finishing their calls. */
  get routes(): McpRoute[] {
    return [...this.#servers.values()].map(({ route }) => route);
  }

  /** If it throws, nothing has changed. */
  configure(config: Config): ServerChanges {
    const hosting = { ...this.hosting, config };
    const lock = configuredLock(config);
    const setups = Object.entries(config.servers).map(([name, server]) => ({
      server,
      policy: serverPolicyOf(name, server, lock),
      credentials: createCredentials({ ...server, name }, { ...hosting.state, publicUrl: this.publicUrl }),
    }));

    const changes: ServerChanges = { added: [], changed: [], restarted: [], removed: [] };
    for (const setup of setups) {
      const change = this.#set(setup, hosting);
      if (change !== "unchanged") changes[change].push(setup.policy.name);
    }
    for (const [name, served] of this.#servers) {
      if (Object.hasOwn(config.servers, name) || served.route.isRemoved) continue;
      served.route.isRemoved = true;
      served.keep = whenIdle(
        () => served.route.isBusy,
        () => {
          this.#close(name, served);
          this.onGone?.();
        },
      );
      changes.removed.push(name);
    }
    return changes;
  }

  async close(): Promise<void> {
    for (const [name, served] of this.#servers) this.#close(name, served);
    await Promise.all(this.#closing);
  }

  #set(setup: ServerSetup, hosting: Hosting): keyof ServerChanges | "unchanged" {
    const { name } = setup.policy;
    const settings = this.#settingsOf(setup, hosting);
    const served = this.#servers.get(name);
    if (!served) {
      const hosted = new HostedEndpoint(setup, hosting);
      this.#servers.set(name, {
        hosted,
        route: new McpRoute(hosted.endpoint, settings, hosting.state.vault),
      });
      return "added";
    }
    const { route, hosted } = served;
    const wasRemoved = route.isRemoved;
    served.keep?.();
    route.isRemoved = false;
    route.configure(settings);
    const change = hosted.configure(setup, hosting);
    return wasRemoved ? "added" : change;
  }

  #settingsOf({ server, policy: { name } }: ServerSetup, { config, guard }: Hosting): RouteSettings {
    const { audience, allow, scopes } = server;
    return {
      resource: { name, audience, allow, scopes, ...locationOf(`${this.publicUrl}/${name}/mcp`, config) },
      toolScopes: new Map(
        Object.entries(server.tools).flatMap(([tool, { scopes }]) => (scopes ? [[tool, scopes]] : [])),
      ),
      limits: routeLimitsOf(config, guard),
    };
  }

  #close(name: string, { route, hosted, keep }: ServedServer): void {
    keep?.();
    this.#servers.delete(name);
    route.close();
    const closing = hosted
      .close()
      .catch(() => {})
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

export function routeLimitsOf({ limits }: Config, { limiter }: Guard) {
  return {
    sessions: limits.sessions,
    clientTimeoutMs: limits.clientTimeout,
    listWaitMs: limits.listWait,
    limiter,
  };
}

/** Where a protected resource and its metadata are. */
export function locationOf(url: string, { auth }: Config): Pick<Resource, "url" | "metadataUrl"> {
  const { origin, pathname } = new URL(url);
  return { url, metadataUrl: auth.issuers.length > 0 ? origin + METADATA_PATH + pathname : undefined };
}
