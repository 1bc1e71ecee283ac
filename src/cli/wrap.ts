import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, resolve } from "node:path";
import type { Command } from "commander";
import { httpUrl } from "../app/config/fields.js";
import { messageLimitsOf } from "../app/config/limits.js";
import { ConfigError, loadConfig } from "../app/config/load.js";
import {
  type Config,
  configSchema,
  SERVER_NAME,
  SERVER_NAME_HELP,
  type ServerConfig,
  serverSchema,
} from "../app/config/schema.js";
import { repositoryRootOf, requireTrust, USED_BY } from "../app/config/trust.js";
import { announcedConsole } from "../app/console-address.js";
import { openEndpoint } from "../app/endpoints.js";
import { createGuard } from "../app/guard.js";
import type { State } from "../app/state.js";
import { startTelemetry } from "../app/telemetry/telemetry.js";
import { createCredentials } from "../auth/outbound/credentials.js";
import { askAboutChanges } from "../guard/catalog/ask-about-changes.js";
import { serveStdio } from "../proxy/stdio.js";
import { withHome } from "../scan/targets/client-variables.js";
import { parseHeaders, repeated } from "./headers.js";
import { openConfiguredState, stopRequested } from "./state.js";

interface Options {
  config?: string;
  name?: string;
  url?: string;
  urlEnv?: string;
  header?: string[];
  headerEnv?: string[];
  bearerEnv?: string;
  clientId?: string;
  clientSecretEnv?: string;
  clientSecret?: string;
}

export default function register(program: Command): void {
  program
    .command("wrap")
    .description("guard one server for a stdio client")
    .usage("[options] (-- COMMAND… | --url URL)")
    .argument("[command...]", "the command that starts the server")
    .option("-c, --config <file>", "the configuration (none is read unless it is named)")
    .option("-n, --name <name>", "the server's name, in the configuration and the store")
    .option("--url <url>", "an HTTP server, in place of a command")
    .option("--header <header>", "with --url: 'Name: value' to send; may be repeated", repeated)
    .option("--url-env <variable>", "as --url, from a variable: other users can see arguments")
    .option(
      "--header-env <header>",
      "as --header, from a variable: Name=VARIABLE, with a ? if it may be unset",
      repeated,
    )
    .option("--bearer-env <variable>", "with --url: a variable that holds a token to send")
    .option("--client-id <id>", "with --url: the OAuth client to sign in as")
    .option("--client-secret-env <variable>", "with --client-id: a variable that holds that client's secret")
    .passThroughOptions()
    .action(async (command: string[], given: Options) => {
      const options = withVariables(given);
      const { config, name, server } = chooseServer(command, options);
      const state = await openConfiguredState(config);
      if (config.file && !Object.hasOwn(config.servers, name)) {
        state.log.warn(
          { server: name, file: config.file },
          "The configuration has no server of this name, so no rules for its handles apply.",
        );
      }
      const findConsole = () => announcedConsole(state.vault);
      const guard = createGuard(config, state, { findConsole, hasConversations: true });
      guard.observe(askAboutChanges(state, config.approvals.ask === "form" ? config.approvals.ttl : 0));
      const hosting = { config, guard, state, command: "wrap" as const };
      const telemetry = await startTelemetry(hosting, findConsole);
      const { endpoint, close } = openEndpoint(
        name,
        server,
        await credentialsFor(name, server, options, state),
        hosting,
      );
      await Promise.race([
        serveStdio(endpoint, process.stdin, process.stdout, messageLimitsOf(config.limits)),
        stopRequested(),
      ]);
      await close();
      await telemetry.close();
      await state.close();
      // Standard input, or a sign-in that nobody finished, would keep the process alive.
      process.stdout.write("", () => process.exit());
    });
}

/** Reads the variables that the options name. No child process inherits them. */
function withVariables({ urlEnv, headerEnv = [], bearerEnv, clientSecretEnv, ...options }: Options): Options {
  if (urlEnv && options.url) throw new ConfigError("Give either --url or --url-env, not both.");
  if (clientSecretEnv && !options.clientId)
    throw new ConfigError("--client-secret-env goes with --client-id.");
  const environment = { ...process.env };
  const take = (variable: string) => {
    const value = environment[variable];
    if (value === undefined) throw new ConfigError(`The environment variable ${variable} is not set.`);
    delete process.env[variable];
    return value;
  };
  const send = (header: string) => {
    options.header = [...(options.header ?? []), header];
  };
  for (const pair of headerEnv) {
    const [, header, variable, optional] = /^([^=]+)=(\w+)(\?)?$/.exec(pair) ?? [];
    if (!variable) throw new ConfigError("--header-env must look like Name=VARIABLE.");
    if (!optional || environment[variable]) send(`${header}: ${take(variable)}`);
  }
  if (bearerEnv) send(`Authorization: Bearer ${take(bearerEnv)}`);
  if (clientSecretEnv) options.clientSecret = take(clientSecretEnv);
  return urlEnv ? { ...options, url: take(urlEnv) } : options;
}

