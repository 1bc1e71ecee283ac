import type { Command } from "commander";
import { ConfigError } from "../app/config/load.js";
import { queryAudit } from "../app/operator/audit-query.js";
import { findLiveHandles, type HandleFilter, handleId, revokeHandle } from "../app/operator/handles.js";
import type { State } from "../app/state.js";
import { fingerprintOf } from "../handles/binding.js";
import type { AuditEvent } from "../store/audit.js";
import { People, personLabel } from "../store/people.js";
import { plural, print, printJson, printTable, relative } from "./output.js";
import { operatorCommand, withState } from "./state.js";
import { requireSubject } from "./subject.js";

export default function register(program: Command): void {
  const handles = operatorCommand(program, "handles")
    .description("list, revoke and trace handles")
    .option("--user <user>", "only this person's, by subject or, except to revoke, by name or mail")
    .option("--server <name>", "only this server's")
    .option("--kind <kind>", "only of this kind");

  handles
    .command("list", { isDefault: true })
    .description("list the live handles (the default)")
    .option("--all", "also those that ended in the last day")
    .action((_options, command: Command) =>
      withState(command, async (state, { json }) => {
        const found = await findLiveHandles(state, command.optsWithGlobals<HandleFilter>());
        if (json)
          return printJson(
            found.map(({ key: _key, owner: _owner, fingerprint: _fingerprint, ...entry }) => entry),
          );
        const rows = found.map(({ id, server, kind, status, usedAt, endsAt, ...person }) => [
          id,
          personLabel(person),
          server,
          kind,
          status,
          relative(usedAt),
          relative(endsAt),
        ]);
        printTable(["ID", "USER", "SERVER", "KIND", "STATUS", "LAST USED", "ENDS"], rows, "No handles.");
      }),
    );

  handles
    .command("revoke [handle]")
    .description("revoke a handle, given its value or id, or all of --user")
    .action((handle: string | undefined, _options, command: Command) =>
      withState(command, async (state, { json }) => {
        const filter = command.optsWithGlobals<HandleFilter>();
        if (!handle && !filter.user)
          throw new ConfigError("Name a handle, or give --user to revoke all of a user's.");
        const named = await findLiveHandles(state, filter, handle);
        const found = requireSubject(named, filter.user);
        if (found.length === 0) throw new Error("No live handle matches. See `handleguard handles list`.");
        if (new Set(found.map(({ user, server }) => JSON.stringify([user, server]))).size > 1 && handle) {
          throw new ConfigError(`${found.length} handles have that value. Choose with --user and --server.`);
        }
        for (const each of found) await revokeHandle(state, each, "at a terminal");
        return json
          ? printJson({ revoked: found.map(({ id }) => id) })
          : print(`Revoked ${plural(found.length, "handle")}.`);
      }),
    );

  handles
    .command("trace <handle>")
    .alias("find")
    .description("show the audit events of a handle, given its value or id")
    .action((handle: string, _options, command: Command) =>
      withState(command, async (state, { json }) => {
        const events = await trace(state, handle, command.optsWithGlobals<HandleFilter>());
        if (json) return printJson(events);
        const rows = events.map(({ at, event, server, tool, method, code, outcome, reason, ...person }) => [
          new Date(at).toISOString(),
          event,
          personLabel(person),
          server,
          tool ?? method,
          code,
          reason,
          outcome,
        ]);
        printTable(
          ["TIME", "EVENT", "USER", "SERVER", "CALL", "CODE", "REASON", "OUTCOME"],
          rows,
          "No events for that handle.",
        );
      }),
    );
}

async function trace(state: State, handle: string, { user, server }: HandleFilter): Promise<AuditEvent[]> {
  const known = new Set([fingerprintOf(state.vault, handle)]);
  const where = ({ event, handles = [] }: AuditEvent) => {
    if (!handles.some((print) => known.has(print) || handleId(print) === handle)) return false;
    // A mint names both the server's value and its alias, so it counts whoever is asked about.
    if (event === "handle.bound") for (const print of handles) known.add(print);
    return true;
  };
  const isPerson = await new People(state.vault).matcher(user);
  const events: AuditEvent[] = [];
  for await (const { found } of queryAudit(state, { where, oldestFirst: true }))
    for (const { event } of found)
      if (isPerson(event) && (server ?? event.server) === event.server) events.push(event);
  return events.sort((a, b) => a.at - b.at);
}
