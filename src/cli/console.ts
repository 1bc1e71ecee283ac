import { createInterface } from "node:readline";
import { type Command, InvalidArgumentError } from "commander";
import { ConfigError } from "../app/config/load.js";
import type { Config } from "../app/config/schema.js";
import { announcedConsole } from "../app/console-address.js";
import { userName } from "../auth/inbound/personal-tokens.js";
import { serveConsole } from "../console/local.js";
import { CODE_TTL_MS, issueCode } from "../console/sign-in/codes.js";
import { formatDuration } from "../core/duration.js";
import { objectOf } from "../core/json.js";
import { messageOf } from "../core/log.js";
import { ANONYMOUS, LOCAL_USER, type Principal } from "../core/principal.js";
import { chosenIssuer } from "./issuer.js";
import { print, printJson } from "./output.js";
import { operatorCommand, stopRequested, withState } from "./state.js";

const DEFAULT_PORT = 8788;
const VALIDITY = `It works once, within ${formatDuration(CODE_TTL_MS)}.`;

interface CodeOptions {
  issuer?: string;
  group?: string[];
}

export default function register(program: Command): void {
  const root = operatorCommand(program, "console").description("open the web console");

  root
    .command("start", { isDefault: true })
    .description("serve the console on this machine, for `wrap` (the default)")
    .option("--port <port>", `the port on 127.0.0.1 (default: ${DEFAULT_PORT})`, portOption)
    .action(({ port }: { port?: number }, command: Command) =>
      withState(
        command,
        async (state, { config, json }) => {
          const stop = stopRequested();
          const { url, close } = await serveConsole(config, state, port ?? DEFAULT_PORT).catch(
            async (error) => {
              if (!error.syscall) throw error;
              // `wrap` has the default port while it waits for a sign-in.
              if (port === undefined && !(await announcedConsole(state.vault)))
                return serveConsole(config, state, 0);
              throw new ConfigError(
                `Port ${port ?? DEFAULT_PORT} cannot be used (${error.code}). Choose another with --port.`,
              );
            },
          );
          const showCode = async () => {
            const code = await issueCode(state.vault, "console", LOCAL_USER);
            if (json) printJson({ url, code }, 0);
            else print(`Sign in with the code ${code}\n${VALIDITY} Press Enter for a new one.`);
          };
          if (!json) print(`The console is at ${url}`);
          const terminal = createInterface({ input: process.stdin });
          const tryCode = () => showCode().catch((error) => print(messageOf(error)));
          terminal.on("line", tryCode);
          await tryCode();
          await stop;
          terminal.close();
          await close();
        },
        takesUserKey,
      ),
    );

  root
    .command("code <user>")
    .description("print a one-time code with which a user signs in to the console of `serve`")
    .option("--issuer <url>", "the user's issuer, where the configuration names several")
    .option("--group <group...>", "the user's groups")
    .action((user: string, options: CodeOptions, command: Command) =>
      withState(command, async ({ vault, audit }, { config, json }) => {
        const principal = principalFor(config, user, options);
        const code = await issueCode(vault, "serve", principal);
        audit.record({ event: "token.issued", user: principal.subject, reason: "a code for the console" });
        if (json) return printJson({ code, expiresAt: Date.now() + CODE_TTL_MS });
        print(code);
        process.stderr.write(`${VALIDITY} It is for a person to type: keep it from their agent.\n`);
      }),
    );
}

function takesUserKey(_server: string, entry: unknown): boolean {
  return "userKey" in objectOf(entry);
}

/** The principal that this user's MCP calls have. */
function principalFor(
  { auth }: Config,
  user: string,
  { issuer, group: groups = [] }: CodeOptions,
): Principal {
  if (auth.dangerouslyAllowAnonymous) return ANONYMOUS;
  const subject = userName(user);
  if (subject === "") throw new ConfigError("A code needs the name of its user.");
  return { issuer: chosenIssuer(auth, issuer), subject, scopes: [], groups };
}

function portOption(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("Give a number from 0 to 65535.");
}
