import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";

const POSTGRES = "/usr/lib/postgresql";

/** Debian keeps nginx and PostgreSQL's server off a user's PATH. */
const FOLDERS = [
  ...(process.env.KUBERNETES_TOOLS ? [process.env.KUBERNETES_TOOLS] : []),
  ...(process.env.PATH ?? "").split(delimiter),
  "/usr/sbin",
  ...(existsSync(POSTGRES) ? readdirSync(POSTGRES).map((version) => join(POSTGRES, version, "bin")) : []),
];

/**
 * The path of a program that some tests need, for `describe.skipIf(!path)`. Where it is missing those tests
 * are skipped with a message, unless REQUIRE_PROGRAMS is set, as `.ci/run` does.
 */
export function program(name: string, neededFor: string): string | undefined {
  const path = FOLDERS.map((folder) => join(folder, name)).find(existsSync);
  return path ?? missing(name, neededFor);
}

/** The same for Node 22 or later, where the tests run on an older one. */
export function node22(neededFor: string): string | undefined {
  const path =
    process.env.CONFORMANCE_NODE ??
    (Number.parseInt(process.versions.node, 10) >= 22 ? process.execPath : undefined);
  return path ?? missing(`Node 22, whose path CONFORMANCE_NODE gives,`, neededFor);
}

export function missing(name: string, neededFor: string): undefined {
  if (process.env.REQUIRE_PROGRAMS)
    throw new Error(`${name} is not installed. It is needed for ${neededFor}.`);
  process.stderr.write(`Skipped, because ${name} is not installed: ${neededFor}.\n`);
}
