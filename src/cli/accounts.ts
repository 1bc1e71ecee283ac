import type { Command } from "commander";
import { ConfigError } from "../app/config/load.js";
import type { Config } from "../app/config/schema.js";
import type { State } from "../app/state.js";
import { type AccountServer, Accounts } from "../auth/outbound/accounts/accounts.js";
import { disconnect } from "../auth/outbound/accounts/connect.js";
import { type ListedAccount, listAccounts } from "../auth/outbound/accounts/list.js";
import { inert } from "../core/inert.js";
import { objectOf } from "../core/json.js";
import { describeStore } from "../store/open.js";
import { People, personLabel } from "../store/people.js";
import { printJson, printTable, relative } from "./output.js";
import { operatorCommand, withState } from "./state.js";
import { requireSubject } from "./subject.js";

interface Filter {
  user?: string;
  server?: string;
  issuer?: string;
}

export default function register(program: Command): void {
  const accounts = operatorCommand(program, "accounts")
    .description("list and disconnect users' own accounts at hosted servers")
    .option("--user <subject>", "only this user's")
    .option("--server <name>", "only those at this server, even if it is no longer configured")
    .option("--issuer <url>", "only those of this issuer's users");

  accounts
    .command("list", { isDefault: true })
    .description("list the connected accounts (the default)")
    .action((_options, command: Command) =>
      withState(command, async (state, { json }) => {
        const found = (await find(state, command.optsWithGlobals())).map(withoutTokens);
        if (json) return printJson(found);
        const rows = found.map((one) => [
          personLabel(one),
          one.server,
          one.connectedThrough,
          relative(one.connectedAt),
        ]);
        printTable(["USER", "SERVER", "THROUGH", "CONNECTED"], rows, "No account is connected.");
      }),
    );

  accounts
    .command("disconnect")
    .description("forget the accounts of --user or at --server, and revoke their tokens")
    .action((_options, command: Command) => {
      const filter = command.optsWithGlobals<Filter>();
      if (!filter.user && !filter.server)
        throw new ConfigError("Say which accounts: --user, --server or both.");
      return withState(command, (state, output) => disconnectAll(state, filter, output), takesAccounts);
    });
}

async function disconnectAll(
  state: State,
  filter: Filter,
  { config, json }: { config: Config; json: boolean },
) {
  const found = requireSubject(await find(state, filter), filter.user);
  if (found.length === 0)
    throw new Error(`No such account is in ${describeStore(config.store)}. See \`handleguard accounts\`.`);
  const issuers = [...new Set(found.map(({ issuer }) => issuer))];
  if (filter.user && issuers.length > 1)
    throw new ConfigError(
      `Several issuers have such a user. Give --issuer, as one of: ${inert(issuers.join(", "), 500)}.`,
    );

  const ended = [];
  for (const one of found) {
    const principal = { ...one.account.principal, scopes: [], groups: [] };
    // No link is made here, so the console's address is not needed.
    const accounts = new Accounts(serverOf(config, one), state, "");
    const outcome = await disconnect(accounts, principal, "at a terminal");
    if (outcome) ended.push({ ...withoutTokens(one), ...outcome });
  }
  if (json) return printJson(ended);
  const rows = ended.map((one) => [
    personLabel(one),
    one.server,
    one.revoked ? "and revoked" : `but not revoked: end it at ${one.connectedThrough}`,
  ]);
  printTable(["USER", "SERVER", "DISCONNECTED"], rows, "They were disconnected already.");
}

async function find({ vault }: State, { user, server, issuer }: Filter) {
  const people = new People(vault);
  const all = (await listAccounts(vault)).map((one) => {
    const { subject, issuer } = one.account.principal;
    return { ...one, user: subject, issuer };
  });
  const isMeant = await people.matcher(user);
  return (await people.named(all)).filter(
    (one) => isMeant(one) && (server ?? one.server) === one.server && (issuer ?? one.issuer) === one.issuer,
  );
}

function withoutTokens({
  user,
  issuer,
  name,
  email,
  server,
  account,
}: Awaited<ReturnType<typeof find>>[number]) {
  const { connectedAt, discovery, tokens, scope } = account;
  const connectedThrough = discovery.authorizationServerUrl;
  return { user, issuer, name, email, server, connectedThrough, connectedAt, scope: tokens.scope ?? scope };
}

/** For a server that is no longer configured, the account itself says where to revoke it. */
function serverOf({ servers }: Config, { server: name, account }: ListedAccount): AccountServer {
  const { url, credentials } = (Object.hasOwn(servers, name) && servers[name]) || {};
  return url && credentials?.type === "oauth"
    ? { name, url, credentials }
    : { name, url: [account.discovery.authorizationServerUrl], credentials: { type: "oauth" } };
}

/** Revoking may need such a server's client secret. */
function takesAccounts(_server: string, entry: unknown): boolean {
  return objectOf(objectOf(entry).credentials).type === "oauth";
}
