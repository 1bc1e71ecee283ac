import type { Command } from "commander";
import { ConfigError } from "../app/config/load.js";
import { type Clearable, clearableOf, clearExposure } from "../app/operator/clearing.js";
import { findExposures, forgetDestinations } from "../app/operator/exposure.js";
import type { State } from "../app/state.js";
import { inert } from "../core/inert.js";
import { nameOf, type Source } from "../guard/taint/source.js";
import { personLabel } from "../store/people.js";
import { confirm } from "./confirm.js";
import { print, printJson, relative } from "./output.js";
import { operatorCommand, withState } from "./state.js";
import { requireSubject } from "./subject.js";

export default function register(program: Command): void {
  const exposure = operatorCommand(program, "exposure").description(
    "show and clear what users' agents were exposed to",
  );

  exposure
    .command("show [user]", { isDefault: true })
    .alias("list")
    .description("show who is exposed, and to what (the default)")
    .action((user: string | undefined, _options, command: Command) =>
      withState(command, async (state, { json }) => {
        const found = [];
        for (const entry of await findExposures(state, { user }))
          found.push({ ...entry, clearable: await clearableOf(state, entry.owner) });
        if (json)
          return printJson(
            found.map(({ owner: _owner, clearable: { traced, privateData, version }, ...entry }) => ({
              ...entry,
              traced,
              privateData,
              version,
            })),
          );
        if (found.length === 0) print(user ? `${inert(user)} is not exposed.` : "Nobody is exposed.");
        for (const { flaggedUntil, shown, clearable, conversations = [], ...person } of found) {
          const unflagged = `nothing flagged; first shown untrusted text ${relative(shown.at)}`;
          print(
            `${inert(personLabel(person))}: ${flaggedUntil ? `flagged; lapses ${relative(flaggedUntil)}` : unflagged}`,
          );
          printClearable(clearable);
          for (const { id, folder, flagged } of conversations)
            print(inert(`  conversation ${id}${folder ? ` in ${folder}` : ""}${flagged ? ", flagged" : ""}`));
          print(`  version ${clearable.version}`);
        }
      }),
    );

  exposure
    .command("forget-destinations")
    .description("take back every answer of allow_destination, for all users")
    .action((_options, command: Command) =>
      withState(command, async (state, { json }) => {
        const forgotten = await forgetDestinations(state);
        if (json) printJson({ forgotten });
        else print(`Destinations that will be asked about again: ${forgotten}.`);
      }),
    );

  exposure
    .command("clear [user]")
    .description("clear a user's exposure; do it once the agent's conversation is over")
    .option("--conversation <id>", "clear only this one of those that `exposure` shows")
    .option(
      "--as-shown <version>",
      "clear nothing if anything was added since `exposure` showed this version",
    )
    .option("-y, --yes", "at a terminal, do not ask first")
    .action((user: string | undefined, options: ClearOptions, command: Command) =>
      withState(command, (state, { json }) => clear(state, user, options, json)),
    );
}

interface ClearOptions {
  conversation?: string;
  asShown?: string;
  yes?: boolean;
}

const CHANGED = "Nothing was cleared: the exposure has changed since it was shown. Look at it again.";

async function clear(
  state: State,
  user: string | undefined,
  { conversation, asShown, yes }: ClearOptions,
  json: boolean,
): Promise<void> {
  const found = requireSubject(await findExposures(state, { user }), user).filter(
    (entry) => conversation === undefined || entry.conversations?.some(({ id }) => id === conversation),
  );
  const users = [...new Set(found.map((entry) => entry.user))];
  if (users.length > 1)
    throw new ConfigError(
      `Name the user to clear: ${found.map((entry) => inert(personLabel(entry))).join(", ")}.`,
    );
  const asks =
    !yes && !json && !asShown && [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY);
  for (const entry of found) {
    const clearable = await clearableOf(state, entry.owner, conversation);
    // The version that `exposure` shows is that of all conversations.
    if (asShown && asShown !== (await clearableOf(state, entry.owner)).version) throw new Error(CHANGED);
    if (!json) {
      print(`To clear for ${inert(personLabel(entry))}:`);
      print(`  that untrusted text was shown, first ${relative(entry.shown.at)}`);
      printClearable(clearable);
    }
    if (asks && !(await confirm("Clear all of this?"))) throw new Error("It was not cleared.");
    if (!(await clearExposure(state, entry, clearable, "at a terminal"))) throw new Error(CHANGED);
  }
  if (json) return printJson({ cleared: users });
  print(
    users.length > 0
      ? `Cleared the exposure of ${inert(String(users))}${conversation ? " in that conversation" : ""}.`
      : "There is no such exposure to clear.",
  );
}

function printClearable({ flagged, hasOlderFlags, outsiders, files, traced, privateData }: Clearable): void {
  const line = ({ at }: Source, text: string) => print(inert(`  ${relative(at)}, ${text}`));
  for (const source of flagged)
    line(source, `${source.via} on ${source.server}, ${source.rule}: ${JSON.stringify(source.excerpt)}`);
  if (hasOlderFlags) print("  and any older flagged texts, of which no quote is kept");
  for (const source of outsiders) line(source, `an outsider's text: ${nameOf(source)}`);
  for (const source of files) line(source, `instructions in a file: ${nameOf(source)}`);
  for (const { values, unlisted, ...source } of traced) {
    const more = unlisted > 0 ? `, and ${unlisted} more` : "";
    line(
      source,
      `values traced to ${nameOf(source)}: ${values.map((value) => JSON.stringify(value)).join(", ")}${more}`,
    );
  }
  for (const source of privateData) line(source, `private data: ${nameOf(source)}`);
}
