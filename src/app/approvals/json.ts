// A held call as the approvals API and the webhook show it.
import type { AnsweredRequest, RequestSummary } from "../../guard/approvals/answers.js";
import type { Approval } from "../../guard/approvals/decisions.js";
import { describeQuestion, sourcesToQuote } from "../../guard/approvals/question.js";

/** Whose call it is and who may answer. It has nothing from the arguments, which may hold secrets and handles. */
export function summaryJson({ question }: RequestSummary) {
  const { user, caller, name = caller?.name, email = caller?.email, server, action, approvers } = question;
  return { user, name, email, issuer: caller?.issuer, server, tool: action, approvers };
}

export function requestJson(request: Approval | AnsweredRequest) {
  const { id } = request;
  if ("answer" in request) return { id, status: "answered", ...summaryJson(request), answer: request.answer };
  const { askedAt, expiresAt, question } = request;
  const { choices, omitted, reasons, reason, summary, traced } = question;
  return {
    id,
    status: "pending",
    ...summaryJson(request),
    askedAt,
    expiresAt,
    choices,
    text: describeQuestion(question),
    arguments: question.arguments,
    omitted,
    reasons,
    reason,
    summary,
    traced,
    sources: sourcesToQuote(question).map(({ at, server, via, excerpt }) => ({ at, server, via, excerpt })),
  };
}