function chooseServer(
  command: string[],
  options: Options,
): { config: Config; name: string; server: ServerConfig } {
  const { url, name: named } = options;
  if (url && command.length > 0) throw new ConfigError("Give either a command or --url, not both.");
  if (url && !httpUrl.safeParse(url).success)
    throw new ConfigError("--url must start with http:// or https://.");
  if (named !== undefined && !SERVER_NAME.test(named)) throw new ConfigError(`--name ${SERVER_NAME_HELP}.`);

  // A file in the working folder is not read unasked: whoever wrote that folder could switch the guard off.
  const wants = (name: string) => named === undefined || name === named;
  const file = options.config && locate(options.config);
  const config: Config = file ? loadConfig(file, { wants }).config : configSchema.parse({});
  // A project's settings may name the file, so being named does not make it the user's.
  if (file) requireTrust(file, USED_BY.wrap);
  const given = url ? [url] : command;
  const entries = Object.entries(config.servers);
  const same = entries.filter(([, entry]) => String(entry.url ?? entry.command) === String(given));
  const [match, ...others] = same.length > 0 ? same : entries;
  if (others.length > 0) {
    throw new ConfigError(
      `${options.config} has several servers. Choose with --name: ${entries.map(([name]) => name).join(", ")}.`,
    );
  }

  const [name, entry] = match ?? [named ?? nameFor(given), serverSchema.parse({})];
  // A client that expands `~` in a command may not do so in what is now an argument.
  const words = given.map((word, at) => (at === 0 ? withHome(word, homedir()) : word));
  const server =
    given.length > 0 ? { ...entry, url: url ? given : undefined, command: url ? undefined : words } : entry;
  if (!server.url && !server.command)
    throw new ConfigError("Say which server to guard: handleguard wrap -- COMMAND…, or --url URL.");
  if (!server.url && (options.header || options.clientId))
    throw new ConfigError("--header and --client-id go with --url.");
  return { config, name, server };
}

/** Some clients start a project's servers in whichever of its folders they were opened in. */
function locate(written: string): string {
  const file = withHome(written, homedir());
  const top = isAbsolute(file) ? undefined : repositoryRootOf(process.cwd());
  for (let folder = process.cwd(); top && folder.startsWith(top); folder = dirname(folder))
    if (existsSync(resolve(folder, file))) return resolve(folder, file);
  return file;
}

/** Readable in a question, and different for different servers. The words may hold secrets, so few are used. */
function nameFor(words: string[]): string {
  const [first = "", ...rest] = words;
  const isRunner = /(?:^|[/\\])(?:npx|node|bunx?|deno|uvx?|pipx|python[\d.]*|docker)(?:\.\w+)?$/.test(first);
  const telling = /^https?:/.test(first)
    ? new URL(first).hostname
    : (isRunner && rest.find((word) => /^(?!run$)[\w@./]/.test(word))) || first;
  const parts = telling
    .split(/[/\\]/)
    .filter((part) => !/^(?:dist|build|bin|src|lib|(?:index|main|cli)\.\w+)$/.test(part));
  const label = parts
    .at(-1)
    ?.replace(/[^\w.-]+/g, "-")
    .replace(/^[\W_]+/, "")
    .slice(0, 40);
  return `${label || "server"}-${createHash("sha256").update(JSON.stringify(words)).digest("hex").slice(0, 6)}`;
}

async function credentialsFor(
  name: string,
  server: ServerConfig,
  { header = [], clientId, clientSecret }: Options,
  state: State,
) {
  const headers = { ...server.headers, ...parseHeaders(header) };
  const [url] = server.url ?? [];
  const settings = server.credentials?.type === "oauth" ? server.credentials : undefined;
  const credentials = settings ? undefined : server.credentials;
  if (!url || credentials || server.userKey)
    return createCredentials({ ...server, name, headers, credentials }, state);
  const { oauthCredentials } = await import("../auth/outbound/oauth/client.js");
  return oauthCredentials(
    { ...settings, ...(clientId && { clientId, clientSecret }), url, headers },
    { ...state, findConsole: () => announcedConsole(state.vault) },
  );
}
