import { authorize, discoverIssuer, type Wanted } from "./authorize.js";
import { listenForRedirect, type RedirectOptions } from "./redirect.js";
import type { HostedServer, OAuthSession } from "./session.js";
import { redeem } from "./tokens.js";

export { wantedAfter } from "./authorize.js";
export { refresh } from "./tokens.js";

/** Has the local user sign in, in the browser that `show` opens. */
export async function signIn(
  server: HostedServer,
  wanted: Wanted,
  show: (url: URL) => void,
  options: RedirectOptions,
): Promise<OAuthSession> {
  const discovery = await discoverIssuer(server, wanted);
  const redirect = await listenForRedirect(server.clientId !== undefined, options);
  try {
    // Each sign-in registers anew: issuers tie a registration to its port and scopes, and forget it.
    const request = { ...wanted, redirectUrl: redirect.url, state: redirect.state };
    const { page, authorization } = await authorize(server, discovery, request);
    const answering = redirect.answer();
    show(page);
    return await redeem(server, authorization, await answering);
  } finally {
    redirect.close();
  }
}
