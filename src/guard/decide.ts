// The decision on a call, as a plain function of its context and of what the store held.

import { MINUTE } from "../core/duration.js";
import { objectOf } from "../core/json.js";
import { orRefusal, Refusal } from "../core/refusal.js";
import type { Sliced } from "../core/slices.js";
import { expiresAt } from "../handles/lifetime.js";
import { renewBinding } from "../handles/repository.js";
import type { AuditEvent } from "../store/audit.js";
import type { Transaction } from "../store/transaction.js";
import {
  type Approval,
  closeApproval,
  getApproval,
  recordDecision,
  rememberDenial,
  spendContinuation,
} from "./approvals/decisions.js";
import { DECISIONS, decisionIn } from "./approvals/question.js";
import type { Context } from "./context.js";
import { auditFieldsOf, type Hold, holdFor } from "./gate/gate.js";
import { type CheckedHandles, checkHandles } from "./handles/check.js";
import { refuseOwnFiles } from "./own-files-rule.js";
import { refusePlaceholders } from "./placeholders.js";
import { scan, shapesIn } from "./scan.js";
import type { Label } from "./taint/labels.js";
import { taintOf } from "./taint/ledger.js";
import { idsOf, ownLabels } from "./taint/match.js";
import type { Sink } from "./taint/sinks.js";
import { refuseForbidden } from "./tool-rules.js";

/** A handle that would expire sooner than this is renewed before the server starts on the call. */
const LONG_CALL_MS = 10 * MINUTE;

/** A call that has passed every check but, if it has a `hold`, the gate. */
export interface Admission extends CheckedHandles {
  hold?: Hold;
  /** A person said yes to it. */
  approved: boolean;
  /** The values in it that no server has shown the agent. */
  ownLabels: Label[];
  /** It fetches one record by a value that another record gave as a field, such as a ticket's own customer. */
  isLookup: boolean;
}

/** `events` are for the audit trail, once the transaction has committed. */
export interface Decided {
  outcome: Admission | Refusal;
  events: Omit<AuditEvent, "at">[];
}

export function* decide(tx: Transaction, context: Context): Sliced<Decided> {
  const events: Decided["events"] = [];
  try {
    return { outcome: yield* runChecks(tx, context, events), events };
  } catch (error) {
    // A person's no, or the late use of a handle, is stored although the call is refused.
    if (error instanceof Refusal) return { outcome: error, events };
    throw error;
  }
}

function* runChecks(tx: Transaction, context: Context, events: Decided["events"]): Sliced<Admission> {
  const { policy, server, uses, continuation } = context;
  // With `watchOnly`, a refusal of the gate or of a binding is recorded in place of being made.
  const refuse = (refusal: Refusal) => {
    if (!policy.watchOnly || refusal.code === "store_unavailable") throw refusal;
    events.push({ event: "call.watched", ...refusal.forAudit() });
  };

  const approval = policy.watchOnly ? undefined : personsDecision(tx, context, events);
  yield* refuseOwnFiles(context);
  const { payload, passages, shapes: usual } = context.scan;
  const shapes = shapesIn(tx, usual);
  const { candidates } =
    shapes === usual ? context.scan : yield* scan(tx.secrets, server.name, payload, shapes, uses, passages);
  const { presented, mentioned } = yield* checkHandles(tx, context, candidates, refuse);
  yield* refusePlaceholders(tx, context, { presented, mentioned });
  const forbidden = orRefusal(() => refuseForbidden(context));
  if (forbidden) refuse(forbidden);

  const approved =
    approval?.decision !== undefined || (!!continuation && spendContinuation(tx, continuation));
  // A question that the client was given and left unanswered is no yes, even if the exposure has gone meanwhile.
  const isUnanswered = approval && approval.id === context.answer?.id;
  let hold =
    approved || forbidden
      ? undefined
      : isUnanswered
        ? { question: approval.question, epoch: approval.epoch, lasting: approval.lasting }
        : yield* holdFor(tx, context, { presented, mentioned });
  if (hold && (policy.watchOnly || (context.unattended && !context.unattended.approvers))) {
    refuse(withNobodyToAsk(hold, context));
    hold = undefined;
  }
  if (hold) return { presented, mentioned, hold, approved, ownLabels: [], isLookup: false };

  if (approval) closeApproval(tx, approval);
  for (const { key, binding } of presented)
    if (expiresAt(binding) - tx.now < LONG_CALL_MS) renewBinding(tx, key, binding);
  const { ownLabels, isLookup } = originOfValues(tx, context);
  return { presented, mentioned, hold, approved, ownLabels, isLookup };
}

/** Where the call's values came from, which has to be read before its result can label them. */
export function originOfValues(
  tx: Transaction,
  { policy, sinks: found, scopes, readOnly }: Context,
): Pick<Admission, "ownLabels" | "isLookup"> {
  const sinks = (policy.gate === "traced" && found?.sinks) || [];
  if (sinks.length === 0) return { ownLabels: [], isLookup: false };
  const taint = taintOf(tx, scopes.judgedBy);
  const isField = (sink: Sink) =>
    sink.role === "whole" && sink.kind !== "path" && taint.trustOf(idsOf(sink)[0] ?? "")?.field;
  return { ownLabels: ownLabels(sinks, taint, readOnly), isLookup: readOnly && sinks.some(isField) };
}

/** Read first, on every call, so that a no holds whatever has been cleared or allowed since. Gives a yes or an open question. */
function personsDecision(tx: Transaction, context: Context, events: Decided["events"]): Approval | undefined {
  const { approvalKey, answer, policy, unattended } = context;
  let approval = getApproval(tx, approvalKey);
  // What a person said at the terminal meanwhile comes first.
  const said =
    unattended || approval?.decision
      ? undefined
      : decisionIn(answer?.response, approval?.question.choices ?? DECISIONS);
  // A client may decline by itself, so the question stays open. The call just cannot run without a yes.
  const isDeclined = !approval?.decision && objectOf(answer?.response).action === "decline";
  if (said && approval && (approval.id === answer?.id || said === "deny")) {
    events.push(recordDecision(tx, approval, said, { where: "in the client" }));
    approval = { ...approval, decision: said };
  } else if (said === "deny" || isDeclined) rememberDenial(tx, approvalKey, policy.approvalTtlMs);
  if (said !== "deny" && approval?.decision !== "deny") return approval;
  throw new Refusal(
    "approval_denied",
    "The user denied this call, so it was not run. Do not try it another way.",
  );
}

function withNobodyToAsk({ question }: Hold, { policy }: Context): Refusal {
  const message = `This call was not run. It needs a person's approval, because ${question.reason}, and nobody attends this agent. Do not try it another way.`;
  const refusal = new Refusal(policy.watchOnly ? "approval_required" : "policy_denied", message);
  refusal.evidence = auditFieldsOf(question);
  return refusal;
}
