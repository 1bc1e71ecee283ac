import { isObject } from "../../core/json.js";
import type { Names, Principal } from "../../core/principal.js";
import { invalidToken } from "./auth-error.js";

export type Claims = Readonly<Record<string, unknown>>;

/** Where an issuer puts things. A name with dots, such as `realm_access.roles`, may reach into an object. */
export interface ClaimSettings {
  issuer: string;
  /** The claims that together say who the user is. Default `sub`, and for Entra `tid` and `oid`. */
  subjectClaim?: readonly string[];
  /** Default `groups`. */
  groupsClaim?: readonly string[];
  /** Default `roles` and `realm_access.roles`. */
  rolesClaim?: readonly string[];
}

/** Entra's v2.0 issuers in every cloud, and its v1.0 issuer. */
const ENTRA = /\/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\/v2\.0$|^https:\/\/sts\.windows\.net\//i;

export function principalOf(claims: Claims, settings: ClaimSettings): Principal {
  const { issuer, groupsClaim = ["groups"], rolesClaim = ["roles", "realm_access.roles"] } = settings;
  // Entra's `sub` differs for each application, which would split one person's exposure.
  const { subjectClaim = ENTRA.test(issuer) ? ["tid", "oid"] : ["sub"] } = settings;
  const parts = subjectClaim.map((name) => {
    const value = claimAt(claims, name);
    if ((typeof value === "string" && value !== "") || Number.isSafeInteger(value)) return String(value);
    throw invalidToken(`token has no ${name} claim to name its user`, "The access token names no user.");
  });
  return {
    issuer,
    subject: parts.length === 1 ? parts.join() : parts.map(escapeSeparator).join(":"),
    scopes: stringsAt(claims, ["scope", "scp"]).flatMap((scopes) => scopes.split(" ").filter(Boolean)),
    groups: stringsAt(claims, groupsClaim),
    roles: stringsAt(claims, rolesClaim),
    ...namesIn(claims),
  };
}

const MAX_NAME = 120;

/** OpenID Connect's standard claims, and what Entra and Cognito say in their place. */
function namesIn(claims: Claims): Names {
  const first = (...names: string[]) =>
    stringsAt(claims, names)
      .find((text) => text.trim())
      ?.slice(0, MAX_NAME);
  const name = first("name", "preferred_username", "upn", "username");
  const email = String(claims.email_verified) === "false" ? undefined : first("email");
  return { ...(name && { name }), ...(email && { email }) };
}

/** Okta's lasting id for the user, whose `sub` is a login. Its domain may be any, so its claims tell it apart. */
export function lastingIdOf({ ver, cid, uid }: Claims, { subjectClaim }: ClaimSettings): string | undefined {
  const isOkta = ver === 1 && typeof cid === "string";
  return isOkta && !subjectClaim && typeof uid === "string" ? uid : undefined;
}

/** Google's tokens name it with or without the scheme. */
export function isFromIssuer(claimed: unknown, issuer: string): boolean {
  return (
    claimed === issuer || (claimed === "accounts.google.com" && issuer === "https://accounts.google.com")
  );
}

/** Why these claims are not those of a bearer access token, if they are not. `type` is the JWT's `typ`. */
export function wrongKind(claims: Claims, issuer: string, type = "jwt"): string | undefined {
  // The gateway checks no proof of possession, so it must not let a copy of such a token pass.
  if (claims.cnf !== undefined) return "token is bound to a key (DPoP or mTLS), which is not supported";

  // Keycloak says `typ`, Cognito `token_use`, and introspection `token_type`.
  const declared = [claims.typ, claims.token_use, claims.token_type].filter((use) => typeof use === "string");
  if (declared.some((use) => /^(id|refresh|offline|logout|dpop)(_token)?$/i.test(use))) return NOT_ACCESS;
  if (/^(application\/)?at\+jwt$/i.test(type)) return undefined;
  if (/\+jwt$/i.test(type) || claims.events !== undefined) return NOT_ACCESS;
  if (declared.length > 0 || claims.scope !== undefined || claims.scp !== undefined) return undefined;

  if ((claims.nonce ?? claims.at_hash ?? claims.c_hash) !== undefined) return NOT_ACCESS;
  return ENTRA.test(issuer) && (claims.azp ?? claims.appid) === undefined ? NOT_ACCESS : undefined;
}

const NOT_ACCESS = "token is an ID token or another kind, not an access token";

export function stringsAt(claims: Claims, names: readonly string[]): string[] {
  return names.flatMap((name) => claimAt(claims, name)).filter((value) => typeof value === "string");
}

/** A whole name wins over a path, since names such as `https://example.com/roles` hold dots too. */
function claimAt(claims: unknown, name: string): unknown {
  if (!isObject(claims)) return undefined;
  if (Object.hasOwn(claims, name)) return claims[name];
  const dot = name.indexOf(".");
  return dot === -1 ? undefined : claimAt(claims[name.slice(0, dot)], name.slice(dot + 1));
}

function escapeSeparator(part: string): string {
  return part.replace(/[%:]/g, encodeURIComponent);
}
