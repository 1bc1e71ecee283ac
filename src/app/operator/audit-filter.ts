// What an operator may ask of the audit trail, as typed at a terminal or in the console.
import * as z from "zod";
import { DAY, parseDuration } from "../../core/duration.js";
import { inert } from "../../core/inert.js";
import { AUDIT_EVENTS, CALL_OUTCOMES } from "../../store/audit.js";
import { isBlockKey } from "../../store/audit-blocks.js";
import { ConfigError } from "../config/error.js";

export const FILTER_NAMES = [
  "user",
  "server",
  "tool",
  "event",
  "outcome",
  "since",
  "until",
  "request",
] as const;
export type TypedFilter = Partial<Record<(typeof FILTER_NAMES)[number] | "cursor", string>>;

export interface AuditFilter extends Omit<TypedFilter, "since" | "until" | "cursor"> {
  /** Epoch milliseconds. Both ends count. */
  since?: number;
  until?: number;
  /** Where the page starts. */
  cursor?: Cursor;
}

/** An event's place in the trail: its block, and its index there. */
export interface Cursor {
  key: string;
  index: number;
}

/** Each event, and each group such as `call`. */
export const EVENT_CHOICES = [
  ...new Set(AUDIT_EVENTS.flatMap((event) => [event.replace(/\..*/, ""), event])),
];

const DATE = z.iso.date();
const DATE_TIME = z.iso.datetime({ offset: true });

/** Throws a `ConfigError` that names the filter, and what it takes. */
export function parseFilter(typed: TypedFilter): AuditFilter {
  const { user, server, tool, request } = typed;
  const [since, until] = [timeOf("since", typed.since), timeOf("until", typed.until)];
  if (since !== undefined && until !== undefined && since > until)
    throw new ConfigError("The time under `since` is after that under `until`, so nothing can match.");
  const event = oneOf("event", typed.event, EVENT_CHOICES);
  const outcome = oneOf("outcome", typed.outcome, CALL_OUTCOMES);
  return { user, server, tool, request, event, outcome, since, until, cursor: cursorOf(typed.cursor) };
}

export function formatCursor({ key, index }: Cursor): string {
  return [...key.split("/").slice(1), index].join("-");
}

function cursorOf(text: string | undefined): Cursor | undefined {
  if (text === undefined) return undefined;
  const [, time, id, index] = /^(\w+)-(\w+)-(\d{1,6})$/.exec(text) ?? [];
  const key = `audit/${time}/${id}`;
  if (isBlockKey(key)) return { key, index: Number(index) };
  throw new ConfigError("That is not a cursor. Give the one that came with the page before, or none.");
}

function oneOf(name: string, text: string | undefined, choices: readonly string[]): string | undefined {
  const choice = text?.trim().toLowerCase();
  if (choice === undefined || choices.includes(choice)) return choice;
  throw new ConfigError(
    `There is no ${name} "${inert(text ?? "", 40)}". Give one of: ${choices.join(", ")}.`,
  );
}

/** A date is the whole of that day. Without a zone, a time is in UTC, as the trail's are. */
function timeOf(name: "since" | "until", typed: string | undefined): number | undefined {
  if (typed === undefined) return undefined;
  const ago = parseDuration(typed);
  if (ago !== undefined) return Date.now() - ago;
  const text = typed.trim().toUpperCase().replace(" ", "T");
  if (/^\d{13}$/.test(text)) return Number(text);
  if (DATE.safeParse(text).success) return Date.parse(text) + (name === "until" ? DAY - 1 : 0);
  const zoned = /(?:Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text}Z`;
  // The standard lets seconds be left out, and Zod does only where there is no zone.
  const full = zoned.replace(/(T\d\d:\d\d)(?=[Z+-])/, "$1:00");
  if (DATE_TIME.safeParse(full).success) return Date.parse(full);
  throw new ConfigError(
    `"${inert(typed, 40)}" under \`${name}\` is not a time. Give a duration such as 2h, a date such as 2026-12-31, or a time such as 2026-12-31T09:30Z.`,
  );
}
