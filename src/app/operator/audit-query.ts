// The one search of the audit trail, for the commands and the console.
import { setImmediate as breathe } from "node:timers/promises";
import { clientIdOf } from "../../guard/request-ids.js";
import type { AuditEvent } from "../../store/audit.js";
import { People } from "../../store/people.js";
import type { Vault } from "../../store/vault.js";
import type { State } from "../state.js";
import type { AuditFilter, Cursor } from "./audit-filter.js";

/** A page may share its process with the gateway, so it reads no more than this, however little matches. */
const MAX_READ = { events: 50_000, blocks: 5000 };

export interface AuditQuery extends AuditFilter {
  oldestFirst?: boolean;
  /** An event as the asker may see it, or undefined. The filters get nothing else, so they give nothing else away. */
  redact?(event: AuditEvent): AuditEvent | undefined;
  /** A further condition. It gets the event with the person's names. */
  where?(event: AuditEvent): boolean;
}

export interface AuditPage {
  events: AuditEvent[];
  /** Where the next page starts. Absent at the end. */
  next?: Cursor;
  /** Set if the page is short because it has read all that it may: the time that it got to. */
  stoppedAt?: number;
}

/** For each block that is read: what matches in it, and where it starts. */
export async function* queryAudit({ vault, audit }: Pick<State, "vault" | "audit">, query: AuditQuery) {
  const { since, until, cursor, oldestFirst, redact = (event) => event, where = () => true } = query;
  const people = new People(vault);
  const [passes, isPerson] = [conditionsOf(vault, query), await people.matcher(query.user)];
  await audit.flush();
  for await (const { key, events } of audit.blocks({ since, until, from: cursor?.key, oldestFirst })) {
    const places = events.map((stored, index) => ({ stored, index }));
    if (!oldestFirst) places.reverse();
    if (key === cursor?.key)
      places.splice(
        0,
        places.findIndex(({ index }) => index === cursor.index),
      );
    const passed = places.flatMap(({ stored, index }) => {
      const event = redact(stored);
      return event && passes(event) ? { event, index } : [];
    });
    const named = await people.named(passed.map(({ event }) => event));
    const found = named.flatMap((event, at) =>
      isPerson(event) && where(event) ? { event, cursor: { key, index: passed[at]?.index ?? 0 } } : [],
    );
    yield {
      found,
      read: events.length,
      start: { key, index: places[0]?.index ?? 0 },
      at: places[0]?.stored.at,
    };
    await breathe();
  }
}

/** Newest first, unless asked otherwise. New events never shift a later page, since a cursor names a place and not a count. */
export async function auditPage(
  state: Pick<State, "vault" | "audit">,
  query: AuditQuery,
  limit: number,
): Promise<AuditPage> {
  const events: AuditEvent[] = [];
  const total = { events: 0, blocks: 0 };
  for await (const { found, read, start, at } of queryAudit(state, query)) {
    if (total.events >= MAX_READ.events || total.blocks >= MAX_READ.blocks)
      return { events, next: start, stoppedAt: events.length < limit ? at : undefined };
    for (const { event, cursor } of found) {
      if (events.length === limit) return { events, next: cursor };
      events.push(event);
    }
    total.events += read;
    total.blocks++;
  }
  return { events };
}

/** Tells whether an event is of the request that has this id: the guard's, an approval's, a client's or a proxy's. */
export function requestMatcher(vault: Vault, id: string): (event: AuditEvent) => boolean {
  const [own, hash] = [id.trim().toLowerCase(), clientIdOf(vault, id)];
  return ({ requestId, approval, clientIds }) =>
    requestId === own || approval === own || !!clientIds?.some((known) => known === hash || known === own);
}

function conditionsOf(vault: Vault, filter: AuditFilter): (event: AuditEvent) => boolean {
  const { since = 0, until = Number.POSITIVE_INFINITY, server, tool, outcome, event: name, request } = filter;
  const isRequest = request === undefined ? () => true : requestMatcher(vault, request);
  return (event) =>
    event.at >= since &&
    event.at <= until &&
    (server ?? event.server) === event.server &&
    (tool ?? event.tool) === event.tool &&
    (outcome ?? event.outcome) === event.outcome &&
    (name === undefined || event.event === name || event.event.startsWith(`${name}.`)) &&
    isRequest(event);
}
