// The cards that show who is exposed, with all that clearing would forget.
import { type Clearable, clearableOf, clearExposure } from "../../app/operator/clearing.js";
import { type Exposed, findExposures } from "../../app/operator/exposure.js";
import type { Source } from "../../guard/taint/source.js";
import { form, inConsole, person, time } from "../components.js";
import { type Notice, type PageContext, pathTo } from "../context.js";
import { type Content, type Html, html, named, quoted } from "../html.js";
import { sourceQuote } from "./evidence.js";

const MAX_CARDS = 10;
/** With more to list than this, a card leads to a page of its own, and the button is there. */
const MAX_ON_CARD = 20;

/** `isWanted` chooses among those that the viewer may see. */
export async function exposureCards(
  context: PageContext,
  isWanted: (entry: Exposed) => boolean,
  inFull = false,
): Promise<Content> {
  const exposed = (await findExposures(context.state, { owner: context.viewer.scope })).filter(isWanted);
  const cards = [];
  for (const entry of exposed.slice(0, MAX_CARDS))
    cards.push(card(context, entry, await clearableOf(context.state, entry.owner), inFull));
  const more = exposed.length - MAX_CARDS;
  return [
    cards,
    more > 0 && html`<p class="hint">${more} more users are exposed. Search for one by name.</p>`,
  ];
}

export async function submitClearing(context: PageContext, fields: URLSearchParams): Promise<Notice> {
  const { state, viewer } = context;
  const entry = (await findExposures(state, { owner: viewer.scope })).find(
    ({ owner }) => owner === fields.get("owner"),
  );
  const shown = entry && { ...(await clearableOf(state, entry.owner)), version: fields.get("version") ?? "" };
  return shown && (await clearExposure(state, entry, shown, inConsole(context)))
    ? { tone: "good", text: "Cleared. What was flagged so far will not flag again." }
    : { tone: "bad", text: "Nothing was cleared: the exposure has changed. Look at it again." };
}

function card(context: PageContext, entry: Exposed, clearable: Clearable, inFull: boolean): Html {
  const { owner, flaggedUntil } = entry;
  const { version, flagged, outsiders, files, traced, privateData } = clearable;
  const whose =
    owner === context.viewer.owner ? "Your agent" : html`The agent of <strong>${person(entry)}</strong>`;
  const lapse = flaggedUntil && context.config.gate !== "strict" && html`It lapses ${time(flaggedUntil)}. `;
  const count = [outsiders, files, privateData, ...traced.map(({ values }) => values)].flat().length;
  const isListed = inFull || count <= MAX_ON_CARD;
  const action = isListed
    ? form(context, { owner, version }, html`<button>Clear exposure</button>`)
    : html`<a href="${pathTo(context, "activity", { exposure: owner })}">See all ${count} entries, and clear them</a>`;
  return html`<section class="card padded stack exposure">
    <div class="row">
      <div class="grow">
        <h2>${whose} ${flaggedUntil ? "was shown text that looks planted" : "has read untrusted text"}</h2>
        <p class="hint">${lapse}Clear it only once the conversation that read this is over.</p>
      </div>
      ${action}
    </div>
    ${flagged.map((source) => sourceQuote(source))}
    ${isListed && forgotten(clearable)}
  </section>`;
}

function forgotten({ flagged, hasOlderFlags, outsiders, files, traced, privateData }: Clearable): Content {
  const from = ({ about, via, server, at }: Source) =>
    html`${about && html`${named(about)}, from `}<code>${via}</code> on ${named(server)}, ${time(at)}`;
  const marked = (value: string) => html` <mark class="traced foreign">${quoted(value)}</mark>`;
  const items = [
    ...(hasOlderFlags ? ["Any older flagged texts, of which no quote is kept"] : []),
    ...traced.map(
      (source) =>
        html`Values traced to ${from(source)}:${source.values.map(marked)}${source.unlisted > 0 && ` and ${source.unlisted} more`}`,
    ),
    ...outsiders.map((source) => html`An outsider's text: ${from(source)}`),
    ...files.map((source) => html`Instructions in a file: ${from(source)}`),
    ...privateData.map((source) => html`Private data: ${from(source)}`),
  ];
  return (
    items.length > 0 &&
    html`<h3>Clearing ${flagged.length > 0 && "also "}forgets</h3><ul class="clearable">${items.map((item) => html`<li>${item}</li>`)}</ul>`
  );
}
