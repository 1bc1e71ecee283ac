import { isatty } from "node:tty";
import type { Command } from "commander";
import { ConfigError, DEFAULT_FILE, loadConfig } from "../app/config/load.js";
import type { Config } from "../app/config/schema.js";
import { requireServable } from "../app/config/servable.js";
import { createGuard } from "../app/guard.js";
import { reload } from "../app/reload.js";
import { type Gateway, serve } from "../app/serve.js";
import { startTelemetry, type Telemetry } from "../app/telemetry/telemetry.js";
import { CONSOLE_PATH } from "../console/console.js";
import { gatewayPages } from "../console/gateway.js";
import { describeStore } from "../store/open.js";
import { print } from "./output.js";
import { openConfiguredState, stopRequested } from "./state.js";

export default function register(program: Command): void {
  program
    .command("serve")
    .description("guard the configured servers for many users, over HTTP; SIGHUP reloads the configuration")
    .option("-c, --config <file>", "the configuration", DEFAULT_FILE)
    .action(({ config }: { config: string }) => run(config));
}

async function run(file: string): Promise<void> {
  const hangups = new Hangups();
  const loaded = loadConfig(file);
  requireServable(loaded);
  let { config } = loaded;
  const state = await openConfiguredState(config);
  let telemetry: Telemetry | undefined;
  let gateway: Gateway | undefined;
  try {
    const stop = stopRequested(["SIGINT", "SIGTERM"]);
    const blame = (key: string) => (error: NodeJS.ErrnoException & { setting?: string }) => {
      if (!error.syscall) throw error;
      const problem = `cannot be used (${error.message}). Choose another address or port.`;
      throw new ConfigError(loaded.describe([error.setting ?? key], problem));
    };
    const pagesAt = (config: Config, publicUrl: string, listening: URL) =>
      gatewayPages(config, state, publicUrl, listening);
    const consoleUrl = () => (config.console.enabled && gateway ? gateway.url + CONSOLE_PATH : undefined);
    const hosted = { findConsole: async () => consoleUrl() };
    const guard = createGuard(config, state, hosted);
    const observed = { config, guard, state, command: "serve" as const };
    telemetry = await startTelemetry(observed, hosted.findConsole).catch(blame("metrics"));
    gateway = await serve(config, guard, state, pagesAt).catch(blame("listen"));

    print(`handleguard is listening on ${gateway.listening}`);
    for (const [name, url] of Object.entries(gateway.urls)) print(`  ${name}: ${url}`);
    print(`All of them are at ${gateway.url}/mcp`);
    for (const url of config.otherUrls) print(`Each server is also under ${url}`);
    print(`The store is ${describeStore(config.store)}`);
    if (config.console.enabled) print(`The console is at ${consoleUrl()}`);
    if (telemetry.metricsUrl) print(`Metrics are at ${telemetry.metricsUrl}`);
    const { issuers, dangerouslyAllowAnonymous } = config.auth;
    if (issuers.length === 0 && !dangerouslyAllowAnonymous)
      print("Callers need a token from `handleguard token USER`.");

    const running = { file, state, guard, hosted, gateway, telemetry };
    hangups.handle(() => {
      config = reload({ ...running, config });
    });
    const failure = await Promise.race([stop, hangups.terminalClosed, state.replaced]);
    hangups.handle(() => state.log.warn({}, "SIGHUP was ignored, since the gateway is stopping."));
    await gateway.close();
    if (failure) throw failure;
  } finally {
    await telemetry?.close();
    await state.close();
  }
}

/** SIGHUP asks for a reload, unless it comes from a terminal that has closed. One that comes too early is kept. */
class Hangups {
  readonly terminalClosed: Promise<void>;
  #isWaiting = false;
  #handler = () => {
    this.#isWaiting = true;
  };

  constructor() {
    const terminals = [1, 2].filter(isatty);
    this.terminalClosed = new Promise((resolve) => {
      process.on("SIGHUP", () => (terminals.every(isatty) ? this.#handler() : resolve()));
    });
  }

  handle(handler: () => void): void {
    this.#handler = handler;
    if (this.#isWaiting) handler();
    this.#isWaiting = false;
  }
}
