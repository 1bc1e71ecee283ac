import { approvalsApi } from "../app/approvals/api.js";
import type { Config } from "../app/config/schema.js";
import type { State } from "../app/state.js";
import type { Pages } from "../proxy/http/router.js";
import { CONSOLE_PATH, createConsole } from "./console.js";

/** What `serve` offers beside MCP: the approvals API, and the console unless it is switched off. */
export function gatewayPages(config: Config, state: State, publicUrl: string, listening: URL): Pages {
  const url = new URL(publicUrl + CONSOLE_PATH);
  const all = [approvalsApi(config, state, publicUrl)];
  if (config.console.enabled) all.push(createConsole({ config, state, url, host: "serve" }, listening));
  return (request, response, path) => all.some((pages) => pages(request, response, path));
}
