// The filters and the cursor of a page that lists audit events. Both are in its address, so a link keeps them.
import { ConfigError } from "../../app/config/error.js";
import {
  type AuditFilter,
  FILTER_NAMES,
  formatCursor,
  parseFilter,
} from "../../app/operator/audit-filter.js";
import type { AuditPage } from "../../app/operator/audit-query.js";
import { time } from "../components.js";
import { type PageContext, pathTo } from "../context.js";
import { type Content, type Html, html } from "../html.js";
import { noticeOf } from "../layout.js";

export function filterOf({ query }: PageContext): { filter: AuditFilter; problem?: Html } {
  try {
    const typed = [...FILTER_NAMES, "cursor"].map((name) => [name, query.get(name) || undefined]);
    return { filter: parseFilter(Object.fromEntries(typed)) };
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { filter: {}, problem: noticeOf({ tone: "bad", text: error.message.replaceAll("`", "") }) };
  }
}

export function pager(context: PageContext, path: string, { events, next, stoppedAt }: AuditPage): Content {
  const link = (text: string, cursor?: string) => {
    const query = new URLSearchParams(context.query);
    if (cursor) query.set("cursor", cursor);
    else query.delete("cursor");
    return html`<a href="${pathTo(context, path, query)}">${text}</a>`;
  };
  return html`<p class="row pager">
    ${stoppedAt && html`<span class="hint">The search has got back to ${time(stoppedAt)}.</span>`}
    ${!next && events.length > 0 && html`<span class="hint">There is nothing older.</span>`}
    ${context.query.has("cursor") && link("Newest")}
    ${next && link(stoppedAt ? "Search further back" : "Older", formatCursor(next))}
  </p>`;
}
