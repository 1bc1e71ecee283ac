// Rules that name tools, where `*` stands for any characters.
import { distance } from "fastest-levenshtein";
import { foldKey } from "../core/message.js";

/** Letter case is ignored, since a server that ignores it would run a denied tool under another spelling. */
export function matchesTool(pattern: string, tool: string): boolean {
  const name = foldKey(tool.trim());
  const [first = "", ...rest] = foldKey(pattern).split("*");
  const last = rest.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of rest) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.length - last.length >= from && name.endsWith(last);
}

/**
 * The keys of the rules that match a tool: its own name first, and then the patterns that spell out most of it.
 * Between equals, the one that `strictness` ranks highest comes first.
 */
export function patternsFor<T>(
  rules: ReadonlyMap<string, T>,
  tool: string,
  strictness = (_rule: T) => 0,
): string[] {
  const matches: { pattern: string; rank: number }[] = [];
  for (const [pattern, rule] of rules) {
    if (pattern === tool || !matchesTool(pattern, tool)) continue;
    const rank =
      pattern.replaceAll("*", "").length * 100 + (pattern.includes("*") ? 0 : 50) + strictness(rule);
    matches.push({ pattern, rank });
  }
  const others = matches.sort((a, b) => b.rank - a.rank).map(({ pattern }) => pattern);
  return rules.has(tool) ? [tool, ...others] : others;
}

/** The most specific of `patternsFor`. */
export function patternFor(rules: ReadonlyMap<string, unknown>, tool: string): string | undefined {
  return rules.has(tool) ? tool : patternsFor(rules, tool)[0];
}

/** Whether a name that the server does not have was probably meant for this tool: a slip, or a client's name for it. */
export function isMisspelling(typed: string, tool: string): boolean {
  const bare = typed.replace(/^mcp__.*?__/, "");
  const lettersOf = (name: string) => foldKey(name).replace(/[\s_.-]/g, "");
  const other = lettersOf(tool);
  const isNear = (one: string) =>
    Math.abs(one.length - other.length) <= 2 && distance(one, other) <= Math.min(2, one.length / 5);
  // At `/mcp`, the server's name comes first.
  return isNear(lettersOf(bare)) || (bare.includes("__") && isNear(lettersOf(bare.replace(/^.+?__/, ""))));
}
