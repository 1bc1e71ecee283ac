import { handleId } from "../../app/operator/handles.js";
import type { AuditEvent } from "../../store/audit.js";
import { time } from "../components.js";
import type { Viewer } from "../context.js";
import { type Content, type Html, html, named } from "../html.js";

type Look = [label: string, tone?: "good" | "warn" | "bad"];

const HELD: Look = ["Held", "warn"];
const LOOKS: Partial<Record<AuditEvent["event"], Look>> = {
  "call.allowed": ["Ran"],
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
  return event.code ? { ...event, reason: undefined, handles: undefined } : event;
}

/** What a search looks at. */
export function searchTermsOf(entry: AuditEvent): (string | undefined)[] {
  const { event, user, server, tool, method, kind, code, reason, after, handles = [] } = entry;
  return [
    lookOf(entry)[0],
    event,
    user,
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

export function timeline(viewer: Viewer, found: AuditEvent[]): Html {
  const events = found.flatMap((event) => asSeenBy(viewer, event) ?? []);
  const causes = new Map(events.map((event, index) => [event, causeOf(event, events.slice(index + 1))]));
  const link = (to: AuditEvent, text: Content) => html`<a href="#event-${events.indexOf(to)}">${text}</a>`;

  const entries = events.map((entry, index) => {
    const { at, user, after, kind, code, reason, handles: [handle] = [] } = entry;
    const [label, tone] = lookOf(entry);
    const cause = causes.get(entry);
    const read = after && html`<code>${after.via}</code> on ${named(after.server)}`;
    const held = events.filter((later) => causes.get(later) === entry).reverse();
    const details = [
      viewer.isOperator && user && named(user),
      kind && named(kind),
      handle && html`<code>${handleId(handle)}</code>`,
      code && !after && html`<code>${code}</code>`,
      reason && !after && named(reason),
    ].filter(Boolean);
    return html`<li id="event-${index}">
      <span><span class="tag ${tone}">${label}</span></span>
      <div>
        ${callOf(entry)} <small class="details">${details.map((detail) => html`<span>${detail}</span>`)}</small>
        ${read && html`<p class="thread">Because the agent had read ${cause ? link(cause, read) : read}, ${time(after.at)}</p>`}
        ${held.map((write) => html`<p class="thread">This read held ${link(write, callOf(write))}</p>`)}
      </div>
      <small>${time(at)}</small>
    </li>`;
  });
  return html`<ol class="card timeline">${entries}</ol>`;
}

/** The read for which a call was held: the exposure that names its result, or else the call that fetched it. */
function causeOf({ after, sources = [], owner }: AuditEvent, earlier: AuditEvent[]): AuditEvent | undefined {
  if (!after) return undefined;
  const reads = earlier.filter(
    (read) =>
      read.owner === owner && read.server === after.server && (read.tool ?? read.method) === after.via,
  );
  return (
    reads.find(
      (read) => read.event === "exposure.recorded" && read.sources?.some((id) => sources.includes(id)),
    ) ?? reads.find((read) => read.event === "call.allowed" && read.at <= after.at)
  );
}

function callOf({ server, tool, method }: AuditEvent): Content {
  const call = tool ?? method;
  return [call && html`<code>${call}</code> `, server && [call && "on ", named(server)]];
}

function lookOf({ event, code, reason }: AuditEvent): Look {
  if (code === "approval_required") return HELD;
  if (event === "approval.decided")
    return reason?.startsWith("deny") ? ["Denied", "bad"] : ["Allowed", "good"];
  return LOOKS[event] ?? [event.replace(".", " ").replace(/^./, (first) => first.toUpperCase())];
}
