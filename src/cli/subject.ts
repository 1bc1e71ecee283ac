import { ConfigError } from "../app/config/load.js";
import { inert } from "../core/inert.js";
import { type AboutPerson, personLabel } from "../store/people.js";

/** For a command that changes something. Anyone may have chosen a name, so only a subject says whose it is. */
export function requireSubject<T extends AboutPerson>(found: T[], given: string | undefined): T[] {
  const theirs = found.filter(({ user }) => (given ?? user) === user);
  if (theirs.length > 0 || found.length === 0) return theirs;
  const people = [...new Set(found.map((person) => inert(personLabel(person))))];
  throw new ConfigError(
    `A name or mail does not say who someone is. Give the subject: ${people.join(", ")}.`,
  );
}
