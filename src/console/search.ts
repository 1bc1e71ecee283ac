// A page's search box. What is typed there may be a leaked handle, so it is posted, and the address has it only sealed.
import { fingerprintsFor } from "../app/operator/handles.js";
import { clientIdOf } from "../guard/request-ids.js";
import { HttpError } from "../proxy/http/reading.js";
import { form } from "./components.js";
import type { PageContext } from "./context.js";
import { type Content, type Html, html } from "./html.js";

const MAX_LENGTH = 500;
/** A request's id as the trail has it. Any other is a client's and could be a handle, so the address gets its keyed hash. */
const OWN_ID = /^(?:[\da-f]{10}|[\da-f]{12})$/i;

export interface Search {
  text: string;
  /** Whether these texts hold all the words that were searched for. */
  matches(...texts: (string | undefined)[]): boolean;
  /** Whether the search is the value or the alias of the handle with this keyed hash. */
  isHandle(fingerprint: string): boolean;
}

/** `beside` stands next to the box, and `below` under it. Their fields go into the address unsealed. */
export function searchForm(context: PageContext, label: string, beside?: Content, below?: Content): Html {
  const fields = html`<div class="search" role="search">
    <div class="row">
      <input class="grow" type="search" name="q" value="${searchText(context)}" placeholder="${label}" aria-label="${label}"
        maxlength="${MAX_LENGTH}" autocomplete="off" spellcheck="false">
      ${beside}<button>Search</button>
    </div>
    ${below}
  </div>`;
  return form(context, {}, fields);
}

/** The query of the page that answers a posted search. */
export function queryOfSearch(context: PageContext, posted: URLSearchParams): URLSearchParams {
  const given = [...posted].filter(([name, value]) => value.trim() && name !== "q" && name !== "token");
  const query = new URLSearchParams(
    given.map(([name, value]): [string, string] => [name, value.trim().slice(0, MAX_LENGTH)]),
  );
  const request = query.get("request");
  if (request && !OWN_ID.test(request)) query.set("request", clientIdOf(context.state.vault, request));
  const text = posted.get("q")?.trim().slice(0, MAX_LENGTH);
  if (text) query.set("search", context.state.vault.seal(purposeOf(context), text));
  return query;
}

export async function searchOf(context: PageContext): Promise<Search> {
  const text = searchText(context);
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const handles = text ? await fingerprintsFor(context.state.vault, text, context.viewer.scope) : [];
  return {
    text,
    matches(...texts) {
      const all = texts.join(" ").toLowerCase();
      return words.every((word) => all.includes(word));
    },
    isHandle: (fingerprint) => handles.includes(fingerprint),
  };
}

/** The console's own links give their words as `q`. */
function searchText(context: PageContext): string {
  const sealed = context.query.get("search");
  if (sealed === null) return context.query.get("q")?.trim() ?? "";
  const text = context.state.vault.tryUnseal<string>(purposeOf(context), sealed);
  if (text === undefined)
    throw new HttpError(404, "This link holds someone else's search. Search for it yourself.");
  return text;
}

function purposeOf({ viewer }: PageContext): string {
  return `console/search/${viewer.owner}`;
}
