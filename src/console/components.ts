import { formatDuration, MINUTE, SECOND } from "../core/duration.js";
import { type AboutPerson, namesBeside, personLabel } from "../store/people.js";
import type { PageContext } from "./context.js";
import { type Content, type Html, html, named } from "./html.js";

/** A form that posts back to the page it is on, or to `action`. */
export function form(
  { viewer }: PageContext,
  fields: Record<string, string>,
  content: Content,
  action?: string,
): Html {
  const hidden = Object.entries({ ...fields, token: viewer.csrfToken }).map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`,
  );
  return html`<form method="post" ${action && html`action="${action}"`}>${hidden}${content}</form>`;
}

/** On a phone, each cell is shown under its column's name. */
export function table(columns: string[], rows: Content[][]): Html {
  const cells = (row: Content[]) =>
    row.map((cell, index) => html`<td data-label="${columns[index]}">${cell}</td>`);
  return html`<div class="card"><table>
    <thead><tr>${columns.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
  </table></div>`;
}

export function empty(title: string, advice: Content): Html {
  return html`<p class="empty"><strong>${title}</strong>${advice}</p>`;
}

/** Relative, since the server does not know the reader's time zone. */
export function time(at: number): Html {
  const ms = Math.abs(at - Date.now());
  const unit = ms < MINUTE ? SECOND : MINUTE;
  const span = formatDuration(Math.max(1, Math.round(ms / unit)) * unit);
  const exact = new Date(at).toISOString();
  return html`<time datetime="${exact}" title="${exact}">${at > Date.now() + SECOND ? `in ${span}` : `${span} ago`}</time>`;
}

/** A subject, with the name and mail beside it. */
export function person(about: AboutPerson): Content {
  const names = namesBeside(about);
  return [named(about.user ?? ""), names && html` <bdi class="names">(${names})</bdi>`];
}

/** Says in the audit trail who made a change. */
export function inConsole({ viewer }: PageContext): string {
  const { subject: user, name, email } = viewer.principal;
  return `by ${personLabel({ user, name, email })} in the console`;
}
