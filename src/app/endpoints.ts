import { dirname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Credentials } from "../auth/outbound/credentials.js";
import { UserKeys } from "../auth/outbound/user-keys.js";
import type { Fleet } from "../cluster/fleet.js";
import { MINUTE } from "../core/duration.js";
import type { Guard } from "../guard/guard.js";
import type { ServerPolicy } from "../guard/policy.js";
import { AccountEndpoint } from "../proxy/accounts/endpoint.js";
import { AccountReplicas } from "../proxy/accounts/replicas.js";
import { startCleanup } from "../proxy/cleanup.js";
import { DEFAULT_SILENCE_MS } from "../proxy/upstream/connection.js";
import { type Launch, Processes } from "../proxy/upstream/processes.js";
import { Replicas } from "../proxy/upstream/replicas.js";
import { stdioLink } from "../proxy/upstream/stdio-link.js";
import type { Upstream, UpstreamLimits } from "../proxy/upstream/upstream.js";
import { servedFolders, withRootsConfined } from "../proxy/workspace/confined-roots.js";
import { UserFolders } from "../proxy/workspace/folders.js";
import { basicVariables, spelledAs } from "../proxy/workspace/variables.js";
import { openWorkspace } from "../proxy/workspace/workspace.js";
import { stateFolder } from "../store/home.js";
import { asWritten } from "./config/as-written.js";
import { messageLimitsOf } from "./config/limits.js";
import { configuredLock } from "./config/lock-file.js";
import { type Config, type ServerConfig, serverPolicyOf } from "./config/schema.js";
import { findingsLogger } from "./config/verify.js";
import type { State } from "./state.js";

export interface Hosting {
  config: Config;
  guard: Guard;
  state: State;
  fleet?: Fleet;
  /** `wrap` has one user and lives as long as its client; `serve` has many. */
  command: "serve" | "wrap";
}

/** One server's entry, with what is made of it. */
export interface ServerSetup {
  server: ServerConfig;
  policy: ServerPolicy;
  credentials: Credentials;
}

/** The keys that say how a server is started or reached. A change to any other leaves its processes running. */
const UPSTREAM_KEYS = [
  "url",
  "command",
  "env",
  "cwd",
  "shared",
  "showStderr",
  "headers",
  "credentials",
  "userKey",
] as const;

/** Sets up one configured server. Nothing is started or connected until a client asks. */
export function openEndpoint(name: string, server: ServerConfig, credentials: Credentials, hosting: Hosting) {
  const policy = serverPolicyOf(name, server, configuredLock(hosting.config));
  if (policy.pins && hosting.command === "wrap") {
    // A folder such as `/` is in every path.
    const folder =
      server.command && !server.cwd && dirname(process.cwd()) !== process.cwd() ? process.cwd() : undefined;
    policy.pins = { ...policy.pins, folder, acceptedInClient: true };
  }
  return new HostedEndpoint({ server, policy, credentials }, hosting);
}

/** An endpoint with its upstream and its cleanup, which follow the server's entry through reloads. */
export class HostedEndpoint {
  readonly endpoint: AccountEndpoint;
  #stopCleanup: () => void;
  #rules: unknown;

  constructor(
    private setup: ServerSetup,
    hosting: Hosting,
  ) {
    this.endpoint = new AccountEndpoint(
      hosting.guard,
      setup.policy,
      upstreamFor(setup, hosting),
      hosting.state.log,
    );
    this.endpoint.waitMs = hosting.config.approvals.wait;
    this.#rules = comparableRulesOf(setup, hosting);
    this.#stopCleanup = this.#start(hosting);
  }

  configure(setup: ServerSetup, hosting: Hosting): "unchanged" | "changed" | "restarted" {
    const { endpoint, setup: before } = this;
    endpoint.waitMs = hosting.config.approvals.wait;
    const keeps = UPSTREAM_KEYS.every((key) => isDeepStrictEqual(setup.server[key], before.server[key]));
    if (keeps) endpoint.upstream.setLimits(limitsOf(setup, hosting));
    const rules = comparableRulesOf(setup, hosting);
    if (isDeepStrictEqual(rules, this.#rules)) return "unchanged";

    this.#rules = rules;
    this.setup = setup;
    this.#stopCleanup();
    endpoint.configure(setup.policy, keeps ? endpoint.upstream : upstreamFor(setup, hosting));
    this.#stopCleanup = this.#start(hosting);
    return keeps ? "changed" : "restarted";
  }

  readonly close = (): Promise<void> => {
    this.#stopCleanup();
    return this.endpoint.close();
  };

  #start({ state, fleet }: Hosting): () => void {
    const { server, policy } = this.setup;
    this.endpoint.onFirstCatalog = findingsLogger(policy.name, server, state.log);
    return startCleanup(this.endpoint, state, fleet);
  }
}

function comparableRulesOf({ server, policy }: ServerSetup, { config }: Hosting) {
  return {
    entry: asWritten(server),
    // Between equally specific patterns, the first decides.
    order: Object.keys(server.tools).filter((name) => name.includes("*")),
    hidesTools: !config.watchOnly && Object.values(server.tools).some(({ policy }) => policy === "deny"),
    pins: policy.pins?.lock?.all(),
  };
}

function limitsOf({ server, policy }: ServerSetup, { config, command }: Hosting): UpstreamLimits {
  const serving = command === "serve";
  // A process is not stopped for idleness while one of its handles could still be live.
  const idleMs = server.idle ?? Math.max(30 * MINUTE, ...policy.kinds.map(({ ttlMs }) => ttlMs + MINUTE));
  return {
    // The client of `wrap` has its own limit, and cancels a call that it gives up.
    timeoutMs: server.timeout ?? (serving ? DEFAULT_SILENCE_MS : Number.POSITIVE_INFINITY),
    limits: messageLimitsOf(config.limits),
    idleMs: serving ? idleMs : Number.POSITIVE_INFINITY,
    maxProcesses: server.maxProcesses,
  };
}

function upstreamFor(setup: ServerSetup, hosting: Hosting): Upstream {
  const { server, credentials } = setup;
  const { name } = setup.policy;
  const { vault } = hosting.state;
  const serving = hosting.command === "serve";
  const options = { ...limitsOf(setup, hosting), shared: serving && server.shared, singleClient: !serving };
  if (server.url) {
    const remote = { ...options, name, urls: server.url, credentials, vault, resumeSessions: serving };
    return credentials.accounts ? new AccountReplicas(remote, credentials.accounts) : new Replicas(remote);
  }
  const keys = server.userKey && new UserKeys(vault, name);
  return new Processes(launcher(name, server, hosting), options, server.maxProcesses, keys);
}

function launcher(name: string, server: ServerConfig, { config, state, command }: Hosting): Launch {
  const serving = command === "serve";
  const { command: argv = [] } = server;
  const inherited = serving ? basicVariables(process.env) : process.env;
  const env = spelledAs(inherited, server.env);
  const cwd = server.cwd && resolve(config.file ? dirname(config.file) : ".", server.cwd);
  const settings = { showStderr: !serving || server.showStderr, keyVariable: server.userKey?.env };
  const folders = new UserFolders(stateFolder());

  return (principal, key) => {
    const { release, files, ...child } =
      serving && !server.shared
        ? openWorkspace({ server: name, argv, inherited, env, cwd }, principal, folders)
        : { argv, env: { ...inherited, ...env }, cwd, files: undefined, release: undefined };
    const link = stdioLink(name, { ...child, ...settings }, state.log, key);
    if (!serving) return { link };
    return { link: withRootsConfined(link, servedFolders(child.argv, child.cwd, files)), release };
  };
}
