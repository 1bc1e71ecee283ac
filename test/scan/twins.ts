import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";

const FOLDER = join(import.meta.dirname, "twins");

/** The parts of a text that each start with a line such as `=== name`. */
const sections = (text: string, mark: string) =>
  text
    .split(new RegExp(`^${mark} `, "m"))
    .slice(1)
    .map((part) => [part.slice(0, part.indexOf("\n")), part.slice(part.indexOf("\n") + 1)] as const);

/**
 * Small servers, from one file for each rule. `=== name` starts a server and `--- path` one of its files.
 * `«faulty¦safe»` is where a server differs from its safe twin.
 */
export const TWINS = readdirSync(FOLDER).flatMap((file) =>
  sections(readFileSync(join(FOLDER, file), "utf8"), "===").map(([name, text]) => {
    const choose = (side: string) =>
      Object.fromEntries(sections(text.replace(/«(.*?)¦(.*?)»/gs, side), "---"));
    return { rule: basename(file, ".txt"), name, faulty: choose("$1"), safe: choose("$2") };
  }),
);
