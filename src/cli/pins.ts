import { createInterface } from "node:readline";
import type { Command } from "commander";
import { ConfigError } from "../app/config/load.js";
import type { State } from "../app/state.js";
import { inert } from "../core/inert.js";
import { type Change, PinChanges } from "../guard/catalog/changes.js";
import { labelOf } from "../guard/catalog/definition.js";
import { markWords } from "../guard/catalog/word-diff.js";
import { paint, plural, print, printJson, printTable, relative } from "./output.js";
import { operatorCommand, withState } from "./state.js";

const NOTHING = "No change is waiting to be accepted.";
const COLOURS = { "+": "green", "-": "red", " ": "reset", "…": "dim" } as const;

export default function register(program: Command): void {
  const pins = operatorCommand(program, "pins").description(
    "review changed tools, prompts and pages, and write a lock file",
  );

  pins
    .command("review [id]", { isDefault: true })
    .alias("accept")
    .description("go through the changes, or one of them, at a terminal (the default)")
    .action((id: string | undefined, _options, command: Command) =>
      withState(command, async (state, { json, config }) => {
        const atTerminal = process.stdin.isTTY && process.stdout.isTTY && !json;
        if (!atTerminal && (id || command.parent?.args[0] === "accept"))
          throw new ConfigError("A person must accept a change, so this needs a terminal.");
        const changes = await find(state, id);
        if (!atTerminal || changes.length === 0) return list(changes, json);
        if ((await review(state, changes)) > 0 && config.lock)
          print("Run `handleguard pins lock` to write this into the lock file.");
      }),
    );

  pins
    .command("list")
    .description("list the changes that are withheld")
    .action((_options, command: Command) =>
      withState(command, async (state, { json }) => list(await find(state), json)),
    );

  pins
    .command("diff [id]")
    .description("show the changes, or one of them")
    .action((id: string | undefined, _options, command: Command) =>
      withState(command, async (state, { json }) => {
        const changes = await find(state, id);
        if (json || changes.length === 0) list(changes, json);
        else changes.forEach(show);
      }),
    );

  pins
    .command("fetch")
    .description("ask the configured servers for their definitions now; exit status 1 if one is withheld")
    .action((_options, command: Command) =>
      withState(command, async (state, { json, config }) =>
        (await import("./pins-lock.js")).fetchPins(state, config, json),
      ),
    );

  pins
    .command("lock [file]")
    .description("write the pins to a lock file (default: the configured one, or handleguard.lock.json)")
    .action((file: string | undefined, _options, command: Command) =>
      withState(command, async (state, { json, config }) =>
        (await import("./pins-lock.js")).writeLock(state, config, file, json),
      ),
    );
}

async function find({ vault, audit }: State, id?: string): Promise<Change[]> {
  const all = await new PinChanges(vault, audit).pending();
  const changes = all.filter((change) => !id || change.id === id.toLowerCase());
  if (id && changes.length === 0)
    throw new Error(`No change waits under ${id}. It may have been accepted, or have changed again.`);
  return changes;
}

function list(changes: Change[], json: boolean): void {
  const rows = changes.map((change) => [
    change.id,
    change.server,
    labelOf(change),
    change.revertedAt ? `${change.status}, then changed back` : change.status,
    relative(change.seenAt),
  ]);
  if (json) printJson(changes);
  else printTable(["ID", "SERVER", "WHAT", "STATUS", "SEEN"], rows, NOTHING);
}

function show(change: Change): void {
  const { id, server, status, seenAt, revertedAt, diff } = change;
  print(`\nChange ${id} on ${server}: ${inert(labelOf(change), 200)} (${status}, ${relative(seenAt)})`);
  if (revertedAt)
    print(
      `The server went back to the pinned definition ${relative(revertedAt)}, so this need not be accepted.`,
    );
  for (const { mark, parts } of markWords(diff)) {
    const words = parts.map(({ text, isChanged }) => (isChanged ? paint("inverse", text) : text));
    process.stdout.write(`${paint(COLOURS[mark], `${mark} ${words.join("")}`)}\n`);
  }
}

/** Gives how many were accepted. Nothing is accepted that was not shown first. */
async function review({ vault, audit }: State, changes: Change[]): Promise<number> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const lines = terminal[Symbol.asyncIterator]();
  const ask = async (choices: string): Promise<string | undefined> => {
    terminal.setPrompt(`${choices}, or Enter to skip: `);
    terminal.prompt();
    return (await lines.next()).value?.trim().toLowerCase();
  };
  let accepted = 0;
  const accept = async ({ id }: Change, both = false) => {
    const done = await new PinChanges(vault, audit).accept(id, {
      where: "at a terminal",
      keepOld: both || "until replaced",
    });
    print(done ? `Accepted ${id}.` : `Too late for ${id}: it has changed again, or was accepted elsewhere.`);
    if (done) accepted++;
  };

  for (const [at, change] of changes.entries()) {
    show(change);
    const rest = changes.slice(at);
    const both = change.status === "changed" ? ", [b]oth the old and the new" : "";
    const typed = await ask(
      `\nAccept? [y]es${both}${rest.length > 1 ? `, show [a]ll ${rest.length} first` : ""}`,
    );
    if (typed === undefined) break;
    if (/^(?:y|yes|b|both)$/.test(typed)) await accept(change, typed.startsWith("b"));
    else if (/^(?:a|all)$/.test(typed)) {
      rest.slice(1).forEach(show);
      const answer = await ask(`\nAccept ${plural(rest.length, "change")}? [y]es`);
      if (/^(?:y|yes)$/.test(answer ?? "")) for (const one of rest) await accept(one);
      break;
    } else print("Skipped.");
  }
  terminal.close();
  if (accepted > 0) print("A client sees what was accepted when it next lists or reconnects.");
  return accepted;
}
