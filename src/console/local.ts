import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import type { Config } from "../app/config/schema.js";
import { announceConsole } from "../app/console-address.js";
import type { State } from "../app/state.js";
import { REDIRECT_PATH, waitingAt } from "../auth/outbound/oauth/redirect.js";
import { pathOf } from "../proxy/http/router.js";
import { CONSOLE_PATH, createConsole } from "./console.js";

/** The console by itself, on loopback. While it runs, `wrap` sends people to it. */
export async function serveConsole(config: Config, state: State, port: number) {
  const http = createServer();
  await once(http.listen(port, "127.0.0.1"), "listening");
  const url = new URL(`http://127.0.0.1:${(http.address() as AddressInfo).port}${CONSOLE_PATH}`);
  const pages = createConsole({ config, state, url, host: "console" }, url);
  http.on("request", (request, response) => {
    if (!pages(request, response, pathOf(request)))
      void onwardFrom(request, state).then((location) => response.writeHead(303, { location }).end());
  });
  const withdraw = await announceConsole(state.vault, url.href);
  return {
    url: url.href,
    async close() {
      http.close().closeAllConnections();
      await withdraw();
    },
  };
}

/** The console's default port is also that of the redirect URI for `wrap --client-id`, so it sends those answers on. */
async function onwardFrom(request: IncomingMessage, { vault }: State): Promise<string> {
  if (pathOf(request) !== REDIRECT_PATH) return CONSOLE_PATH;
  const answer = new URLSearchParams(request.url?.replace(/^[^?]*/, ""));
  const waiting = await waitingAt(vault, answer).catch(() => undefined);
  return waiting ? `${waiting}?${answer}` : CONSOLE_PATH;
}
