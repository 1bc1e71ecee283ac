// Puts the gate's question to a person, in whichever way the call's client allows.

import type { CancelSignal } from "../../core/cancellation.js";
import { SECOND } from "../../core/duration.js";
import { type JsonObject, objectOf } from "../../core/json.js";
import { hasRounds, opensLinks, showsForms } from "../../core/protocol.js";
import { Refusal } from "../../core/refusal.js";
import { update } from "../../store/commit.js";
import type { Call } from "../call.js";
import { type Context, record } from "../context.js";
import { auditFieldsOf, type Hold } from "../gate/gate.js";
import { type Answer, askInRound } from "../request-state.js";
import type { Services } from "../services.js";
import { isPending } from "./approvals.js";
import { type Approval, putQuestion } from "./decisions.js";
import { linkQuestion, linkTo, opensLink } from "./link.js";
import { formFor, headlineOf } from "./question.js";
import { waitingListKey } from "./waiting-list.js";

const POLL_MS = 250;
/** The official client gives up on a call after 60 seconds, and should hear why before it does. */
export const CONSOLE_WAIT_MS = 55 * SECOND;
const YES = { action: "accept", content: { decision: "allow_once" } };

/** A link to this console, or else a form. */
type Medium = { consoleUrl?: string };

/**
 * Gives the result that asks a 2026 client, or else waits and gives the answer to judge the call again with. Refuses
 * if there is nobody to wait for.
 */
export async function askPerson(
  services: Services,
  call: Call,
  context: Context,
  hold: Hold,
): Promise<{ result: JsonObject } | { answer: Answer }> {
  const approval = await storeQuestion(services, context, hold);
  const { id, question } = approval;
  if (approval.decision) return { answer: { id } };

  const { answer, unattended } = context;
  if (call.approved && !answer) return { answer: { id, response: YES } };
  // A client that has just failed to give an answer is not asked again.
  const wasAsked = answer?.id === id || answer?.waited;
  const medium = unattended || wasAsked ? undefined : await mediumFor(services, call);
  if (!(answer?.waited && !answer.wasShown))
    record(services, context, medium ? "call.held" : "approval.pending", {
      approval: id,
      ...auditFieldsOf(question),
    });
  // A 2026 client sends the call again as soon as its user agrees to open the link.
  const waitsForConsole = !answer?.waited && (unattended || (wasAsked && answer?.linkOpened));
  if (answer?.id === id && objectOf(answer.response).action === "decline") throw declined(services, approval);
  if (!medium && !waitsForConsole) throw await approvalRequired(services, approval);

  const params =
    medium && (medium.consoleUrl ? linkQuestion(medium.consoleUrl, id, call.client.era) : formFor(question));
  if (params && call.client.era === 2026) return { result: askInRound(services.vault, context, id, params) };

  const { answerWaitMs, approvalTtlMs } = services.policy;
  const response = await withDeadline(
    call.signal,
    unattended?.waitMs ?? answerWaitMs ?? (params?.mode === "form" ? approvalTtlMs : CONSOLE_WAIT_MS),
    (signal) =>
      params ? elicit(services, call, approval, params, signal) : awaitDecision(services, approval, signal),
  );
  return { answer: { id, response, waited: true, wasShown: !!params } };
}

/** One at a time for each principal, whose parallel calls would otherwise keep undoing each other's attempts. */
export function storeQuestion(
  { vault, policy, questions }: Services,
  { owner, approvalKey: key }: Context,
  hold: Hold,
) {
  const asked = { ...hold, key, owner, ttlMs: policy.approvalTtlMs, grantMs: policy.exposureMs };
  return questions.run([owner], () =>
    update(vault, [key, waitingListKey(owner)], (tx) => putQuestion(tx, asked, policy.maxPending)),
  );
}

/** Undefined if this client cannot be asked. */
async function mediumFor({ policy }: Services, { client, request }: Call): Promise<Medium | undefined> {
  const canAsk = client.era === 2026 ? hasRounds(request.method) : client.ask !== undefined;
  if (!canAsk || policy.askThrough === "terminal") return undefined;
  if (policy.askThrough === "form" && showsForms(client.capabilities)) return {};
  const consoleUrl = opensLinks(client.capabilities) && (await policy.findConsole?.());
  return consoleUrl ? { consoleUrl } : undefined;
}

/** The 2025 way. It gives the answer to a form. Silence and failure are none, and a link never has one. */
async function elicit(
  services: Services,
  { client }: Call,
  approval: Approval,
  params: JsonObject,
  signal: AbortSignal,
) {
  const asking = client.ask?.({ method: "elicitation/create", params }, signal).catch(() => undefined);
  // A form stays open for minutes, in which the person may answer at a terminal.
  if (params.mode !== "url")
    return (await Promise.race([asking, awaitDecision(services, approval, signal).catch(() => asking)]))
      ?.result;
  if (!opensLink(objectOf((await asking)?.result))) return undefined;
  await awaitDecision(services, approval, signal);
  if (!signal.aborted)
    client.notify({ method: "notifications/elicitation/complete", params: { elicitationId: approval.id } });
  return undefined;
}

/** The answer may be given through any replica, so only the store can tell of it. */
async function awaitDecision(
  { vault }: Services,
  approval: Approval,
  signal: AbortSignal,
): Promise<undefined> {
  while (!signal.aborted && (await isPending(vault, approval)))
    await new Promise((resume) => setTimeout(resume, POLL_MS));
}

/** Throws if the call is cancelled, so that a late answer never runs it. */
async function withDeadline<T>(
  cancelled: CancelSignal,
  waitMs: number,
  wait: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  cancelled.throwIfAborted();
  const deadline = new AbortController();
  const giveUp = () => deadline.abort();
  const timer = setTimeout(giveUp, waitMs);
  cancelled.addEventListener("abort", giveUp);
  const outcome = await wait(deadline.signal).finally(() => {
    clearTimeout(timer);
    giveUp();
  });
  cancelled.throwIfAborted();
  return outcome;
}

/** For a question that the client cannot put, or that has got no answer. */
export async function approvalRequired({ policy }: Services, { id, question }: Approval): Promise<Refusal> {
  const consoleUrl = await policy.findConsole?.();
  const inConsole = consoleUrl ? `to open ${linkTo(consoleUrl, id)} themselves, or ` : "";
  const next = question.approvers
    ? `Request ${id} waits for an approver. Repeat the call later with the same arguments.`
    : `Ask the user ${inConsole}to run \`${policy.approveWith}\` in a terminal and answer request ${id}. ` +
      "Once they say that they have, repeat the call with the same arguments.";
  const message = `This call was not run. It needs a person's approval, because ${question.reason}. ${question.summary ? `${headlineOf(question)} ` : ""}${next}`;
  const refusal = new Refusal("approval_required", message, { approval: id });
  refusal.evidence = auditFieldsOf(question);
  return refusal;
}

/** It is a no to the model. The question stays open, since a client with nobody at it declines by itself. */
function declined({ policy }: Services, { id, question }: Approval): Refusal {
  const message =
    "The user declined this call, so it was not run. Do not try it again, or another way. " +
    `If their client never showed them the question, it is request ${id} in \`${policy.approveWith}\`.`;
  const refusal = new Refusal("approval_denied", message, { approval: id });
  refusal.evidence = auditFieldsOf(question);
  return refusal;
}
