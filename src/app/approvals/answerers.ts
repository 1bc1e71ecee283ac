// Who may answer a held call under `serve`, in the console or through a bot. Whoever holds the store's keys always may.
import { matchesAny } from "../../auth/inbound/access.js";
import type { AuthSettings } from "../../auth/inbound/authenticator.js";
import { PERSONAL_ISSUER } from "../../auth/inbound/personal-tokens.js";
import type { Secrets } from "../../core/keys/secrets.js";
import { ANONYMOUS, type Principal, SERVICE_ISSUER } from "../../core/principal.js";
import type { RequestSummary } from "../../guard/approvals/answers.js";
import { ownerOf } from "../../handles/binding.js";
import type { Config } from "../config/schema.js";

/** A call's named approvers if it has any, and otherwise its own user and the operators. */
export function mayAnswer(
  secrets: Secrets,
  config: Config,
  person: Principal,
  { owner, question: { user, caller, approvers, approverIssuer } }: RequestSummary,
): boolean {
  if (!approvers) return ownerOf(secrets, person) === owner || matchesAny(config.console.operators, person);
  if (!approvers.includes(person.subject) || !isApprover(config, person)) return false;
  // A name means one person only within one issuer.
  if (approverIssuer) return person.issuer === approverIssuer;
  if (caller?.issuer === SERVICE_ISSUER)
    return issuersOfPeople(config.auth).every((only) => only === person.issuer);
  return ownerOf(secrets, { ...person, subject: user }) === owner;
}

/** By today's configuration, so that someone who is taken off it cannot answer what was held before. */
export function isApprover({ approvals }: Config, { subject }: Principal): boolean {
  return !!approvals.unattended?.some(({ approvers }) => approvers?.includes(subject));
}

export function issuersOfPeople({ issuers, dangerouslyAllowAnonymous }: AuthSettings): string[] {
  if (dangerouslyAllowAnonymous) return [ANONYMOUS.issuer];
  return issuers.length > 0 ? issuers.map(({ issuer }) => issuer) : [PERSONAL_ISSUER];
}
