import { httpFetch } from "../../core/http/client.js";
import type { Log } from "../../core/log.js";
import { ANONYMOUS, type Principal } from "../../core/principal.js";
import type { Vault } from "../../store/vault.js";
import { canAdmit, challenge, isAdmitted, type Resource, requireAllowed, requireScopes } from "./access.js";
import { AuthError, invalidToken } from "./auth-error.js";
import type { Runtime } from "./issuer-client.js";
import { createIssuerVerifier, type IssuerSettings } from "./issuer-verifier.js";
import { LastingSubjects } from "./lasting-subjects.js";
import { tokenKindOf, verifyOwnToken, verifyPersonalToken } from "./personal-tokens.js";

export { AuthError, type Resource, requireScopes };

export interface AuthSettings {
  /** With none, people bring personal tokens. Service accounts work either way. */
  issuers: readonly IssuerSettings[];
  /** For a broad scope, the narrower ones that come with it. */
  scopeImplies?: Readonly<Record<string, readonly string[]>>;
  dangerouslyAllowAnonymous?: boolean;
}

export interface MemberAccess {
  principal: Principal;
  mayUse(member: Resource): boolean;
}

/** `isFor` tells which members of the resource the token was issued for. */
type Identified = { principal: Principal; isFor?(member: Resource): boolean };

export interface Authenticator {
  /** Who sent this `Authorization` header, if they may use the resource. Otherwise throws `AuthError`. */
  authenticate(authorization: string | undefined, resource: Resource): Promise<Principal>;
  /** The same for a resource with members, and which of them the caller may use with this token. */
  admit(authorization: string | undefined, resource: Resource): Promise<MemberAccess>;
  /** The resource's protected-resource metadata (RFC 9728). MCP wants an issuer in it, so with none there is none. */
  metadata(resource: Resource): object | undefined;
}

export function createAuthenticator(
  { issuers, scopeImplies, dangerouslyAllowAnonymous }: AuthSettings,
  { vault, ...runtime }: Runtime & { vault: Vault; log: Log },
): Authenticator {
  const verifier =
    issuers.length > 0 ? createIssuerVerifier(issuers, { fetch: httpFetch, ...runtime }) : undefined;
  const subjects = new LastingSubjects(vault);
  const implied = new Map(Object.entries(scopeImplies ?? {}));
  if (dangerouslyAllowAnonymous) {
    runtime.log.warn(
      {},
      "Authentication is off: all callers are one user, and can use each other's handles.",
    );
  }

  async function identify(authorization: string | undefined, resource: Resource): Promise<Identified> {
    if (dangerouslyAllowAnonymous) return { principal: ANONYMOUS };
    const token = bearerToken(authorization);
    if (token === undefined) {
      const how = verifier ? "Sign in, and send the access token" : "Send a token from `handleguard token`";
      throw new AuthError(401, `${how} as "Authorization: Bearer <token>".`, {
        reason: "no bearer token",
        challenge: challenge(resource),
      });
    }
    try {
      const kind = tokenKindOf(token);
      if (verifier && kind === "personal") {
        const advice =
          "Personal tokens do not work here. Sign in, or ask the operator for a service account.";
        throw invalidToken("personal token, and an issuer is configured", advice);
      }
      // An issuer that introspects is never shown one of handleguard's own tokens.
      if (verifier && !kind) {
        const { principal, lastingId, isFor } = await verifier.verify(token, resource);
        return {
          principal: lastingId === undefined ? principal : await subjects.of(principal, lastingId),
          isFor,
        };
      }
      if (!resource.members) return { principal: await verifyPersonalToken(vault, token, resource.name) };
      const { principal, entry } = await verifyOwnToken(vault, token);
      return { principal, isFor: ({ name }) => entry.servers?.includes(name) ?? true };
    } catch (error) {
      if (!(error instanceof AuthError) || error.status !== 401) throw error;
      const { message, reason } = error;
      throw new AuthError(401, message, { reason, challenge: challenge(resource, "invalid_token") });
    }
  }

  function withImpliedScopes(principal: Principal): Principal {
    if (implied.size === 0) return principal;
    const scopes = new Set(principal.scopes);
    // A set's iterator also visits what is added on the way.
    for (const scope of scopes) for (const narrower of implied.get(scope) ?? []) scopes.add(narrower);
    return { ...principal, scopes: [...scopes] };
  }

  return {
    async authenticate(authorization, resource) {
      const principal = withImpliedScopes((await identify(authorization, resource)).principal);
      requireAllowed(principal, resource);
      if (resource.scopes) requireScopes(principal, resource.scopes, resource);
      return principal;
    },

    async admit(authorization, resource) {
      const identified = await identify(authorization, resource);
      const principal = withImpliedScopes(identified.principal);
      return {
        principal,
        mayUse: (member) => identified.isFor?.(member) !== false && isAdmitted(principal, member),
      };
    },

    metadata({ url, name, scopes, allow }) {
      // Clients take the first issuer, so one whose users cannot get in is left out.
      const admitted = issuers
        .map(({ issuer }) => issuer)
        .filter((issuer) => !allow || allow.some((rule) => canAdmit(rule, issuer)));
      if (admitted.length === 0) return undefined;
      return {
        resource: url,
        resource_name: name,
        authorization_servers: admitted,
        ...(scopes && { scopes_supported: scopes }),
        bearer_methods_supported: ["header"],
      };
    },
  };
}

/** The token in an `Authorization` header, if its scheme is Bearer. */
export function bearerToken(authorization: string | undefined): string | undefined {
  if (authorization?.slice(0, 7).toLowerCase() !== "bearer ") return undefined;
  return authorization.slice(7).trim() || undefined;
}
