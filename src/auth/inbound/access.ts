import { inert } from "../../core/inert.js";
import { type Principal, SERVICE_ISSUER, serviceSubject } from "../../core/principal.js";
import { AuthError } from "./auth-error.js";

/** One guarded server, as a protected resource. */
export interface Resource {
  name: string;
  /** Its public address, and the audience of its tokens unless one is configured. */
  url: string;
  /** Absent without an issuer. */
  metadataUrl?: string;
  audience?: readonly string[];
  /** Who may use it: whoever matches one rule. Default: everyone with a valid token. */
  allow?: readonly AllowRule[];
  /** Needed for any call. */
  scopes?: readonly string[];
  /** Set for `/mcp`: the servers behind it. Its `scopes` are then only what clients should ask for. */
  members?: readonly Resource[];
}

/** Matches whoever it names. With only an issuer, it matches all of its users. */
export interface AllowRule {
  issuer?: string;
  users?: readonly string[];
  groups?: readonly string[];
  roles?: readonly string[];
  serviceAccounts?: readonly string[];
}

/** A 403 without a challenge: no new token would help. */
export function requireAllowed(principal: Principal, { name, allow }: Resource): void {
  if (!allow || matchesAny(allow, principal)) return;
  throw new AuthError(403, `You are not allowed to use ${name}. Ask the operator for access.`, {
    reason: `${nameOf(principal)} matches no allow rule`,
  });
}

/** What `requireAllowed` and `requireScopes` would say of a server, as a yes or no. */
export function isAdmitted(principal: Principal, { allow, scopes = [] }: Resource): boolean {
  return (
    (!allow || matchesAny(allow, principal)) && scopes.every((scope) => principal.scopes.includes(scope))
  );
}

/** Throws the 403 that asks a client to step up. It names all that the call needs, so that one round does. */
export function requireScopes(principal: Principal, scopes: readonly string[], resource: Resource): void {
  const missing = scopes.filter((scope) => !principal.scopes.includes(scope)).join(" ");
  if (!missing) return;
  throw new AuthError(403, `This call needs a token with the scope ${missing}.`, {
    reason: `${nameOf(principal)} lacks the scope ${missing}`,
    challenge: challenge(resource, "insufficient_scope", scopes),
  });
}

/** A `WWW-Authenticate` value. It has no `error` when the request had no token (RFC 6750, 3.1). */
export function challenge(resource: Resource, error?: string, scopes: readonly string[] = []): string {
  const scope = [...new Set([...(resource.scopes ?? []), ...scopes])].join(" ");
  const parameters = Object.entries({ error, resource_metadata: resource.metadataUrl, scope });
  const quoted = parameters.flatMap(([key, value]) => (value ? `${key}=${JSON.stringify(value)}` : []));
  // A challenge needs one parameter at least.
  return `Bearer ${quoted.join(", ") || `realm=${JSON.stringify(resource.name)}`}`;
}

export function matchesAny(rules: readonly AllowRule[], principal: Principal): boolean {
  return rules.some((rule) => matches(rule, principal));
}

/** Whether any user of this issuer could match the rule. */
export function canAdmit(rule: AllowRule, issuer: string): boolean {
  return (rule.issuer ?? issuer) === issuer && !!(rule.issuer || rule.users || rule.groups || rule.roles);
}

function matches(
  { issuer, users, groups, roles, serviceAccounts }: AllowRule,
  principal: Principal,
): boolean {
  if (issuer !== undefined && issuer !== principal.issuer) return false;
  if (!users && !groups && !roles && !serviceAccounts) return issuer !== undefined;
  // Neither a service account nor a user passes as the other, whatever they are called.
  const named = principal.issuer === SERVICE_ISSUER ? serviceAccounts?.map(serviceSubject) : users;
  return (
    overlap(named, [principal.subject]) ||
    overlap(groups, principal.groups) ||
    overlap(roles, principal.roles)
  );
}

function overlap(wanted: readonly string[] = [], held: readonly string[] = []): boolean {
  return wanted.some((name) => held.includes(name));
}

function nameOf({ subject, issuer }: Principal): string {
  return `${inert(subject, 200)} of ${issuer}`;
}
