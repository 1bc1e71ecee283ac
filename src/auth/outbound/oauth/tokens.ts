// Requests that carry a secret to a hosted server's issuer: redeeming a code, refreshing, and revoking.
import {
  type AddClientAuthentication,
  exchangeAuthorization,
  type FetchLike,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
  selectClientAuthMethod,
  validateAuthorizationResponseIssuer,
} from "@modelcontextprotocol/client";
import { inert } from "../../../core/inert.js";
import { authenticateClient, type ClientSettings } from "../../inbound/issuer-client.js";
import type { Authorization } from "./authorize.js";
import { fetchFor } from "./fetch.js";
import { type HostedServer, type OAuthSession, withTokens } from "./session.js";

type Grant = Pick<OAuthSession, "discovery" | "client">;

/** The issuer answered, but with no token. The SDK's own message may quote the reply, with tokens in it. */
class NoToken extends Error {
  constructor(
    readonly status: number,
    readonly code = "",
  ) {
    super(`The issuer gave no token (HTTP ${status}${code && `, ${inert(code, 60)}`}).`);
  }
}

/** Trades the issuer's answer, whose `state` the caller has checked, for a session. */
export async function redeem(
  server: HostedServer,
  { redirectUrl, verifier, ...grant }: Authorization,
  answer: URLSearchParams,
): Promise<OAuthSession> {
  const { authorizationServerUrl, authorizationServerMetadata: metadata } = grant.discovery;
  const iss = answer.get("iss") ?? undefined;
  // An error, too, is shown only if it is the expected issuer's (RFC 9207).
  validateAuthorizationResponseIssuer({
    iss,
    expectedIssuer: metadata?.issuer,
    issParameterSupported: metadata?.authorization_response_iss_parameter_supported === true,
  });
  const authorizationCode = answer.get("code");
  if (!authorizationCode)
    throw new Error(`The issuer answered ${inert(answer.get("error") ?? "with no code", 60)}.`);
  const code = { authorizationCode, iss, codeVerifier: verifier, redirectUri: redirectUrl };
  const tokens = await requestTokens(server, grant, (options) =>
    exchangeAuthorization(authorizationServerUrl, { ...options, ...code }),
  );
  return withTokens(grant, tokens);
}

/** The session with new tokens, or undefined if the issuer has ended it. Rejects if that is not known. */
export async function refresh<S extends OAuthSession>(
  server: HostedServer,
  session: S,
): Promise<S | undefined> {
  const { refresh_token: refreshToken, scope } = session.tokens;
  if (!refreshToken) return undefined;
  try {
    const renewed = await requestTokens(server, session, (options) =>
      refreshAuthorization(session.discovery.authorizationServerUrl, { ...options, refreshToken }),
    );
    return withTokens(session, { scope, ...renewed });
  } catch (error) {
    if (!(error instanceof NoToken)) throw error;
    // A mistyped secret must not cost every user their sign-in.
    if (error.code === "invalid_client" && server.clientSecret) throw error;
    // Nor must a firewall's page in front of the issuer, which the SDK calls a server error.
    if (error.code === "temporarily_unavailable" || (error.status === 403 && error.code === "server_error"))
      throw error;
    // GitHub says it with HTTP 200.
    if ([400, 401, 403].includes(error.status) || error.code === "bad_refresh_token") return undefined;
    throw error;
  }
}

/** False if the issuer offers no revocation (RFC 7009). Rejects if it did not work. */
export async function revoke(server: HostedServer, session: OAuthSession): Promise<boolean> {
  const metadata = session.discovery.authorizationServerMetadata;
  const endpoint = metadata && "revocation_endpoint" in metadata ? metadata.revocation_endpoint : undefined;
  if (typeof endpoint !== "string") return false;
  // Revoking a refresh token ends its access tokens too, where the issuer can end those at all.
  const hint = session.tokens.refresh_token ? "refresh_token" : "access_token";
  const body = new URLSearchParams({ token: session.tokens[hint] ?? "", token_type_hint: hint });
  const authorization = authenticateClient(clientOf(server, session), body);
  const headers: Record<string, string> = authorization ? { authorization } : {};
  const response = await fetchFor(server.url)(endpoint, { method: "POST", headers, body });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`The issuer answered HTTP ${response.status}.`);
  return true;
}

function optionsFor(server: HostedServer, grant: Grant, fetchFn: FetchLike) {
  // The SDK's own does not escape a secret for HTTP Basic authentication.
  const addClientAuthentication: AddClientAuthentication = (headers, form) => {
    const authorization = authenticateClient(clientOf(server, grant), form);
    if (authorization) headers.set("authorization", authorization);
  };
  const { authorizationServerMetadata: metadata, resourceMetadata } = grant.discovery;
  const resource = resourceMetadata?.resource;
  return { metadata, resource, clientInformation: grant.client, addClientAuthentication, fetchFn };
}

async function requestTokens(
  server: HostedServer,
  grant: Grant,
  send: (options: ReturnType<typeof optionsFor>) => Promise<OAuthTokens>,
): Promise<OAuthTokens> {
  let status = 0;
  const fetchFn: FetchLike = async (...request) => {
    const response = await fetchFor(server.url)(...request);
    status = response.status;
    return response;
  };
  return send(optionsFor(server, grant, fetchFn)).catch((error) => {
    throw status ? new NoToken(status, error instanceof OAuthError ? error.code : undefined) : error;
  });
}

function clientOf(server: HostedServer, { client, discovery }: Grant): ClientSettings {
  const clientSecret = server.clientSecret ?? client.client_secret;
  const offered = discovery.authorizationServerMetadata?.token_endpoint_auth_methods_supported ?? [];
  const method = selectClientAuthMethod({ ...client, client_secret: clientSecret }, offered);
  return {
    clientId: client.client_id,
    clientSecret: method === "none" ? server.clientSecret : clientSecret,
    authMethod: server.authMethod ?? (method === "client_secret_basic" ? "basic" : "post"),
  };
}
