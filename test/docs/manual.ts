import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/cli.js";

export const read = (file: string) => readFileSync(join(ROOT, file), "utf8");

export const PAGES = [
  "README.md",
  "SECURITY.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".md"))
    .map((file) => `docs/${file}`),
];

/** A page's code blocks in one language. `source` is the file that a comment above the block names. */
export function snippets(page: string, language: string): { code: string; source?: string }[] {
  const blocks = read(page).matchAll(/(?:<!-- (\S+) -->\s+)?^```(\w*)\n(.*?)^```/gms);
  return [...blocks].flatMap(([, source, tag, code = ""]) => (tag === language ? [{ code, source }] : []));
}
