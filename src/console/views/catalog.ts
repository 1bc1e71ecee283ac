import { type Change, PinChanges } from "../../guard/catalog/changes.js";
import { labelOf } from "../../guard/catalog/definition.js";
import { markWords } from "../../guard/catalog/word-diff.js";
import { empty, form, inConsole, time } from "../components.js";
import type { PageContext, View } from "../context.js";
import { type Html, html, named } from "../html.js";

const MAX_SHOWN = 50;
const LINES = { "+": "added", "-": "removed", " ": "kept", "…": "gap" } as const;

export const catalog: View = {
  path: "catalog",
  title: "Catalog",
  about:
    "Definitions that changed after they were pinned. Each is withheld from every user until it is accepted.",
  icon: html`<path d="M6 3.5h8l4.5 4.5v12.5H6z"/><path d="M12 8.5v5M9.5 11h5M9.5 16.5h5"/>`,
  isFor: ({ viewer }) => viewer.isOperator,

  async show(context) {
    const changes = await new PinChanges(context.state.vault, context.state.audit).pending();
    if (changes.length === 0)
      return empty("No changes", "No tool, prompt or page is waiting to be accepted.");
    return [
      changes.slice(0, MAX_SHOWN).map((change) => card(context, change)),
      changes.length > MAX_SHOWN &&
        html`<p class="hint">${changes.length - MAX_SHOWN} more changes follow these.</p>`,
    ];
  },

  async submit(context, fields) {
    const changes = new PinChanges(context.state.vault, context.state.audit);
    if (
      !(await changes.accept(fields.get("id") ?? "", {
        where: inConsole(context),
        keepOld: fields.has("both") || "until replaced",
      }))
    )
      return { tone: "bad", text: "Nothing was accepted: it has changed again, or was accepted elsewhere." };
    return { tone: "good", text: "Accepted. A client sees it when it next lists or reconnects." };
  },
};

function card(context: PageContext, change: Change): Html {
  const { id, server, status, seenAt, revertedAt, diff } = change;
  const lines = markWords(diff).map(({ mark, parts }) => {
    const words = parts.map(({ text, isChanged }) =>
      !isChanged ? text : mark === "+" ? html`<ins>${text}</ins>` : html`<del>${text}</del>`,
    );
    return html`<li class="${LINES[mark]}"><span>${mark}</span><span class="foreign">${words}</span></li>`;
  });
  const buttons = html`<fieldset>
    <button class="allows primary">Accept</button>
    ${status === "changed" && html`<button class="allows quiet" name="both" value="yes">Accept both old and new</button>`}
    <p class="ignored warn" role="status"></p>
  </fieldset>`;
  return html`<article class="card call">
    <header>
      <h2><code class="tool">${labelOf(change)}</code> ${status === "new" ? "is new" : "has changed"} on <strong>${named(server)}</strong></h2>
      <small>Change <code>${id}</code> · seen ${time(seenAt)}</small>
    </header>
    ${revertedAt && html`<p class="reverted warn">The server went back to the pinned definition ${time(revertedAt)}, so this need not be accepted. If you do, the pinned one works until the server gives this one again.</p>`}
    <ol class="diff">${lines}</ol>
    ${form(context, { id }, buttons)}
  </article>`;
}
