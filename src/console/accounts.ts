// The addresses that a hosted server's issuer uses: where it sends the browser back, and the client's metadata.
import { Hono } from "hono";
import { Accounts } from "../auth/outbound/accounts/accounts.js";
import { type Connector, finishConnecting, metadataDocumentOf } from "../auth/outbound/accounts/connect.js";
import { inert } from "../core/inert.js";
import { messageOf } from "../core/log.js";
import { HttpError } from "../proxy/http/reading.js";
import { type AppContext, type ConsoleEnv, pathTo, type Viewer } from "./context.js";
import type { ConsoleSessions } from "./sign-in/sessions.js";

/** Undefined unless the server of this name takes users' own accounts. */
export function accountsAt({ config, state, url, host }: AppContext, name: string): Accounts | undefined {
  const server = host === "serve" && Object.hasOwn(config.servers, name) ? config.servers[name] : undefined;
  if (!server?.url || server.credentials?.type !== "oauth") return undefined;
  return new Accounts({ ...server, name, url: server.url, credentials: server.credentials }, state, url.href);
}

/** The CSRF token derives from the session's cookie, so no other browser or user has it. */
export function connectorOf({ principal, csrfToken }: Viewer): Connector {
  return { principal, browser: csrfToken };
}

export function logFailure({ state }: AppContext, { name }: Accounts, error: unknown): void {
  state.log.warn({ server: name, cause: inert(messageOf(error), 400) }, "An account could not be connected.");
}

export function accountRoutes(app: AppContext, sessions: ConsoleSessions) {
  return new Hono<ConsoleEnv>()
    .get("/accounts/:server/client.json", (c) => {
      const accounts = accountsAt(app, c.req.param("server"));
      const document = accounts && metadataDocumentOf(accounts);
      if (!document) throw new HttpError(404, "That server has no client metadata document.");
      return c.json(document);
    })
    .get("/accounts/:server/callback", async (c) => {
      const accounts = accountsAt(app, c.req.param("server"));
      if (!accounts) throw new HttpError(404, "That server takes no accounts.");
      const answer = new URL(c.req.url).searchParams;
      const viewer = await sessions.viewerOf(c);
      const isConnected = await finishConnecting(accounts, viewer && connectorOf(viewer), answer).catch(
        (error) => {
          logFailure(app, accounts, error);
          const why =
            answer.get("error") === "access_denied"
              ? "Access was denied."
              : "The sign-in did not work. Try again, or ask the operator: the log says why.";
          throw new HttpError(403, `Nothing was connected. ${why}`);
        },
      );
      if (isConnected) return c.redirect(pathTo(app, "accounts", { server: accounts.name }), 303);
      throw new HttpError(
        403,
        "Nothing was connected. That sign-in did not start in this browser, took too long, or is finished already.",
      );
    });
}
