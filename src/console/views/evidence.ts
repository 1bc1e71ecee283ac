import type { Source } from "../../gate/exposure.js";
import type { Question } from "../../gate/question.js";
import { type Html, html, named, quoted } from "../html.js";
import { time } from "../parts.js";

export function argumentList({ arguments: args, omitted }: Question): Html {
  if (args.length === 0) return html`<p class="hint">The call has none.</p>`;
  const rows = args.map(({ name, json, length }) => {
    const missing = length - json.length;
    // A whole string reads better without JSON's escapes.
    const text = missing === 0 && json.startsWith('"') ? JSON.parse(json) : json;
    return html`<dt>${named(name)}</dt>
      <dd><span class="foreign">${quoted(text)}</span>${missing > 0 && unshown(`${missing} more characters`)}</dd>`;
  });
  return html`<dl class="arguments">${rows}</dl>${omitted > 0 && unshown(`${omitted} more arguments`)}`;
}

/** What the agent read, and where. */
export function sourceQuote({ at, server, via, rule, excerpt }: Source): Html {
  return html`<figure class="source">
    <figcaption>From <code>${via}</code> on ${named(server)}, ${time(at)} ${rule && html`<span class="tag warn">${rule}</span>`}</figcaption>
    ${excerpt && html`<blockquote class="foreign"><mark class="warn">${quoted(excerpt)}</mark></blockquote>`}
  </figure>`;
}

function unshown(what: string): Html {
  return html`<p><span class="tag bad">Not shown: ${what}</span></p>`;
}
