import type { Command } from "commander";
import { ConfigError, DEFAULT_FILE, loadConfig } from "../app/config/load.js";
import { requireServable } from "../app/config/servable.js";
import { createGuard } from "../app/guard.js";
import { serve } from "../app/serve.js";
import { startTelemetry, type Telemetry } from "../app/telemetry/telemetry.js";
import { CONSOLE_PATH } from "../console/console.js";
import { gatewayPages } from "../console/gateway.js";
import { describeStore } from "../store/open.js";
import { print } from "./output.js";
import { openConfiguredState, stopRequested } from "./state.js";

export default function register(program: Command): void {
  program
    .command("serve")
    .description("guard the configured servers for many users, over HTTP")
    .option("-c, --config <file>", "the configuration", DEFAULT_FILE)
    .action(async (options: { config: string }) => {
      const loaded = loadConfig(options.config);
      requireServable(loaded);
      const { config, describe } = loaded;
      const state = await openConfiguredState(config);
      let telemetry: Telemetry | undefined;
      try {
        const stop = stopRequested();
        const blame = (key: string) => (error: NodeJS.ErrnoException & { setting?: string }) => {
          if (!error.syscall) throw error;
          const problem = `cannot be used (${error.message}). Choose another address or port.`;
          throw new ConfigError(describe([error.setting ?? key], problem));
        };
        let consoleUrl: string | undefined;
        const pages = (publicUrl: string, listening: URL) => {
          if (config.console.enabled) consoleUrl = publicUrl + CONSOLE_PATH;
          return gatewayPages(config, state, publicUrl, listening);
        };
        const findConsole = async () => consoleUrl;
        const guard = createGuard(config, state, { findConsole });
        const observed = { config, guard, state, command: "serve" as const };
        telemetry = await startTelemetry(observed, findConsole).catch(blame("metrics"));
        const gateway = await serve(config, guard, state, pages).catch(blame("listen"));
        print(`handleguard is listening on ${gateway.listening}`);
        for (const [name, url] of Object.entries(gateway.urls)) print(`  ${name}: ${url}`);
        print(`The store is ${describeStore(config.store)}`);
        if (consoleUrl) print(`The console is at ${consoleUrl}`);
        if (telemetry.metricsUrl) print(`Metrics are at ${telemetry.metricsUrl}`);
        const { issuers, dangerouslyAllowAnonymous } = config.auth;
        if (issuers.length === 0 && !dangerouslyAllowAnonymous)
          print("Callers need a token from `handleguard token USER`.");
        const failure = await Promise.race([stop, state.replaced]);
        await gateway.close();
        if (failure) throw failure;
      } finally {
        await telemetry?.close();
        await state.close();
      }
    });
}
