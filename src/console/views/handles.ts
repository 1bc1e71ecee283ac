import { auditPage } from "../../app/operator/audit-query.js";
import { type FoundHandle, findLiveHandles, handleId, revokeHandle } from "../../app/operator/handles.js";
import type { AuditEvent } from "../../store/audit.js";
import { People } from "../../store/people.js";
import { empty, form, inConsole, person, table, time } from "../components.js";
import { type PageContext, pathTo, type View } from "../context.js";
import { type Content, type Html, html, named } from "../html.js";
import { type Search, searchForm, searchOf } from "../search.js";
import { filterOf, pager } from "./paging.js";

const MAX_ROWS = 200;
const MAX_ATTEMPTS = 50;

export const handles: View = {
  path: "handles",
  title: "Handles",
  about: "Live handles, by kind and owner. An id names a handle, and cannot be used in its place.",
  icon: html`<path d="M3.5 4.5v7l9 9 8-8-9-9h-7z"/><circle cx="8" cy="8" r="1"/>`,

  async show(context) {
    const known = await findLiveHandles(context.state, { owner: context.viewer.scope, all: true });
    const live = known.filter(({ status }) => status === "live");
    const search = await searchOf(context);
    const found = live
      .filter(
        ({ id, user, name, email, server, kind, fingerprint }) =>
          search.isHandle(fingerprint) || search.matches(id, user, name, email, server, kind),
      )
      .sort((a, b) => b.usedAt - a.usedAt);
    const rows = found.slice(0, MAX_ROWS).map((handle) => rowOf(context, handle));
    return [
      kindTiles(context, live),
      searchForm(context, "Kind, server, owner, or a handle's id or value"),
      rows.length > 0
        ? table(["Id", "Kind", "Server", "Owner", "Last used", "Ends", ""], rows)
        : empty(
            "No live handles",
            live.length > 0 ? "None matches the search." : "One appears when a server mints it.",
          ),
      found.length > MAX_ROWS &&
        html`<p class="hint">These are the ${MAX_ROWS} last used, of ${found.length}. Search to find others.</p>`,
      html`<h2>Attempts by non-owners</h2>`,
      await attempts(context, known, search),
    ];
  },

  async submit(context, fields) {
    const live = await findLiveHandles(context.state, { owner: context.viewer.scope });
    const handle = live.find(({ key }) => key === fields.get("key"));
    if (!handle) return { tone: "bad", text: "Nothing was changed: that handle has ended already." };
    await revokeHandle(context.state, handle, inConsole(context));
    return { tone: "good", text: `Revoked ${handle.id}. Its next use is refused.` };
  },
};

function kindTiles(context: PageContext, live: FoundHandle[]): Content {
  const kinds = new Map<string, { kind: string; server: string; count: number; users: Set<string> }>();
  for (const { kind, server, user } of live) {
    const tile = kinds.get(`${server} ${kind}`) ?? { kind, server, count: 0, users: new Set() };
    kinds.set(`${server} ${kind}`, { ...tile, count: tile.count + 1, users: tile.users.add(user) });
  }
  const tiles = [...kinds].map(
    ([
      q,
      { kind, server, count, users },
    ]) => html`<a class="card tile" href="${pathTo(context, "handles", { q })}">
      <strong>${count}</strong><span>${named(kind)}</span>
      <small>on ${named(server)}${users.size > 1 && `, ${users.size} owners`}</small>
    </a>`,
  );
  return tiles.length > 0 && html`<div class="tiles">${tiles}</div>`;
}

function rowOf(
  context: PageContext,
  { key, id, kind, server, usedAt, endsAt, ...owner }: FoundHandle,
): Content[] {
  const revoke = form(
    context,
    { key },
    html`<button class="quiet danger" aria-label="Revoke ${id}">Revoke</button>`,
  );
  return [linkTo(context, id), named(kind), named(server), person(owner), time(usedAt), time(endsAt), revoke];
}

/** An owner learns that someone tried their handle, but not who. Whoever tried learns nothing. */
async function attempts(context: PageContext, known: FoundHandle[], search: Search): Promise<Content> {
  const { state, viewer } = context;
  const { isOperator } = viewer;
  const { filter, problem } = filterOf(context);
  if (problem) return problem;
  const byFingerprint = new Map(known.map((handle) => [handle.fingerprint, handle]));
  const byOwner = new Map(known.map(({ owner, user }) => [owner, user]));
  // Events of the first release do not name the handle's owner.
  const ownerIn = ({ handleOwner, handles: [print = ""] = [] }: AuditEvent) =>
    handleOwner ?? byFingerprint.get(print)?.owner;
  const redact = (attempt: AuditEvent): AuditEvent | undefined => {
    const { at, event, reason, owner, server, kind, handles } = attempt;
    if (reason !== "foreign") return undefined;
    if (isOperator) return attempt;
    const isOnTheirs = ownerIn(attempt) === viewer.owner && owner !== viewer.owner;
    return isOnTheirs ? { at, event, server, kind, handles, handleOwner: viewer.owner } : undefined;
  };
  const where = (attempt: AuditEvent) => {
    const { user, name, email, server, kind, handles: [print = ""] = [] } = attempt;
    const owner = byFingerprint.get(print);
    return (
      search.isHandle(print) ||
      search.matches(handleId(print), user, name, email, server, kind, owner?.user, owner?.name, owner?.email)
    );
  };
  const page = await auditPage(state, { cursor: filter.cursor, redact, where }, MAX_ATTEMPTS);
  const owners = await new People(state.vault).named(
    page.events.map(ownerIn).map((owner) => ({
      owner,
      user: owner === viewer.owner ? viewer.principal.subject : byOwner.get(owner ?? ""),
    })),
  );
  const rows = page.events.map(
    ({ at, event, server = "", tool, method, handles: [print = ""] = [], ...caller }, index) => [
      time(at),
      isOperator ? person(caller) : "Someone else",
      [
        linkTo(context, handleId(print)),
        byFingerprint.get(print)?.status !== "live" && html` <small>ended</small>`,
      ],
      owners[index]?.user ? person(owners[index]) : "No longer known",
      isOperator && html`<code>${tool ?? method}</code> on ${named(server)}`,
      event === "call.watched"
        ? html`<span class="tag warn">Watched</span>`
        : html`<span class="tag bad">Refused</span>`,
    ],
  );
  return [
    rows.length > 0
      ? table(["When", "By", "Handle", "Owner", isOperator ? "Call" : "", ""], rows)
      : empty("None", "No attempt on someone else's handle was found."),
    pager(context, "handles", page),
  ];
}

function linkTo(context: PageContext, id: string): Html {
  return html`<a class="mono" href="${pathTo(context, "activity", { q: id })}">${id}</a>`;
}
