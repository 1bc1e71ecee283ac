import { type Context, Hono } from "hono";
import { AuthError } from "../../auth/inbound/auth-error.js";
import { LastingSubjects } from "../../auth/inbound/lasting-subjects.js";
import { MINUTE } from "../../core/duration.js";
import { inert } from "../../core/inert.js";
import { messageOf } from "../../core/log.js";
import { type AppContext, type ConsoleEnv, pathTo } from "../context.js";
import { Cookie, readForm } from "../http.js";
import { spendCode } from "./codes.js";
import { type AuthorizationChecks, OidcClient } from "./oidc.js";
import { redirectingPage, signInPage } from "./pages.js";
import type { ConsoleSessions, Person } from "./sessions.js";

const SIGN_IN_MS = 10 * MINUTE;
const PURPOSE = "console/sign-in";

type PendingSignIn = AuthorizationChecks & { next: string; until: number };

/** Signing in with a one-time code, or through the issuer. Each starts with a posted form, so that no link signs anyone in. */
export function signInRoutes(app: AppContext, sessions: ConsoleSessions) {
  const { vault, audit, log } = app.state;
  const { signIn } = app.config.console;
  const settings = app.config.auth.issuers.find(({ issuer }) => (signIn?.issuer ?? issuer) === issuer);
  const oidc =
    app.host === "serve" && signIn && settings
      ? new OidcClient(settings, signIn, `${app.url}/callback`, new LastingSubjects(vault))
      : undefined;
  const pendingCookie = new Cookie("sign-in", app.url);
  // The store's clock, since a sign-in may end on another replica.
  const now = async () => (await vault.transact({})).now;

  const showForm = (
    c: Context,
    status: 200 | 403 | 502,
    next: string,
    problem?: string,
    triedCode?: boolean,
  ) => c.html(signInPage(app, { issuer: oidc?.settings.issuer, next, problem, triedCode }).source, status);

  function showFailure(c: Context, status: 403 | 502, next: string, error: Error) {
    const cause = inert(error instanceof AuthError ? error.reason : messageOf(error), 300);
    log.warn({ cause }, "A sign-in to the console failed.");
    return showForm(
      c,
      status,
      next,
      "Signing in did not work. Try again, or ask the operator: the log says why.",
    );
  }

  async function startSession(c: Context, person: Person, next: string) {
    await sessions.start(c, person);
    return c.redirect(pathTo(app, next), 303);
  }

  /** A page, since a redirect would need the content security policy to let forms go to every host that the issuer uses. */
  async function sendToIssuer(
    c: Context,
    { url, checks }: { url: URL; checks: AuthorizationChecks },
    next: string,
  ) {
    const pending: PendingSignIn = { ...checks, next, until: (await now()) + SIGN_IN_MS };
    pendingCookie.set(c, vault.seal(PURPOSE, pending), SIGN_IN_MS);
    return c.html(redirectingPage(app, url).source, 200, { refresh: `0; url=${url}` });
  }

  return new Hono<ConsoleEnv>()
    .get("/sign-in", (c) => showForm(c, 200, nextPageOf(c)))
    .post("/sign-in", async (c) => {
      const next = nextPageOf(c);
      const code = (await readForm(c)).get("code");
      if (code === null && oidc) {
        return oidc.begin().then(
          (request) => sendToIssuer(c, request, next),
          (error) => showFailure(c, 502, next, error),
        );
      }
      const principal = await spendCode(vault, app.host, code ?? "");
      if (principal) return startSession(c, { principal, name: principal.subject }, next);
      audit.record({ event: "auth.refused", reason: "wrong code for the console" });
      return showForm(
        c,
        403,
        next,
        "That code is wrong, used or expired. Get a new one, and try again.",
        true,
      );
    })
    .get("/callback", async (c) => {
      const sealed = pendingCookie.take(c);
      const pending = sealed && vault.tryUnseal<PendingSignIn>(PURPOSE, sealed);
      if (!oidc || !pending || pending.until < (await now()))
        return showForm(c, 403, "", "That sign-in took too long, or did not start here. Try again.");
      return oidc.finish(new URL(c.req.url).searchParams, pending).then(
        (person) => startSession(c, person, pending.next),
        (error) => showFailure(c, 403, pending.next, error),
      );
    });
}

/** Only the name of a page and its query, so that it cannot lead out of the console. */
function nextPageOf(c: Context): string {
  return /^[a-z]+(?:\?[\w%&=+.*-]{0,500})?$/.exec(c.req.query("next") ?? "")?.[0] ?? "";
}
