import { dirname, resolve } from "node:path";
import type { Credentials } from "../auth/outbound/credentials.js";
import { UserKeys } from "../auth/outbound/user-keys.js";
import type { Fleet } from "../cluster/fleet.js";
import { MINUTE } from "../core/duration.js";
import { CONSOLE_WAIT_MS } from "../guard/approvals/ask.js";
import type { Guard } from "../guard/guard.js";
import { AccountEndpoint } from "../proxy/accounts/endpoint.js";
import { AccountReplicas } from "../proxy/accounts/replicas.js";
import { startCleanup } from "../proxy/cleanup.js";
import { Endpoint } from "../proxy/endpoint.js";
import { DEFAULT_SILENCE_MS } from "../proxy/upstream/connection.js";
import { type Launch, Processes } from "../proxy/upstream/processes.js";
import { Replicas } from "../proxy/upstream/replicas.js";
import { stdioLink } from "../proxy/upstream/stdio-link.js";
import { servedFolders, withRootsConfined } from "../proxy/workspace/confined-roots.js";
import { UserFolders } from "../proxy/workspace/folders.js";
import { basicVariables, spelledAs } from "../proxy/workspace/variables.js";
import { openWorkspace } from "../proxy/workspace/workspace.js";
import { stateFolder } from "../store/home.js";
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

/** Sets up one configured server. Nothing is started or connected until a client asks. */
export function openEndpoint(name: string, server: ServerConfig, credentials: Credentials, hosting: Hosting) {
  const { config, guard, state, command } = hosting;
  const serving = command === "serve";
  const policy = serverPolicyOf(name, server, configuredLock(config));
  if (policy.pins && !serving) {
    // A folder such as `/` is in every path.
    const folder =
      server.command && !server.cwd && dirname(process.cwd()) !== process.cwd() ? process.cwd() : undefined;
    policy.pins = { ...policy.pins, folder, acceptedInClient: true };
  }
  // A process is not stopped for idleness while one of its handles could still be live.
  const idleMs = server.idle ?? Math.max(30 * MINUTE, ...policy.kinds.map(({ ttlMs }) => ttlMs + MINUTE));
  const options = {
    shared: serving && server.shared,
    singleClient: !serving,
    // The client of `wrap` has its own limit, and cancels a call that it gives up.
    timeoutMs: server.timeout ?? (serving ? DEFAULT_SILENCE_MS : Number.POSITIVE_INFINITY),
    limits: messageLimitsOf(config.limits),
    idleMs: serving ? idleMs : Number.POSITIVE_INFINITY,
  };

  const { accounts } = credentials;
  const remote = server.url && {
    ...options,
    name,
    urls: server.url,
    credentials,
    vault: state.vault,
    resumeSessions: serving,
  };
  const upstream = remote
    ? accounts
      ? new AccountReplicas(remote, accounts)
      : new Replicas(remote)
    : new Processes(
        launcher(name, server, hosting),
        options,
        server.maxProcesses,
        server.userKey && new UserKeys(state.vault, name),
      );

  const endpoint =
    upstream instanceof AccountReplicas
      ? new AccountEndpoint(guard, policy, upstream, state.log, config.approvals.wait ?? CONSOLE_WAIT_MS)
      : new Endpoint(guard, policy, upstream, state.log);
  endpoint.onFirstCatalog = findingsLogger(name, server, state.log);
  const stopCleanup = startCleanup(endpoint, state, hosting.fleet);
  const close = () => {
    stopCleanup();
    return upstream.close();
  };
  return { endpoint, close };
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
