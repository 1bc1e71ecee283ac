import { type Command, InvalidArgumentError } from "commander";
import {
  type AuditFilter,
  formatCursor,
  parseFilter,
  type TypedFilter,
} from "../app/operator/audit-filter.js";
import { auditPage, queryAudit } from "../app/operator/audit-query.js";
import type { State } from "../app/state.js";
import { printJson } from "./output.js";
import { operatorCommand, withState } from "./state.js";

const DEFAULT_LIMIT = 100;

export default function register(program: Command): void {
  operatorCommand(program, "audit")
    .description("print the audit trail as JSON lines: all of it, oldest first, or a page, newest first")
    .option("--user <user>", "only this person's events, by subject, name or mail")
    .option("--server <name>", "only this server's")
    .option("--tool <name>", "only this tool's")
    .option("--event <event>", "only this event, such as call.refused, or this group, such as call")
    .option("--outcome <outcome>", "only calls that ended so: ok, error or cancelled")
    .option("--since <time>", "from this time on, such as 2h, 2026-12-31 or 2026-12-31T09:30Z")
    .option("--until <time>", "up to this time")
    .option(
      "--request <id>",
      "only this request's: its requestId, approval id, JSON-RPC id, X-Request-Id or trace id",
    )
    .option("--limit <count>", "print a page of so many", countOption)
    .option("--cursor <cursor>", "go on where the page before ended")
    .action(({ limit, ...typed }: TypedFilter & { limit?: number }, command: Command) => {
      const filter = parseFilter(typed);
      return withState(command, async (state) => {
        if (limit || filter.cursor) return printPage(state, filter, limit ?? DEFAULT_LIMIT);
        for await (const { found } of queryAudit(state, { ...filter, oldestFirst: true }))
          for (const { event } of found) printJson(event, 0);
      });
    });
}

/** The cursor goes to standard error, so that standard output has only events. */
async function printPage(state: State, filter: AuditFilter, limit: number): Promise<void> {
  let { cursor } = filter;
  let left = limit;
  do {
    const { events, next } = await auditPage(state, { ...filter, cursor }, left);
    for (const event of events) printJson(event, 0);
    [cursor, left] = [next, left - events.length];
  } while (cursor && left > 0);
  if (cursor) process.stderr.write(`For older events, add: --cursor ${formatCursor(cursor)}\n`);
}

function countOption(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 1 or more.");
}
