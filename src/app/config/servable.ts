import { hostHeadersOf } from "../../core/host.js";
import { accountProblems } from "./accounts.js";
import { approverProblems, serverAuthProblems } from "./auth.js";
import { consoleProblems } from "./console.js";
import { ConfigError, type Loaded } from "./load.js";
import { configuredLock } from "./lock-file.js";
import type { Config } from "./schema.js";

/** What `serve` needs and `wrap` does not, since `wrap` is given its server on the command line. */
export function requireServable({ config, describe }: Loaded): void {
  const servers = Object.entries(config.servers);
  const problems = servers
    .filter(([, { url, command }]) => !url && !command)
    .map(([name]) => describe(["servers", name], "needs `url` or `command`, to say where the server is"));
  for (const [name, server] of servers) {
    for (const { path, message } of [
      ...serverAuthProblems(config.auth, server),
      ...accountProblems(config, server),
    ]) {
      problems.push(describe(["servers", name, ...path], message));
    }
  }
  for (const { path, message } of consoleProblems(config.auth, config.console)) {
    problems.push(describe(["console", ...path], message));
  }
  for (const { path, message } of approverProblems(config.auth, config.approvals.unattended)) {
    problems.push(describe(["approvals", "unattended", ...path], message));
  }
  problems.push(...otherUrlProblems(config).map(({ at, problem }) => describe(["otherUrls", at], problem)));
  if (servers.length === 0)
    problems.push(describe(["servers"], "is missing: name at least one server, with its `url` or `command`"));
  if (problems.length > 0) throw new ConfigError(problems.join("\n"));
  // A lock file that cannot be read must stop `serve` before it opens any socket.
  configuredLock(config);
}

function otherUrlProblems({ url, otherUrls }: Config) {
  return otherUrls.flatMap((other, at) => {
    if (!url)
      return { at, problem: "needs `url` beside it, which is the address of the console and of links" };
    const taken = [url, ...otherUrls.slice(0, at)].flatMap((earlier) => hostHeadersOf(new URL(earlier)));
    const problem =
      "must differ from the other addresses in its host or port: only the Host header tells them apart";
    return hostHeadersOf(new URL(other)).some((host) => taken.includes(host)) ? { at, problem } : [];
  });
}
