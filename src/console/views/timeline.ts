import { handleId } from "../../app/operator/handles.js";
import { formatDuration, SECOND } from "../../core/duration.js";
import { CLEANUP_FAILED } from "../../proxy/cleanup.js";
import type { AuditEvent, CallOutcome } from "../../store/audit.js";
import { person, time } from "../components.js";
import { type PageContext, pathTo, type Viewer } from "../context.js";
import { type Content, type Html, html, named } from "../html.js";

type Look = [label: string, tone?: "good" | "warn" | "bad"];

const HELD: Look = ["Held", "warn"];
const OUTCOMES: Record<CallOutcome, Look> = {
  ok: ["Ran"],
  error: ["Failed", "bad"],
  cancelled: ["Cancelled", "warn"],
};
const LOOKS: Partial<Record<AuditEvent["event"], Look>> = {
  // Without an outcome it is still running, or the guard never learnt how it ended.
  "call.allowed": ["Passed on"],
  "call.held": HELD,
  "call.refused": ["Refused", "bad"],
  "call.watched": ["Watched", "warn"],
  "auth.refused": ["Not let in", "bad"],
  "handle.bound": ["Minted"],
  "handle.closed": ["Closed"],
  "handle.revoked": ["Revoked", "bad"],
  "handle.withheld": ["Withheld", "warn"],
  "handle.cleaned": ["Cleaned up"],
  "exposure.recorded": ["Exposed", "warn"],
  "exposure.cleared": ["Cleared", "good"],
  "token.issued": ["Issued"],
  "token.revoked": ["Token revoked"],
  "pin.changed": ["Changed", "warn"],
  "pin.accepted": ["Accepted", "good"],
  "account.connected": ["Account connected"],
  "account.disconnected": ["Account disconnected"],
  "key.set": ["Key saved"],
  "console.entered": ["Signed in"],
};

/**
 * An operator sees every event. A user sees their own, without what their agent was not told: above all,
 * whether a refused handle was someone else's.
 */
export function asSeenBy({ scope }: Viewer, event: AuditEvent): AuditEvent | undefined {
  // The refusal that follows it says the same.
  if (event.event === "approval.pending") return undefined;
  if (scope === undefined) return event;
  if (event.owner !== scope || event.event === "handle.withheld") return undefined;
  return event.code ? { ...event, reason: undefined, handles: undefined, handleOwner: undefined } : event;
}

/** What a search looks at. */
export function searchTermsOf(entry: AuditEvent): (string | undefined)[] {
  const {
    event,
    user,
    name,
    email,
    server,
    tool,
    method,
    kind,
    code,
    outcome,
    reason,
    after,
    handles = [],
  } = entry;
  return [
    lookOf(entry)[0],
    event,
    user,
    name,
    email,
    outcome,
    server,
    tool,
    method,
    kind,
    code,
    reason,
    after?.via,
    ...handles.map(handleId),
  ];
}

/** What happens all day: a call that went well, and a handle's life from mint to cleanup. */
export function isOrdinary({ event, reason, outcome = "ok", withheld }: AuditEvent): boolean {
  if (event === "call.allowed") return !reason && outcome === "ok" && !withheld;
  if (event === "handle.cleaned") return reason !== CLEANUP_FAILED;
  return event === "handle.bound" || event === "handle.closed";
}

/** `elsewhere` are calls that these reads held, and that a search or the page's end has left out. */
export function timeline(context: PageContext, events: AuditEvent[], elsewhere: AuditEvent[]): Html {
  const causes = new Map(events.map((event, index) => [event, causeOf(event, events.slice(index + 1))]));
  const activity = (query: Record<string, string>) => pathTo(context, "activity", query);
  const anchor = (to: AuditEvent) => `#event-${events.indexOf(to)}`;

  const entries = events.map((entry, index) => {
    const {
      at,
      user,
      after,
      kind,
      code,
      reason,
      durationMs,
      withheld,
      requestId,
      handles: [handle] = [],
    } = entry;
    const [label, tone] = lookOf(entry);
    const cause = causes.get(entry);
    const read =
      after &&
      html`<a href="${cause ? anchor(cause) : activity(readsUpTo(entry, after))}"><code>${after.via}</code> on ${named(after.server)}</a>`;
    const held = [
      ...events.filter((later) => causes.get(later) === entry).map((call) => ({ call, href: anchor(call) })),
      ...elsewhere
        .filter((call) => exposedFor(call, entry))
        .map((call) => ({ call, href: activity(only(call)) })),
    ].sort((a, b) => a.call.at - b.call.at);
    const details = [
      context.viewer.isOperator && user && person(entry),
      kind && named(kind),
      handle && html`<a href="${activity({ q: handleId(handle) })}"><code>${handleId(handle)}</code></a>`,
      code && !after && html`<code>${code}</code>`,
      reason && !after && named(reason),
      withheld && "result withheld",
      durationMs !== undefined && formatDuration(durationMs),
      requestId && html`request&nbsp;<a href="${activity(only(entry))}"><code>${requestId}</code></a>`,
    ].filter(Boolean);
    return html`<li id="event-${index}">
      <span><span class="tag ${tone}">${label}</span></span>
      <div>
        ${callOf(entry)} <small class="details">${details.map((detail) => html`<span>${detail}</span>`)}</small>
        ${read && html`<p class="thread">Because the agent had read ${read}, ${time(after.at)}</p>`}
        ${held.map(({ call, href }) => html`<p class="thread">This read held <a href="${href}">${callOf(call)}</a></p>`)}
      </div>
      <small>${time(at)}</small>
    </li>`;
  });
  return html`<ol class="card timeline">${entries}</ol>`;
}

/** The filter for one request's events. Those of the first release have only their time. */
function only({ requestId, at }: AuditEvent): Record<string, string> {
  return requestId ? { request: requestId } : { since: String(at), until: String(at) };
}

/** The filter whose first page starts with the read. Its time is the store's, which may be a little behind. */
function readsUpTo({ user = "" }: AuditEvent, { at, server, via }: NonNullable<AuditEvent["after"]>) {
  return { user, server, q: via, until: new Date(at + 2 * SECOND).toISOString() };
}

/** Whether `read` is the exposure that names a result for which `call` was held. */
export function exposedFor(call: AuditEvent, read: AuditEvent): boolean {
  const isShared = read.sources?.some((id) => call.sources?.includes(id));
  return !!call.after && read.event === "exposure.recorded" && read.owner === call.owner && !!isShared;
}

/** The read for which a call was held: the exposure that names its result, or else the call that fetched it. */
function causeOf(call: AuditEvent, earlier: AuditEvent[]): AuditEvent | undefined {
  const { after, owner } = call;
  if (!after) return undefined;
  const reads = earlier.filter(
    (read) =>
      read.owner === owner && read.server === after.server && (read.tool ?? read.method) === after.via,
  );
  return (
    reads.find((read) => exposedFor(call, read)) ??
    reads.find((read) => read.event === "call.allowed" && read.at <= after.at)
  );
}

function callOf({ server, tool, method }: AuditEvent): Content {
  const call = tool ?? method;
  return [call && html`<code>${call}</code> `, server && [call && "on ", named(server)]];
}

function lookOf({ event, code, reason, outcome }: AuditEvent): Look {
  if (outcome) return OUTCOMES[outcome];
  if (code === "approval_required") return HELD;
  if (event === "approval.decided")
    return reason?.startsWith("deny") ? ["Denied", "bad"] : ["Allowed", "good"];
  return LOOKS[event] ?? [event.replace(".", " ").replace(/^./, (first) => first.toUpperCase())];
}
