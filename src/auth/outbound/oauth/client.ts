import { SECOND } from "../../../core/duration.js";
import { inert } from "../../../core/inert.js";
import { type Log, messageOf } from "../../../core/log.js";
import { type Credentials, fixedCredentials, type Requester } from "../credentials.js";
import { openBrowser, type RedirectOptions } from "./redirect.js";
import { type HostedServer, isDueForRefresh, type OAuthSession, StoredSession } from "./session.js";
import type { Save } from "./shared-record.js";

/** A server that refuses every token must not open a tab for every call. */
const SIGN_IN_PAUSE_MS = 30 * SECOND;

/** The SDK's client is slow to load, and most runs find a good token in the store. */
const flows = () => import("./sign-in.js");

/** Signs the local user in to a hosted server, once that server asks for it. */
export function oauthCredentials(
  server: HostedServer,
  { vault, findConsole, log, open = openBrowser }: RedirectOptions & { log: Log; open?: (url: URL) => void },
): Credentials {
  const { url, clientId, headers } = server;
  const fixed = fixedCredentials(headers);
  if (new Headers(headers).has("authorization")) return fixed;

  const stored = new StoredSession(vault, url, clientId);
  const { host } = new URL(url);
  /** Which token each call carried: its refusal says nothing about a newer one. */
  const sent = new WeakMap<Requester, string | undefined>();
  let lastSent: string | undefined;
  let lastSignIn: { scope?: string; at: number } | undefined;

  /** Forgets a session that the issuer has ended. */
  async function refresh(session: OAuthSession, save: Save<OAuthSession>) {
    const renewed = await (await flows()).refresh(server, session);
    await save(renewed);
    return renewed;
  }

  async function recover(
    session: OAuthSession | undefined,
    save: Save<OAuthSession>,
    response: { status: number; challenge?: string },
  ) {
    const { wantedAfter, signIn } = await flows();
    const wanted = wantedAfter(response, session, server.scopes);
    if (!wanted) return false;
    if (response.status === 401 && session && (await refresh(session, save))) return true;
    if (lastSignIn && lastSignIn.scope === wanted.scope && Date.now() - lastSignIn.at < SIGN_IN_PAUSE_MS) {
      return false;
    }
    try {
      const show = (page: URL) => {
        log.warn(
          { url: page.href },
          `Sign in to ${host} in your browser. If none opens, visit this address.`,
        );
        open(page);
      };
      await save(await signIn(server, wanted, show, { vault, findConsole }));
      return true;
    } finally {
      lastSignIn = { scope: wanted.scope, at: Date.now() };
    }
  }

  const report = (what: string, error: unknown) => log.error({}, `${what}: ${inert(messageOf(error), 500)}`);

  return {
    perUser: false,

    async headers(caller) {
      let session = await stored.read();
      if (isDueForRefresh(session)) {
        try {
          session = await stored.exclusively(async (latest, save) =>
            latest && isDueForRefresh(latest) ? refresh(latest, save) : latest,
          );
        } catch (error) {
          report(`Cannot refresh the token for ${host}`, error);
        }
      }
      lastSent = session?.tokens.access_token;
      sent.set(caller, lastSent);
      return { ...(await fixed.headers(caller)), ...(lastSent && { authorization: `Bearer ${lastSent}` }) };
    },

    async refused(caller, response) {
      const refusedToken = sent.has(caller) ? sent.get(caller) : lastSent;
      try {
        return await stored.exclusively(async (session, save) => {
          const replaced = session && session.tokens.access_token !== refusedToken;
          return replaced || recover(session, save, response);
        });
      } catch (error) {
        report(`Cannot sign in to ${host}`, error);
        return false;
      }
    },
  };
}
