import { createInterface } from "node:readline";
import type { Command } from "commander";
import { ConfigError } from "../app/config/load.js";
import type { State } from "../app/state.js";
import { inert } from "../core/inert.js";
import { SERVICE_ISSUER } from "../core/principal.js";
import { type AnsweredRequest, describeAnswer, ONLY_ONCE } from "../guard/approvals/answers.js";
import { answerApproval, findRequest, pendingApprovals } from "../guard/approvals/approvals.js";
import type { Approval } from "../guard/approvals/decisions.js";
import { type Decision, describeQuestion } from "../guard/approvals/question.js";
import { personLabel } from "../store/people.js";
import { chosenIssuer } from "./issuer.js";
import { print, printJson, printTable, relative } from "./output.js";
import { durationOption, operatorCommand, withState } from "./state.js";
import { collect, printNewToken } from "./token.js";

const ANSWERS: Record<Decision, { words: string[]; label: string }> = {
  allow_once: { words: ["y", "yes"], label: "[y]es this once" },
  deny: { words: ["n", "no"], label: "[n]o" },
  allow_tool: { words: ["t", "tool"], label: "allow this [t]ool" },
  allow_destination: { words: ["d", "destination"], label: "allow this [d]estination for 30 days" },
  allow_server: { words: ["s", "server"], label: "allow this [s]erver" },
};

const AT_A_TERMINAL = "at a terminal";

interface BotOptions {
  user?: string[];
  group?: string[];
  serviceAccount?: string[];
  all?: boolean;
  server?: string[];
  issuer?: string;
  ttl?: number;
}

export default function register(program: Command): void {
  const approvals = operatorCommand(program, "approvals").description(
    "answer the calls that wait for a person",
  );

  approvals
    .command("review [id]", { isDefault: true })
    .alias("approve")
    .description("go through the waiting calls, or one of them, at a terminal (the default)")
    .action((id: string | undefined, _options, command: Command) =>
      withState(command, async (state, { json }) => {
        const atTerminal = process.stdin.isTTY && process.stdout.isTTY && !json;
        if (!atTerminal && id)
          throw new ConfigError("A person must approve a call, so this needs a terminal.");
        const waiting = await find(state, id);
        return atTerminal && waiting.length > 0 ? review(state, waiting) : list(waiting, json);
      }),
    );

  approvals
    .command("list")
    .description("list the waiting calls")
    .action((_options, command: Command) =>
      withState(command, async (state, { json }) => list(await find(state), json)),
    );

  approvals
    .command("deny <id>")
    .description("deny a waiting call")
    .action((id: string, _options, command: Command) =>
      withState(command, async (state, { json }) => {
        const request = await findRequest(state.vault, id.toLowerCase());
        if (!request) throw notWaiting(id);
        const standing = await answerApproval(state, request, "deny", AT_A_TERMINAL);
        if (standing?.answer.decision !== "deny") throw new Error(tooLate(standing));
        if (json) printJson({ id: request.id, decision: "deny" });
        else print("Denied.");
      }),
    );

  approvals
    .command("token <name>")
    .description("print a token with which a bot lists and answers held calls, through the API of `serve`")
    .option("--user <subject>", "for the calls of this user; may be repeated", collect)
    .option("--group <group>", "for the calls of this group's members; may be repeated", collect)
    .option("--service-account <name>", "for the calls of this service account; may be repeated", collect)
    .option("--all", "for the calls of all the issuer's users, and of all service accounts")
    .option("--server <name>", "only for calls to this server; may be repeated", collect)
    .option("--issuer <url>", "the users' issuer, where the configuration names several")
    .option("--ttl <duration>", "how long it works (default: 30d)", durationOption)
    .action((name: string, options: BotOptions, command: Command) => {
      const { user, group, serviceAccount, all = false, server: servers, ttl: ttlMs } = options;
      if (all === !!(user || group || serviceAccount))
        throw new ConfigError(
          "Say whose calls it may answer: --user, --group and --service-account, or else --all.",
        );
      return withState(command, (state, output) => {
        const issuer = chosenIssuer(output.config.auth, options.issuer);
        const callers = [
          { issuer, ...(!all && { users: user ?? [], groups: group }) },
          { issuer: SERVICE_ISSUER, ...(!all && { serviceAccounts: serviceAccount ?? [], groups: group }) },
        ];
        return printNewToken(state, output, name, {
          kind: "approvals",
          mandate: { issuer, callers },
          servers,
          ttlMs,
        });
      });
    });
}

function notWaiting(id: string): Error {
  return new Error(`No call waits under ${id}. It may have expired, or been answered.`);
}

function tooLate(standing: AnsweredRequest | undefined): string {
  return `Too late. ${standing ? inert(describeAnswer(standing)) : "It is no longer waiting."}`;
}

async function find({ vault }: State, id?: string): Promise<Approval[]> {
  const waiting = (await pendingApprovals(vault)).filter(
    (approval) => !id || approval.id === id.toLowerCase(),
  );
  if (id && waiting.length === 0) throw notWaiting(id);
  return waiting;
}

function list(waiting: Approval[], json: boolean): void {
  const rows = waiting.map(({ id, expiresAt, question }) => [
    id,
    personLabel(question),
    question.server,
    question.action,
    relative(expiresAt),
  ]);
  if (json)
    printJson(
      waiting.map(({ id, askedAt, expiresAt, question }) => ({ id, askedAt, expiresAt, ...question })),
    );
  else printTable(["ID", "USER", "SERVER", "CALL", "EXPIRES"], rows, "No call is waiting for approval.");
}

async function review(state: State, waiting: Approval[]): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const lines = terminal[Symbol.asyncIterator]();
  for (const approval of waiting) {
    const { id, question, askedAt } = approval;
    print(
      `\nRequest ${id} by ${inert(personLabel(question))}, ${relative(askedAt)}\n${describeQuestion(question)}\n`,
    );
    if (question.choices.includes("allow_tool"))
      print("A tool or a server stays allowed until something new is flagged.");
    terminal.setPrompt(
      `${question.choices.map((choice) => ANSWERS[choice].label).join(", ")}, or Enter to skip: `,
    );
    terminal.prompt();
    const { value, done } = await lines.next();
    if (done) break;
    const typed = value.trim().toLowerCase();
    const decision = question.choices.find(
      (choice) => choice === typed || ANSWERS[choice].words.includes(typed),
    );
    if (decision) await decide(state, approval, decision);
    else print("Skipped.");
  }
  terminal.close();
}

async function decide(state: State, approval: Approval, decision: Decision): Promise<void> {
  const standing = await answerApproval(state, approval, decision, AT_A_TERMINAL);
  if (standing?.answer.decision !== decision) return print(tooLate(standing));
  if (standing.answer.onlyOnce) print(ONLY_ONCE);
  print(decision === "deny" ? "Denied." : "Allowed. Tell the agent to repeat the call.");
}
