import { approvalsApi } from "../app/approvals/api.js";
import type { Config } from "../app/config/schema.js";
import type { State } from "../app/state.js";
import { withoutFinalSlash } from "../core/host.js";
import { baseAmong, type Pages } from "../proxy/http/router.js";
import { CONSOLE_PATH, createConsole } from "./console.js";

/** What `serve` offers beside MCP: the approvals API, and the console unless it is switched off. */
export function gatewayPages(config: Config, state: State, publicUrl: string, listening: URL): Pages {
  const url = new URL(publicUrl + CONSOLE_PATH);
  const all = [approvalsApi(config, state, publicUrl)];
  if (config.console.enabled) {
    const main = config.url ?? publicUrl;
    all.push(
      new URL(main).host !== url.host
        ? redirectTo(main, url)
        : createConsole({ config, state, url, host: "serve" }, listening),
    );
  }
  return (request, response, path) => all.some((pages) => pages(request, response, path));
}

/** Cookies and the issuer's redirect belong to one name, so the others lead to the console's first page there. */
function redirectTo(main: string, { pathname }: URL): Pages {
  const location = withoutFinalSlash(main) + CONSOLE_PATH;
  return (_request, response, path) => {
    if (baseAmong([pathname, CONSOLE_PATH], path) === undefined) return false;
    response.writeHead(303, { location }).end();
    return true;
  };
}
