import { EVENT_CHOICES, FILTER_NAMES } from "../../app/operator/audit-filter.js";
import { auditPage, requestMatcher } from "../../app/operator/audit-query.js";
import type { Exposed } from "../../app/operator/exposure.js";
import { type AuditEvent, CALL_OUTCOMES } from "../../store/audit.js";
import { People } from "../../store/people.js";
import { empty } from "../components.js";
import { type PageContext, pathTo, type View } from "../context.js";
import { type Html, html } from "../html.js";
import { searchForm, searchOf } from "../search.js";
import { exposureCards, submitClearing } from "./exposure.js";
import { filterOf, pager } from "./paging.js";
import { asSeenBy, exposedFor, isOrdinary, searchTermsOf, timeline } from "./timeline.js";

const PAGE_SIZE = 100;

export const activity: View = {
  path: "activity",
  title: "Activity",
  about: "What the guard decided, newest first. Arguments and results are not kept.",
  icon: html`<path d="M3 12h4l3-7.5 4 15 3-7.5h4"/>`,

  async show(context) {
    const { state, viewer, query } = context;
    if (query.has("exposure"))
      return [
        await exposureCards(context, ({ owner }) => owner === query.get("exposure"), true),
        html`<p><a href="${pathTo(context, "activity")}">All activity</a></p>`,
      ];
    const { filter, problem } = filterOf(context);
    if (problem) return [filterForm(context), problem];

    const search = await searchOf(context);
    const isRequest = requestMatcher(state.vault, search.text);
    const where = (event: AuditEvent) =>
      !(query.has("notable") && isOrdinary(event)) &&
      (search.matches(...searchTermsOf(event)) || isRequest(event) || !!event.handles?.some(search.isHandle));
    const page = await auditPage(
      state,
      { ...filter, redact: (event) => asSeenBy(viewer, event), where },
      PAGE_SIZE,
    );

    // Nearly everyone has read some untrusted text, so others who have nothing flagged must be searched for.
    const isPerson = await new People(state.vault).matcher(filter.user);
    const isWanted = (entry: Exposed) =>
      isPerson(entry) &&
      search.matches(entry.user, entry.name, entry.email) &&
      !!(entry.flaggedUntil || entry.owner === viewer.owner || search.text || filter.user);
    const asksForEvents = filter.cursor || FILTER_NAMES.some((name) => name !== "user" && filter[name]);
    return [
      filterForm(context),
      !asksForEvents && (await exposureCards(context, isWanted)),
      page.events.length === 0
        ? empty("No activity", page.next ? "Nothing matches so far." : "Nothing matches.")
        : timeline(context, page.events, await heldElsewhere(context, page.events)),
      pager(context, "activity", page),
    ];
  },

  submit: submitClearing,
};

/** The calls that the page's reads held, and that are not on it. */
async function heldElsewhere(
  { state, viewer, query }: PageContext,
  events: AuditEvent[],
): Promise<AuditEvent[]> {
  const reads = events.filter(({ event }) => event === "exposure.recorded");
  if (reads.length === 0 || query.size === 0) return [];
  const nameOf = ({ at, event, owner, requestId }: AuditEvent) => `${at} ${event} ${owner} ${requestId}`;
  const shown = new Set(events.map(nameOf));
  const held = await auditPage(
    state,
    {
      since: Math.min(...reads.map(({ at }) => at)),
      oldestFirst: true,
      redact: (event) => event.after && asSeenBy(viewer, event),
      where: (call) => !shown.has(nameOf(call)) && reads.some((read) => exposedFor(call, read)),
    },
    PAGE_SIZE,
  );
  return held.events;
}

function filterForm(context: PageContext): Html {
  const { query, viewer } = context;
  const field = (name: string, label: string, example = "") =>
    html`<label>${label}<input name="${name}" value="${query.get(name)}" placeholder="${example}" autocomplete="off"></label>`;
  const choice = (name: string, label: string, choices: readonly string[]) => {
    const options = choices.map(
      (value) => html`<option ${value === query.get(name) && html`selected`}>${value}</option>`,
    );
    return html`<label>${label}<select name="${name}"><option value="">any</option>${options}</select></label>`;
  };
  const notable = html`<label class="check"><input type="checkbox" name="notable" ${query.has("notable") && html`checked`}>Hide ordinary calls</label>`;
  const filters = html`<details ${FILTER_NAMES.some((name) => query.get(name)) && html`open`}>
    <summary>Filters</summary>
    <div class="filters">
      ${field("since", "Since (UTC)", "2h, or 2026-12-31")}${field("until", "Until (UTC)", "2026-12-31 09:30")}
      ${choice("event", "Event", EVENT_CHOICES)}${choice("outcome", "Outcome", CALL_OUTCOMES)}
      ${field("server", "Server")}${field("tool", "Tool")}${field("request", "Request id")}
      ${viewer.isOperator && field("user", "Person", "Subject, name or mail")}
    </div>
  </details>`;
  return searchForm(context, "Person, server, tool, request id, or a handle's id or value", notable, filters);
}
