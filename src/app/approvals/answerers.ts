// Who may answer a held call under `serve`, in the console or through a bot. Whoever holds the store's keys always may.
import { matchesAny } from "../../auth/inbound/access.js";
import type { AuthSettings } from "../../auth/inbound/authenticator.js";
import { PERSONAL_ISSUER } from "../../auth/inbound/personal-tokens.js";
import type { Secrets } from "../../core/keys/secrets.js";
import { ANONYMOUS, type Principal, SERVICE_ISSUER } from "../../core/principal.js";
import type { RequestSummary } from "../../guard/approvals/answers.js";
import type { Question } from "../../guard/approvals/question.js";
import { ownerOf } from "../../handles/binding.js";
import type { Config } from "../config/schema.js";

/** A call's named approvers if it has any, and otherwise its own user and the operators. */
export function mayAnswer(
  secrets: Secrets,
  config: Config,
  person: Principal,
  { owner, question: { user, caller, approvers, approverIssuer } }: RequestSummary,
): boolean {
  if (!approvers) return ownerOf(secrets, person) === owner || isOperatorOf(config, person);
  if (!approvers.includes(person.subject) || !isApprover(config, person, caller)) return false;
  // A name means one person only within one issuer.
  if (approverIssuer) return person.issuer === approverIssuer;
  if (caller?.issuer === SERVICE_ISSUER)
    return issuersOfPeople(config.auth).every((only) => only === person.issuer);
  return ownerOf(secrets, { ...person, subject: user }) === owner;
}

/** A session can outlast its issuer's place in the configuration, and the rules then name other people. */
export function isOperatorOf({ auth, console }: Config, person: Principal): boolean {
  return issuersOfPeople(auth).includes(person.issuer) && matchesAny(console.operators, person);
}

/** For this caller, or for any. By today's configuration, so that taking someone off it holds for waiting calls too. */
export function isApprover(
  { approvals }: Config,
  { subject }: Principal,
  caller?: Question["caller"],
): boolean {
  return !!approvals.unattended?.some(
    (entry) =>
      entry.approvers?.includes(subject) && (!caller || matchesAny([entry], { ...caller, scopes: [] })),
  );
}

export function issuersOfPeople({ issuers, dangerouslyAllowAnonymous }: AuthSettings): string[] {
  if (dangerouslyAllowAnonymous) return [ANONYMOUS.issuer];
  return issuers.length > 0 ? issuers.map(({ issuer }) => issuer) : [PERSONAL_ISSUER];
}
