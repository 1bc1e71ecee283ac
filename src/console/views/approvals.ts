import { isApprover, mayAnswer } from "../../app/approvals/answerers.js";
import { describeAnswer, ONLY_ONCE, type RequestSummary } from "../../guard/approvals/answers.js";
import { answerApproval, cursorOf, findRequest, pendingApprovals } from "../../guard/approvals/approvals.js";
import type { Approval } from "../../guard/approvals/decisions.js";
import { DECISIONS, type Decision, type Question } from "../../guard/approvals/question.js";
import { empty, form, inConsole, person, time } from "../components.js";
import { type PageContext, pathTo, type View } from "../context.js";
import { type Content, type Html, html, named } from "../html.js";
import { argumentList, sourceList } from "./evidence.js";

/** An agent in a loop can ask thousands of times. */
const PAGE_SIZE = 20;

const BUTTONS: Record<Decision, { label: string; style: string }> = {
  deny: { label: "Deny", style: "danger" },
  allow_once: { label: "Allow once", style: "allows primary" },
  allow_tool: { label: "Allow this tool", style: "allows quiet" },
  allow_destination: { label: "Allow this destination", style: "allows quiet" },
  allow_server: { label: "Allow this server", style: "allows quiet" },
};

export const approvals: View = {
  path: "approvals",
  title: "Approvals",
  about: "These calls have not run. Allow one only if it is what you asked for.",
  icon: html`<path d="M12 3 4.5 6v5.5c0 4.5 3 7.8 7.5 9.5 4.5-1.7 7.5-5 7.5-9.5V6z"/><path d="m9 12 2.2 2.2L15.2 10"/>`,

  async show(context) {
    const list = approvalList(context, await waitingFor(context));
    if (context.query.has("id"))
      return [
        list,
        empty("This request is not waiting", "It was answered, has expired, or is someone else's."),
        html`<p><a href="${pathTo(context, "approvals")}">All waiting calls</a></p>`,
      ];
    const title = context.query.has("after") ? "Nothing more is waiting" : "Nothing is waiting";
    return [list, empty(title, "A call that the gate holds appears here at once.")];
  },

  async submit(context, fields) {
    const { state, viewer } = context;
    const request = await findRequest(state.vault, fields.get("id") ?? "");
    const choices = request && !("answer" in request) ? request.question.choices : DECISIONS;
    const decision = choices.find((choice) => choice === fields.get("decision"));
    const who = { answeredBy: viewer.principal.subject };
    const standing =
      request && decision && isForViewer(context, request)
        ? await answerApproval(state, request, decision, inConsole(context), who)
        : undefined;
    if (!standing) return { tone: "bad", text: "Nothing was changed: that request is no longer waiting." };
    // The same answer twice, as from a double click, is one answer.
    if (standing.answer.decision !== decision)
      return { tone: "bad", text: `Nothing was changed. ${describeAnswer(standing)}` };
    if (decision === "deny") return { tone: "good", text: "Denied. The call will not run." };
    const allowed = standing.answer.onlyOnce ? `Allowed. ${ONLY_ONCE}` : "Allowed.";
    return { tone: "good", text: `${allowed} If the agent has stopped, tell it to repeat the call.` };
  },
};

/** All that a viewer may see and answer. */
export async function waitingFor(context: PageContext): Promise<Approval[]> {
  const { state, viewer, config } = context;
  // Every open tab asks each second, so most read only their own.
  const pending = await pendingApprovals(
    state.vault,
    isApprover(config, viewer.principal) ? undefined : viewer.scope,
  );
  return pending.filter((approval) => isForViewer(context, approval));
}

function isForViewer({ state, viewer, host, config }: PageContext, request: RequestSummary): boolean {
  return host === "console" || mayAnswer(state.vault, config, viewer.principal, request);
}

/** The one call that the query's `id` names, or the page that starts `after` a call. */
export function approvalList(context: PageContext, waiting: Approval[]): Html {
  const [only, after] = [context.query.get("id"), context.query.get("after") ?? ""];
  const start = waiting.filter((approval) => cursorOf(approval) <= after).length;
  const shown =
    only === null ? waiting.slice(start, start + PAGE_SIZE) : waiting.filter(({ id }) => id === only);
  // An answer leads back to this page.
  const action = pathTo(context, "approvals", after ? { after } : {});
  const cards = shown.map((approval) => card(context, approval, action));
  const links = only === null && pageLinks(context, waiting, start, start + shown.length);
  return html`<div id="waiting" aria-live="polite" data-count="${waiting.length}">${cards}</div>
    <p id="pages" class="row">${links}</p>`;
}

function pageLinks(context: PageContext, waiting: Approval[], start: number, end: number): Content {
  if (start === 0 && end === waiting.length) return undefined;
  const link = (label: string, last?: Approval) =>
    html`<a href="${pathTo(context, "approvals", last ? { after: cursorOf(last) } : {})}">${label}</a>`;
  return [
    start > 0 && link("Older calls", waiting[start - PAGE_SIZE - 1]),
    html`<small>${end > start ? `${start + 1} to ${end} of ${waiting.length}` : `${waiting.length} waiting`}</small>`,
    end < waiting.length && link("Newer calls", waiting[end - 1]),
  ];
}

function card(context: PageContext, { id, owner, expiresAt, question }: Approval, postTo: string): Html {
  const { server, action, acts, reason, summary } = question;
  const whose =
    owner === context.viewer.owner ? "Your agent" : html`The agent of <strong>${person(question)}</strong>`;
  return html`<article class="card call" id="call-${id}" aria-labelledby="title-${id}">
    <header>
      <h2 id="title-${id}">${whose} wants to run <code class="tool">${action}</code> on <strong>${named(server)}</strong></h2>
      <small>Request <code>${id}</code> · expires ${time(expiresAt)}</small>
    </header>
    <div class="evidence">
      <section class="stack"><h3>Arguments</h3>${argumentList(question)}</section>
      <section class="stack">
        <h3>Why you are asked</h3>
        ${summary && html`<p><strong>It ${named(summary)}.</strong></p>`}
        <p>${acts.replace(/^./, (first) => first.toUpperCase())}, and ${reason}.</p>
        ${sourceList(question)}
      </section>
    </div>
    ${form(context, { id }, buttons(question), postTo)}
  </article>`;
}

function buttons({ choices }: Question): Html {
  const button = (choice: Decision) =>
    html`<button name="decision" value="${choice}" class="${BUTTONS[choice].style}">${BUTTONS[choice].label}</button>`;
  const lasting = choices.filter((choice) => choice === "allow_tool" || choice === "allow_server");
  return html`<fieldset>
    <legend class="unspoken">Decision</legend>
    ${button("deny")}${button("allow_once")}
    ${lasting.length > 0 && html`<span class="lasting"><small>Until something new is flagged:</small>${lasting.map(button)}</span>`}
    ${choices.includes("allow_destination") && html`<span class="lasting"><small>For 30 days:</small>${button("allow_destination")}</span>`}
    <small class="outcome">Answered elsewhere, or expired.</small>
    <p class="ignored warn" role="status"></p>
  </fieldset>`;
}
