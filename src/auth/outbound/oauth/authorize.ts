// The authorization code flow up to the issuer's page: discovery, the client's registration, and PKCE.
import {
  auth,
  computeScopeUnion,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  discoverOAuthServerInfo,
  extractWWWAuthenticateParams,
  type FetchLike,
  isStrictScopeSuperset,
  type OAuthClientMetadata,
  type OAuthClientProvider,
} from "@modelcontextprotocol/client";
import { type Json, objectOf } from "../../../core/json.js";
import { isSecureUrl } from "../../inbound/issuer-client.js";
import { checkDestination, fetchFor } from "./fetch.js";
import type { HostedServer, OAuthSession } from "./session.js";

export interface Wanted {
  scope?: string;
  resourceMetadataUrl?: URL;
}

/** A sign-in that waits for the browser to come back. It is plain data, so another process can finish it. */
export interface Authorization extends Omit<OAuthSession, "tokens" | "renewAt"> {
  redirectUrl: string;
  verifier: string;
}

interface AuthorizationRequest extends Wanted {
  redirectUrl: string;
  state: string;
  /** An earlier registration. It is used only with the issuer that made it. */
  client?: OAuthSession["client"];
  /** Of this client's metadata document, for an issuer that takes those in place of a registration. */
  clientMetadataUrl?: string;
}

export function clientMetadataFor(redirectUrl: string): OAuthClientMetadata {
  return {
    client_name: "handleguard",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
}

/** What a sign-in must ask for to answer this refusal, or undefined if signing in would not help. */
export function wantedAfter(
  { status, challenge }: { status: number; challenge?: string },
  session: OAuthSession | undefined,
  configured?: readonly string[],
): Wanted | undefined {
  const headers = { "www-authenticate": challenge ?? "" };
  const { scope, error, resourceMetadataUrl } = extractWWWAuthenticateParams(new Response(null, { headers }));
  const granted = session?.tokens.scope ?? session?.scope;
  const stepUp = error === "insufficient_scope" && isStrictScopeSuperset(scope, granted);
  if (status !== 401 && !stepUp) return undefined;
  const asked = stepUp ? scope : (configured?.join(" ") ?? scope);
  return { scope: computeScopeUnion(session?.scope, asked), resourceMetadataUrl };
}

/** What the server's challenge says to a request without a token. */
export async function challengeOf({ url, headers }: HostedServer): Promise<Wanted> {
  const refused = await fetchFor(url)(url, {
    method: "POST",
    headers: {
      ...headers,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }),
  });
  await refused.body?.cancel();
  const { scope, resourceMetadataUrl } = extractWWWAuthenticateParams(refused);
  return { scope, resourceMetadataUrl };
}

/** Finds the server's issuer. It registers nothing. */
export async function discoverIssuer(
  { url, issuer }: HostedServer,
  { resourceMetadataUrl }: Wanted,
): Promise<OAuthSession["discovery"]> {
  if (!isSecureUrl(url)) throw new Error("Its token would travel in the clear. Use an https:// URL.");
  let revocation_endpoint: unknown;
  // The SDK drops this field from OpenID metadata. The issuer's is the last document that it asks for.
  const fetchFn: FetchLike = async (...request) => {
    const response = await fetchFor(url)(...request);
    const text = await response.text();
    revocation_endpoint = objectOf(
      (await new Response(text).json().catch(() => ({}))) as Json,
    ).revocation_endpoint;
    return new Response(text || null, response);
  };
  const found = await (issuer
    ? metadataAt(issuer, url, { resourceMetadataUrl, fetchFn })
    : discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn }));
  Object.assign(found.authorizationServerMetadata ?? {}, { revocation_endpoint });
  return found;
}

async function metadataAt(
  issuer: string,
  url: string,
  { resourceMetadataUrl, fetchFn }: Wanted & { fetchFn: FetchLike },
): Promise<OAuthSession["discovery"]> {
  const resourceMetadata = await discoverOAuthProtectedResourceMetadata(
    url,
    { resourceMetadataUrl },
    fetchFn,
  ).catch(() => ({ resource: url }));
  const authorizationServerMetadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn });
  if (!authorizationServerMetadata) throw new Error(`${issuer} publishes no OAuth or OpenID metadata.`);
  return { authorizationServerUrl: issuer, authorizationServerMetadata, resourceMetadata };
}

/** Whether a sign-in could work without a client that was registered by hand. */
export async function offersRegistration(url: string): Promise<boolean> {
  try {
    const found = await discoverIssuer({ url }, await challengeOf({ url }));
    return found.authorizationServerMetadata?.registration_endpoint !== undefined;
  } catch {
    return false;
  }
}

/** The issuer's page for a person to open. It registers a client, unless there is one to use. */
export async function authorize(
  { url: serverUrl, clientId }: HostedServer,
  found: OAuthSession["discovery"],
  request: AuthorizationRequest,
): Promise<{ page: URL; authorization: Authorization }> {
  const { redirectUrl, state, clientMetadataUrl, scope, resourceMetadataUrl } = request;
  let client = clientId ? { client_id: clientId } : request.client;
  let discovery = found;
  let verifier = "";
  let page: URL | undefined;

  const provider: OAuthClientProvider = {
    sdkLogger: {},
    redirectUrl,
    clientMetadataUrl,
    clientMetadata: clientMetadataFor(redirectUrl),
    state: () => state,
    clientInformation: () => client,
    tokens: () => undefined,
    codeVerifier: () => verifier,
    discoveryState: () => discovery,
    saveTokens() {},
    saveClientInformation(value) {
      client = value;
    },
    saveDiscoveryState(value) {
      discovery = value;
    },
    saveCodeVerifier(value) {
      verifier = value;
    },
    redirectToAuthorization(value) {
      page = value;
    },
  };
  await auth(provider, { serverUrl, scope, resourceMetadataUrl, fetchFn: fetchFor(serverUrl) });
  if (!page || !client) throw new Error("The issuer offers no sign-in page.");
  checkDestination(serverUrl, page);
  const asked = page.searchParams.get("scope") ?? undefined;
  return { page, authorization: { discovery, client, scope: asked, redirectUrl, verifier } };
}
