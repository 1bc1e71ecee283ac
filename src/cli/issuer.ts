import { issuersOfPeople } from "../app/approvals/answerers.js";
import { ConfigError } from "../app/config/error.js";
import type { AuthSettings } from "../auth/inbound/authenticator.js";

/** Whose users a command's names are: the issuer that `--issuer` gives, or the only one. */
export function chosenIssuer(auth: AuthSettings, option: string | undefined): string {
  const issuers = issuersOfPeople(auth);
  const [chosen, ...others] = issuers.filter((name) => (option ?? name) === name);
  if (chosen && others.length === 0) return chosen;
  throw new ConfigError(
    auth.issuers.length > 0
      ? `Give --issuer, as one of: ${issuers.join(", ")}.`
      : "The configuration names no issuer. Leave out --issuer, or give --config.",
  );
}
