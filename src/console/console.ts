import { STATUS_CODES } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { messageOf } from "../core/log.js";
import { Refusal } from "../core/refusal.js";
import { Origins } from "../proxy/http/origins.js";
import { HttpError } from "../proxy/http/reading.js";
import { baseAmong, type Pages } from "../proxy/http/router.js";
import { accountRoutes } from "./accounts.js";
import { assetRoutes } from "./assets.js";
import { type AppContext, type ConsoleEnv, pathTo } from "./context.js";
import { html } from "./html.js";
import { SECURITY_HEADERS } from "./http.js";
import { standalonePage } from "./layout.js";
import { signInRoutes } from "./sign-in/routes.js";
import { ConsoleSessions } from "./sign-in/sessions.js";
import { viewRoutes } from "./views/routes.js";

export const CONSOLE_PATH = "/console";

/** Answers the requests under the console's path. `listening` is the URL of the socket itself. */
export function createConsole(app: AppContext, listening: URL): Pages {
  // The pages under `origins` are MCP clients, which have no business here.
  const origins = new Origins(app.url, listening, []);
  const sessions = new ConsoleSessions(app);
  // A proxy in front may or may not strip the public URL's own path.
  const baseOf = (path: string) => baseAmong([app.url.pathname, CONSOLE_PATH], path);
  const withinConsole = (path: string) => path.slice(baseOf(path)?.length).replace(/\/$/, "") || "/";

  const router = new Hono<ConsoleEnv>({
    getPath: ({ url }) => withinConsole(new URL(url).pathname),
  })
    .use(({ env: { incoming, outgoing } }, next) => {
      origins.screen(incoming, outgoing);
      if (incoming.method === "GET" || incoming.method === "POST") return next();
      throw new HttpError(405, "The console takes GET and POST.");
    })
    .get("/", (c) => c.redirect(pathTo(app, "approvals"), 303))
    .route("/", assetRoutes())
    .route("/", signInRoutes(app, sessions))
    .route("/", accountRoutes(app, sessions))
    .route("/", viewRoutes(app, sessions))
    .onError((error, c) => {
      const known = error instanceof HttpError;
      if (!known) app.state.log.error({ cause: messageOf(error.cause ?? error) }, "The console failed.");
      const status = (known ? error.status : error instanceof Refusal ? 503 : 500) as ContentfulStatusCode;
      const text = known ? error.message : "The console could not finish that. Try again; the log says more.";
      const content = html`<p>${text}</p><p><a href="${pathTo(app, "")}">Back to the console</a></p>`;
      return c.html(standalonePage(app, STATUS_CODES[status] ?? "Error", content).source, status);
    });

  // By default the adapter replaces the global Request and Response, which the rest of the gateway uses too.
  const listener = getRequestListener(router.fetch, { overrideGlobalObjects: false });
  return (request, response, path) => {
    if (baseOf(path) === undefined) return false;
    void listener(request, response.setHeaders(SECURITY_HEADERS));
    return true;
  };
}
