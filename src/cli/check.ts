import type { Command } from "commander";
import { ConfigError, DEFAULT_FILE, loadConfig } from "../app/config/load.js";
import type { Config, ServerConfig } from "../app/config/schema.js";
import { requireServable } from "../app/config/servable.js";
import { type RuleMatches, ruleMatchesOf } from "../app/config/tool-rules.js";
import { requireTrust, USED_BY } from "../app/config/trust.js";
import { accountFindings } from "../app/setup/accounts.js";
import { checkServer } from "../app/setup/check.js";
import { createCredentials, fixedCredentials } from "../auth/outbound/credentials.js";
import { entriesOf } from "../guard/catalog/catalog.js";
import { plural, print, printJson } from "./output.js";
import { durationOption, openConfiguredState } from "./state.js";

interface Options {
  config: string;
  timeout?: number;
  json?: boolean;
}

export default function register(program: Command): void {
  program
    .command("check")
    .description("verify a configuration against its servers; calls no tool")
    .argument("[servers...]", "the servers to check (default: all)")
    .option("-c, --config <file>", "the configuration", DEFAULT_FILE)
    .option("--timeout <duration>", "how long to wait for each answer (default: 30s)", durationOption)
    .option("--json", "print JSON")
    .action(run);
}

async function run(
  names: string[],
  { config: file, timeout, json }: Options,
  command: Command,
): Promise<void> {
  const loaded = loadConfig(file, { wants: (name) => names.length === 0 || names.includes(name) });
  if (command.getOptionValueSource("config") === "default") requireTrust(file, USED_BY.check);
  const { config, describe, lineOf } = loaded;
  const unknown = names.find((name) => !Object.hasOwn(config.servers, name));
  if (unknown !== undefined) throw new ConfigError(`${file} has no server named ${unknown}.`);
  if (!Object.values(config.servers).some(({ url, command }) => !url && !command)) requireServable(loaded);

  const servers = [];
  for (const [name, server] of Object.entries(config.servers)) {
    const headers = () => headersFor(name, server, config);
    const { tools, kinds, ...checked } = await checkServer(server, config, { timeout, headers });
    const findings = [...checked.findings, ...(await accountFindings(name, server, config))].map(
      ({ severity, path, problem }) => {
        const place = ["servers", name, ...path];
        return { severity, line: lineOf(place), message: describe(place, problem) };
      },
    );
    const ok = !findings.some(({ severity }) => severity === "error");
    const catalog = checked.definitions && new Map(entriesOf(checked.definitions));
    const matches = catalog ? ruleMatchesOf(server, catalog) : [];
    const rules = matches.map((match) => ({
      ...match,
      line: lineOf(["servers", name, "tools", match.rule]),
    }));
    servers.push({ name, ok, tools, kinds, rules, findings });
    if (json) continue;
    const handles = kinds.length > 0 ? `rules for ${kinds.join(", ")}` : "no rules for handles";
    const verdict = ok ? "ok" : "failed";
    print(
      `${name}: ${tools === undefined ? "not read" : `${verdict} (${plural(tools, "tool")}, ${handles})`}`,
    );
    for (const rule of rules) print(`  line ${rule.line}: ${describeMatches(rule)}`);
    for (const { severity, message } of findings) print(`  ${severity}: ${message}`);
  }
  const ok = servers.every((server) => server.ok);
  if (json) printJson({ ok, file: config.file, servers });
  // What a server left running may hold its pipes open.
  process.stdout.write("", () => process.exit(ok ? 0 : 1));
}

function describeMatches({ rule, sets, tools, overridden }: RuleMatches): string {
  const yields = overridden.length > 0 ? `. More specific rules decide for ${overridden.join(", ")}` : "";
  return `${rule} (${sets.join(", ") || "no keys"}) applies to ${tools.join(", ") || "no tool"}${yields}`;
}

export async function headersFor(name: string, server: ServerConfig, config: Config) {
  const nobody = { principal: { issuer: "handleguard", subject: "check", scopes: [], groups: [] } };
  if (server.credentials?.type !== "client_credentials")
    return fixedCredentials(server.headers).headers(nobody);
  // This grant keeps nothing in the store.
  const state = await openConfiguredState({ ...config, store: "memory" });
  return createCredentials({ ...server, name }, state)
    .headers(nobody)
    .finally(state.close);
}
