// What a server's `tools` rules come to, for the catalog that it has.
import { objectOf } from "../../core/json.js";
import type { Catalog } from "../../core/protocol.js";
import { ruleNamesFor } from "../../guard/policy.js";
import { namesIn } from "./argument-schema.js";
import { hintFor } from "./problems.js";
import type { ServerConfig } from "./schema.js";
import type { ConfigFinding } from "./verify.js";

export interface RuleMatches {
  /** The name or pattern, as written. */
  rule: string;
  /** Its keys, such as `policy: deny` or `arguments`. */
  sets: string[];
  /** The tools that get at least one key from it. */
  tools: string[];
  /** The tools that it matches, and whose keys all come from more specific rules. */
  overridden: string[];
}

export function ruleMatchesOf({ tools }: ServerConfig, catalog: Catalog): RuleMatches[] {
  const rules = new Map(Object.entries(tools));
  const matches = new Map<string, RuleMatches>();
  for (const [rule, entry] of rules) {
    const sets = Object.keys(entry).map((key) => (key === "policy" ? `policy: ${entry.policy}` : key));
    matches.set(rule, { rule, sets, tools: [], overridden: [] });
  }
  for (const tool of catalog.keys()) {
    const taken = new Set<string>();
    for (const rule of ruleNamesFor(rules, tool)) {
      const keys = Object.keys(rules.get(rule) ?? {});
      const isOverridden = keys.length > 0 && keys.every((key) => taken.has(key));
      matches.get(rule)?.[isOverridden ? "overridden" : "tools"].push(tool);
      for (const key of keys) taken.add(key);
    }
  }
  return [...matches.values()];
}

/** Rules that name a tool or an argument that the server does not have. */
export function verifyToolRules(server: ServerConfig, catalog: Catalog): ConfigFinding[] {
  return ruleMatchesOf(server, catalog).flatMap(({ rule, tools, overridden }): ConfigFinding[] => {
    if (tools.length + overridden.length === 0) {
      const problem = `${rule.includes("*") ? "matches none" : "is not one"} of the server's tools.`;
      return [
        { severity: "error", path: ["tools", rule], problem: problem + hintFor(rule, [...catalog.keys()]) },
      ];
    }
    const schema = server.tools[rule]?.arguments?.schema ?? {};
    const argumentsOf = (tool: string) => namesIn(objectOf(catalog.get(tool)?.inputSchema));
    // A tool that declares no arguments may take any.
    const declaring = tools.filter((tool) => argumentsOf(tool).length > 0);
    return namesIn(schema).flatMap((name): ConfigFinding[] => {
      const without = declaring.filter((tool) => !argumentsOf(tool).includes(name));
      if (without.length === 0) return [];
      const isProperty = Object.hasOwn(objectOf(schema.properties), name);
      const path = ["tools", rule, "arguments", ...(isProperty ? ["properties", name] : ["required"])];
      const missing = `names \`${name}\`, which is no argument of ${without.join(", ")}.`;
      if (without.length === tools.length)
        return [{ severity: "error", path, problem: missing + hintFor(name, tools.flatMap(argumentsOf)) }];
      const isRequired = Array.isArray(schema.required) && schema.required.includes(name);
      const consequence = isRequired ? "Their calls will be refused." : "It does not restrict them.";
      return [{ severity: "warning", path, problem: `${missing} ${consequence}` }];
    });
  });
}
