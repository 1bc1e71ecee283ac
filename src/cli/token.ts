import type { Command } from "commander";
import { ConfigError } from "../app/config/load.js";
import type { Config } from "../app/config/schema.js";
import type { State } from "../app/state.js";
import {
  holderOf,
  issueToken,
  listTokens,
  revokeTokens,
  type TokenOptions,
  userName,
} from "../auth/inbound/personal-tokens.js";
import { DAY } from "../core/duration.js";
import { inert } from "../core/inert.js";
import { describeStore } from "../store/open.js";
import { plural, print, printJson, printTable, relative } from "./output.js";
import { durationOption, operatorCommand, withState } from "./state.js";

interface IssueOptions {
  serviceAccount?: boolean;
  ttl?: number;
  server?: string[];
  scope?: string[];
  group?: string[];
}

/** For an option that may be repeated, or given a list with commas. */
export const collect = (value: string, all: string[] = []) => [
  ...all,
  ...value.split(",").map((item) => item.trim()),
];

export default function register(program: Command): void {
  const token = operatorCommand(program, "token")
    .description("issue, list and revoke the tokens of users and service accounts")
    .usage("[options] USER");

  token
    .command("issue <user>", { isDefault: true })
    .description("print a new token for a user (the default)")
    .option("--service-account", "it is for a CI job or a bot, and works beside an issuer too")
    .option("--ttl <duration>", "how long it works (default: 30d)", durationOption)
    .option("--server <name>", "where it works; may be repeated (default: everywhere)", collect)
    .option("--scope <scope>", "a scope that it carries; may be repeated", collect)
    .option("--group <group>", "a group of the user; may be repeated", collect)
    .action((user: string, options: IssueOptions, command: Command) =>
      withState(command, async (state, output) => {
        const { serviceAccount, ttl, server: servers, scope: scopes, group: groups } = options;
        const { auth, file } = output.config;
        if (auth.issuers.length > 0 && !serviceAccount) {
          throw new ConfigError(
            `${file} names an issuer, so tokens come from there and personal ones are not accepted. ` +
              "For a CI job or a bot, add --service-account.",
          );
        }
        const kind = serviceAccount ? "service" : undefined;
        await printNewToken(state, output, user, { kind, ttlMs: ttl, servers, scopes, groups });
      }),
    );

  token
    .command("list")
    .description("list the live tokens")
    .action((_options, command: Command) =>
      withState(command, async ({ vault }, { json }) => {
        const tokens = await listTokens(vault);
        if (json) return printJson(tokens);
        const rows = tokens.map(({ id, kind, user, servers, expiresAt }) => [
          id,
          user,
          kind ?? "personal",
          servers?.join(",") ?? "all",
          relative(expiresAt),
        ]);
        printTable(["ID", "USER", "KIND", "SERVERS", "EXPIRES"], rows, "No tokens.");
      }),
    );

  token
    .command("revoke <which>")
    .description("revoke a token, given itself or its id, or all that have a name")
    .action((which: string, _options, command: Command) =>
      withState(command, async ({ vault, audit }, { config, json }) => {
        const revoked = await revokeTokens(vault, which);
        if (revoked.length === 0)
          throw new Error(
            `No live token in ${describeStore(config.store)} has that value, id or user. See \`handleguard token list\`.`,
          );
        for (const entry of revoked)
          audit.record({ event: "token.revoked", user: holderOf(entry), reason: entry.id });
        return json ? printJson(revoked) : print(`Revoked ${plural(revoked.length, "token")}.`);
      }),
    );
}

export async function printNewToken(
  { vault, audit }: State,
  { config, json }: { config: Config; json: boolean },
  name: string,
  { ttlMs = 30 * DAY, ...options }: Partial<TokenOptions>,
): Promise<void> {
  if (userName(name) === "") throw new ConfigError("A token needs the name of its user.");
  const issued = await issueToken(vault, name, { ttlMs, ...options });
  const user = holderOf({ kind: options.kind, user: userName(name) });
  audit.record({ event: "token.issued", user, reason: issued.id });
  if (json) printJson(issued);
  else print(issued.token);
  process.stderr.write(
    `Token ${issued.id} for ${inert(user)} expires ${relative(issued.expiresAt)}. It is shown only now.\n` +
      `It works on servers that use the store ${describeStore(config.store)}.\n`,
  );
}
