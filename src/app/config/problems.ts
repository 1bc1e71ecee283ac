import { closest, distance } from "fastest-levenshtein";
import type { z } from "zod";

export type ConfigPath = readonly PropertyKey[];

const YAML_ADVICE: Record<string, string | undefined> = {
  TAB_AS_INDENT: "Indent with spaces.",
  BAD_INDENT: "Line the key up with its neighbours.",
  DUPLICATE_KEY: "Keep one of them.",
  BAD_DQ_ESCAPE: "Put patterns and Windows paths in single quotes.",
  BLOCK_AS_IMPLICIT_KEY: "Check the indentation, and quote values that hold a colon.",
  MULTILINE_IMPLICIT_KEY: "A key needs a colon and a space after it.",
  MULTIPLE_DOCS: "Remove the second `---`.",
};

/** What comes along when text is pasted, and is hard to see as the cause. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, "This is a Markdown code fence. Remove it, and the closing one."],
  [/^\s*\/[/*]/, "A comment starts with #."],
  [/[^\S \t]/, "This line has a no-break or other special space. Use plain ones."],
];

export function adviceOnSyntax({ code, message }: { code: string; message: string }, line: string): string {
  return PASTED.find(([sign]) => sign.test(line))?.[1] ?? `${message}. ${YAML_ADVICE[code] ?? ""}`.trim();
}

const TYPE_WORDS: Record<string, string | undefined> = {
  object: "a mapping of keys to values",
  record: "a mapping of names to values",
  array: "a list",
  string: "text",
  boolean: "true or false",
};

/** Words for zod's issues. For unknown keys it gives the known ones, which `problemsOf` turns into advice. */
export function plainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") return Object.keys((issue.inst as z.ZodObject).shape).join(" ");
  if (issue.code !== "invalid_type") return undefined;
  return issue.input === undefined
    ? "is missing: add it"
    : `must be ${TYPE_WORDS[issue.expected] ?? `a ${issue.expected}`}`;
}

export function problemsOf({ issues }: z.ZodError): { path: ConfigPath; problem: string }[] {
  return issues.flatMap((issue) => {
    const { path, message } = issue;
    if (issue.code === "invalid_key") return { path, problem: issue.issues[0]?.message ?? message };
    if (issue.code !== "unrecognized_keys") return { path, problem: message };
    return issue.keys.map((key) => ({ path: [...path, key], problem: adviceOnKey(key, message.split(" ")) }));
  });
}

/** The known word that `typed` most likely meant, if one is close. */
export function likelyMeant(typed: string, known: readonly string[]): string | undefined {
  const plain = (word: string) => word.toLowerCase().replace(/[-_]/g, "");
  const plainKnown = known.map(plain);
  const best = closest(plain(typed), plainKnown);
  const isClose = best !== undefined && distance(plain(typed), best) <= Math.min(2, typed.length / 2);
  return isClose ? known[plainKnown.indexOf(best)] : undefined;
}

/** A sentence to append, or nothing. */
export function hintFor(typed?: string, known: readonly string[] = []): string {
  const meant = typed && likelyMeant(typed, known);
  return meant ? ` Did you mean \`${meant}\`?` : "";
}

function adviceOnKey(key: string, known: readonly string[]): string {
  const meant = likelyMeant(key, known);
  return `is not a known key. ${meant ? `Did you mean \`${meant}\`?` : `Remove it, or use one of: ${known.join(", ")}.`}`;
}
