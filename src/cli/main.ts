import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { ConfigError } from "../app/config/error.js";
import { messageOf } from "../core/log.js";
import { inertLines } from "./output.js";

/** In the order of the help text. Only the one that is asked for is loaded, so that `wrap` starts fast. */
const COMMANDS: Record<string, () => Promise<{ default(program: Command): void }>> = {
  demo: () => import("./demo.js"),
  serve: () => import("./serve.js"),
  wrap: () => import("./wrap.js"),
  hook: () => import("./hook.js"),
  init: () => import("./init.js"),
  status: () => import("./status.js"),
  trust: () => import("./trust.js"),
  check: () => import("./check.js"),
  tools: () => import("./tools.js"),
  token: () => import("./token.js"),
  accounts: () => import("./accounts.js"),
  approvals: () => import("./approvals.js"),
  exposure: () => import("./exposure.js"),
  handles: () => import("./handles.js"),
  pins: () => import("./pins.js"),
  audit: () => import("./audit.js"),
  restored: () => import("./restored.js"),
  report: () => import("./report.js"),
  console: () => import("./console.js"),
  scan: () => import("./scan.js"),
  probe: () => import("./probe.js"),
};

const { version, description } = createRequire(import.meta.url)("../../package.json");
const program = new Command("handleguard")
  .description(description)
  .version(version)
  .enablePositionalOptions()
  .exitOverride();

// `handleguard audit | head` is no failure.
process.stdout.on("error", () => {});
// Nor is a full disk under the log.
process.stderr.on("error", () => {});

async function run(): Promise<void> {
  const asked = Object.entries(COMMANDS).filter(([name]) => name === process.argv[2]);
  for (const [, load] of asked.length > 0 ? asked : Object.entries(COMMANDS)) (await load()).default(program);

  await program.parseAsync();
}

run().catch(async (error) => {
  if (!(error instanceof CommanderError)) process.stderr.write(`${inertLines(messageOf(error))}\n`);
  const isUsage = error instanceof ConfigError || error instanceof CommanderError;
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : isUsage ? 2 : 1;
  if (process.argv[2] === "wrap" && process.exitCode !== 0)
    await (await import("./wrap-failure.js")).tellClient(messageOf(error));
});
