import { join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { envFor, ROOT, scratch } from "../support/cli.js";
import { type ClientOptions, connect } from "../support/clients.js";

/** Node's arguments for a TypeScript file of this repository. */
export function tsxArgs(file: string): string[] {
  return ["--import", join(ROOT, "node_modules/tsx/dist/loader.mjs"), join(ROOT, file)];
}

/** Outside the repository's folder, `handleguard` resolves through the package's exports to the build. */
export function connectStdio(file: string, options: ClientOptions, home = scratch()) {
  const server = { command: process.execPath, args: tsxArgs(file), env: envFor(home), cwd: home };
  return connect(new StdioClientTransport(server), options);
}
