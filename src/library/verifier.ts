import {
  type AuthInfo,
  OAuthError,
  OAuthErrorCode,
  type OAuthTokenVerifier,
} from "@modelcontextprotocol/server";
import { createRemoteJWKSet } from "jose/jwks/remote";
import { jwtVerify } from "jose/jwt/verify";
import { z } from "zod";
import { AuthError, invalidToken, issuerUnavailable } from "../auth/inbound/auth-error.js";
import { isSecureUrl } from "../auth/inbound/issuer-client.js";
import { createIssuerVerifier, type VerifiedToken } from "../auth/inbound/issuer-verifier.js";
import { LastingSubjects } from "../auth/inbound/lasting-subjects.js";
import { verifyPersonalToken } from "../auth/inbound/personal-tokens.js";
import { MINUTE, SECOND } from "../core/duration.js";
import { withoutFinalSlash } from "../core/host.js";
import { consoleLog, type Log, messageOf } from "../core/log.js";
import type { Handles } from "./api.js";
import { handleServerOf } from "./handles.js";

export interface TokenVerifierOptions {
  /** Exactly as in its tokens. Its keys are discovered. */
  issuer: string;
  /** What a token must have been issued for: usually the server's own URL. */
  audience: string;
  /**
   * For Okta, whose `sub` is a login that can be changed or given to someone else. With a store to remember it in,
   * a user keeps the login with which they first came, as under `serve`. Default: `sub`, as it is.
   */
  handles?: Handles;
  /** Gets advice on tokens that were refused. Default: stderr. */
  log?: Log;
}

/** For the SDK's `requireBearerAuth`: verifies an issuer's JWTs, and says whose they are. */
export function tokenVerifier({
  issuer,
  audience,
  handles,
  log = consoleLog,
}: TokenVerifierOptions): OAuthTokenVerifier {
  if (!issuer || !audience) throw new TypeError("tokenVerifier() needs an `issuer` and an `audience`.");
  const verifier = createIssuerVerifier([{ issuer }], { log });
  const server = handles && handleServerOf(handles);
  let subjects: LastingSubjects | undefined;
  return forSdk(async (token) => {
    const verified = await verifier.verify(token, { url: audience });
    if (!server || verified.lastingId === undefined) return verified;
    subjects ??= new LastingSubjects(await server.vault());
    return { ...verified, principal: await subjects.of(verified.principal, verified.lastingId) };
  });
}

const assertionClaims = z.object({
  idp: z.string(),
  user: z.string(),
  scope: z.string(),
  groups: z.array(z.string()),
  roles: z.array(z.string()).optional(),
  exp: z.number(),
});
/** jose's codes for a bad token. Any other error means that the keys could not be had. */
const BAD_TOKEN = /^ERR_(JWT_|JWS_|JOSE_(ALG|NOT_SUPPORTED)|JWKS_NO_MATCHING_KEY)/;

/**
 * Behind `serve` with `credentials: { type: assertion }`: verifies the gateway's assertions, and gives the user whom
 * the gateway verified. `gateway` is its `url`, and `audience` is this server's `url` in its configuration.
 */
export function assertionVerifier({
  gateway,
  audience,
}: {
  gateway: string;
  audience: string;
}): OAuthTokenVerifier {
  if (!gateway || !audience) throw new TypeError("assertionVerifier() needs a `gateway` and an `audience`.");
  if (!isSecureUrl(gateway))
    throw new TypeError(`The gateway ${gateway} must use https, unless it is on loopback.`);
  const issuer = withoutFinalSlash(gateway);
  const keys = createRemoteJWKSet(new URL(`${issuer}/.well-known/jwks.json`));
  return forSdk(async (token) => {
    const { payload } = await jwtVerify(token, keys, { issuer, audience, algorithms: ["ES256"] }).catch(
      (error) => {
        throw (BAD_TOKEN.test(error.code) ? invalidToken : issuerUnavailable)(messageOf(error));
      },
    );
    const { data } = assertionClaims.safeParse(payload);
    if (!data) throw invalidToken("token is no assertion");
    const { idp, user, scope, groups, roles, exp } = data;
    const principal = { issuer: idp, subject: user, scopes: scope.split(" ").filter(Boolean), groups, roles };
    return { principal, expiresAt: exp * SECOND };
  });
}

/** Where there is no issuer: verifies tokens from `handleguard token USER` against the server's store. */
export function personalTokenVerifier(handles: Handles): OAuthTokenVerifier {
  const server = handleServerOf(handles);
  return forSdk(async (token) => ({
    principal: await verifyPersonalToken(await server.vault(), token, server.name),
  }));
}

function forSdk(verify: (token: string) => Promise<VerifiedToken>): OAuthTokenVerifier {
  return {
    async verifyAccessToken(token): Promise<AuthInfo> {
      const verified = await verify(token).catch((error) => {
        if (!(error instanceof AuthError)) throw error;
        const code = error.status === 401 ? OAuthErrorCode.InvalidToken : OAuthErrorCode.ServerError;
        throw new OAuthError(code, error.message);
      });
      // The SDK insists on an expiry. A token that shows none is checked anew on every request.
      const { principal, clientId = "", expiresAt = Date.now() + MINUTE } = verified;
      const { issuer, subject, scopes, groups, roles } = principal;
      const extra = { iss: issuer, sub: subject, groups, roles };
      return { token, clientId, scopes: [...scopes], expiresAt: expiresAt / SECOND, extra };
    },
  };
}
