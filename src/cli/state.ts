import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { ConfigError, DEFAULT_FILE, type LoadOptions, loadConfig } from "../app/config/load.js";
import { type Config, configSchema } from "../app/config/schema.js";
import { requireTrust, USED_BY } from "../app/config/trust.js";
import { openState, type State } from "../app/state.js";
import { parseDuration } from "../core/duration.js";
import { KeyError } from "../core/keys/keyring.js";
import { accountStateFolder, STORE_FILE, stateFolder } from "../store/home.js";
import { networkStoresOf } from "../store/mark.js";
import { suspendBetweenTransactions } from "../store/sqlite/suspended.js";
import { stderrLog } from "./log.js";
import { refuseMistypedSubcommand } from "./typos.js";

export function openConfiguredState(config: Config): Promise<State> {
  if (config.store === undefined) {
    suspendBetweenTransactions();
    warnOfSplitState();
  }
  return openState(config, stderrLog).catch((error) => {
    throw error instanceof KeyError ? new ConfigError(error.message) : error;
  });
}

/** An earlier release made a state folder under each `HOME`. One that exists stays in use. */
function warnOfSplitState(): void {
  if (process.env.HANDLEGUARD_HOME) return;
  const [used, shared] = [stateFolder(), accountStateFolder()];
  if (!shared || used === shared || !existsSync(shared) || realpathSync(shared) === realpathSync(used))
    return;
  stderrLog.warn(
    { used, shared },
    "HOME or XDG_DATA_HOME leads to a state folder of its own, so what is read here gates nothing in the shared one. " +
      "Delete it, or set HANDLEGUARD_HOME to the one that all should use.",
  );
}

export interface OperatorOptions {
  config?: string;
  json?: boolean;
}

/** Gives a command, and its subcommands, the options that all of the operator's have. */
export function operatorCommand(program: Command, name: string): Command {
  const command = program
    .command(name)
    .enablePositionalOptions(false)
    .configureHelp({ showGlobalOptions: true })
    .hook("preAction", refuseMistypedSubcommand);
  return command
    .option(
      "-c, --config <file>",
      `the configuration that names the store (default: ${DEFAULT_FILE}, if it is there)`,
    )
    .option("--json", "print JSON");
}

/** Runs an operator's command on the store. Of the configured servers, it gets those that it `wants`. */
export async function withState(
  command: Command,
  work: (state: State, options: { config: Config; json: boolean }) => Promise<void>,
  wants: LoadOptions["wants"] = () => false,
): Promise<void> {
  const { config: named, json = false } = command.optsWithGlobals<OperatorOptions>();
  const file = named ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  const config = file ? loadConfig(file, { wants }).config : configSchema.parse({});
  if (file && !named) requireTrust(file, command.name() === "fetch" ? USED_BY.check : USED_BY.operator);
  if (config.store === "memory") {
    throw new ConfigError(
      `${file}: With \`store: memory\`, no other process can reach the store. Remove that line.`,
    );
  }
  if (config.store === undefined) checkDefaultStore(file);
  const state = await openConfiguredState(config);
  try {
    await work(state, { config, json });
  } finally {
    await state.close();
  }
}

/** With the wrong configuration or state folder, a command would quietly work on a store that no server reads. */
function checkDefaultStore(configFile: string | undefined): void {
  const folder = stateFolder();
  const path = join(folder, STORE_FILE);
  const others = configFile ? "" : networkStoresOf(folder).join(" and ");
  const advice = `The store at ${others} has been used from here. To reach it, name its configuration with --config.`;
  if (existsSync(path)) {
    if (others) process.stderr.write(`Using ${path}. ${advice}\n`);
  } else if (others) throw new ConfigError(`There is no store at ${path}. ${advice}`);
  else
    process.stderr.write(
      `Starting a new store at ${path}. If a server is running, it uses another: check --config and HANDLEGUARD_HOME.\n`,
    );
}

export function durationOption(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined)
    throw new InvalidArgumentError("Give a duration with a unit, such as 30m, 12h or 7d.");
  return ms;
}

/** Ends when the process is asked to stop. */
export function stopRequested(signals = ["SIGINT", "SIGTERM", "SIGHUP"]): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of signals) process.once(signal, () => resolve());
  });
}
