// Whether a call may run without a person, and what they are asked if not.
import type { Sliced } from "../../core/slices.js";
import type { Transaction } from "../../store/transaction.js";
import { type Approval, denialKey } from "../approvals/decisions.js";
import { type Decision, listArguments, type Question } from "../approvals/question.js";
import type { Context } from "../context.js";
import type { CheckedHandles } from "../handles/check.js";
import { getExposure, grantFor, grantsOf } from "../taint/exposure.js";
import { type Intent, intentOf } from "../taint/intent.js";
import { taintOf } from "../taint/ledger.js";
import { exposeAfterLoss } from "../taint/lost-store.js";
import { hasUnlisted } from "./allow-list.js";
import { byConsequence } from "./consequence.js";
import { byDestination } from "./destination.js";
import { byFlag, byStrictness } from "./flag.js";
import { byLeak } from "./leak.js";
import type { ApprovalReason, Evidence, GateRule } from "./reason.js";

/** A call that waits for a person, with what each lasting answer would allow. */
export type Hold = Pick<Approval, "question" | "epoch" | "lasting">;

/** The rules of each mode. The first that gives a reason is the one that the person reads first. */
const RULES: Record<Context["policy"]["gate"], GateRule[]> = {
  off: [],
  flagged: [byFlag],
  traced: [byLeak, byFlag, byDestination, byConsequence],
  strict: [byFlag, byStrictness],
};
/** These hold in every mode, and also for a tool whose policy is `allow`. */
const ALWAYS: GateRule[] = [byConfiguration, byEarlierDenial];

/** Undefined if the call may run. */
export function* holdFor(
  tx: Transaction,
  context: Context,
  handles: CheckedHandles,
): Sliced<Hold | undefined> {
  const { policy, toolPolicy, scopes } = context;
  if (context.acts) exposeAfterLoss(tx, context, policy);
  const exposures: Evidence["exposures"] = [];
  for (const scope of scopes.judgedBy) {
    const exposure = getExposure(tx, scope);
    if (exposure) exposures.push({ scope, exposure });
  }
  let intent: Intent | undefined;
  const evidence: Evidence = {
    tx,
    context,
    handles,
    exposures,
    taint: taintOf(tx, scopes.judgedBy),
    intent: () => (intent ??= intentOf(tx, scopes.conversation)),
  };

  const reasons: ApprovalReason[] = [];
  for (const rule of toolPolicy.policy === "allow" ? ALWAYS : [...ALWAYS, ...RULES[policy.gate]]) {
    const found = rule(evidence);
    const reason = found && "next" in found ? yield* found : found;
    if (reason) reasons.push(reason);
  }
  const [first] = reasons;
  return first && holdOf(first, reasons, evidence);
}

/** Undefined if a person's earlier answer covers the call. */
function holdOf(
  first: ApprovalReason,
  reasons: ApprovalReason[],
  { tx, context, exposures }: Evidence,
): Hold | undefined {
  const { user, server, action, args, acts, effect, unattended } = context;
  // To allow a shell one kind of act is not to allow it every other.
  const tool =
    effect.parsedAs && effect.acts.length > 0
      ? `${action} ${effect.acts.map(({ act }) => act).join()}`
      : action;
  const grants = {
    allow_tool: grantFor(tx.secrets, server.name, tool),
    allow_server: grantFor(tx.secrets, server.name),
  };
  const isGrantable = exposures.length > 0 && reasons.every((reason) => reason.isGrantable);
  const isGranted = (grant: string) =>
    exposures.every(({ exposure }) => grantsOf(exposure, tx.now).includes(grant));
  if (isGrantable && Object.values(grants).some(isGranted)) return undefined;

  const destinations = reasons.every((reason) => reason.destinations?.length)
    ? reasons.flatMap((reason) => reason.destinations ?? [])
    : undefined;
  const choices: Decision[] = ["deny", "allow_once"];
  if (isGrantable) choices.push("allow_tool", "allow_server");
  if (destinations) choices.push("allow_destination");
  const ordered = [...reasons.filter(({ traced }) => traced), ...reasons.filter(({ traced }) => !traced)];
  const sources = new Map(
    ordered
      .flatMap(({ sources }) => sources)
      .map((source) => [`${source.id} ${source.rule} ${source.excerpt}`, source]),
  );
  const { scopes: _, ...caller } = context.scope.principal;
  const question: Question = {
    user,
    caller,
    server: server.name,
    action: action.slice(0, 200),
    approvers: unattended?.approvers,
    approverIssuer: unattended?.approverIssuer,
    ...listArguments(args),
    acts: acts ?? `it ${effect.does}`,
    reason: first.reason,
    reasons: reasons.map(({ name }) => name),
    summary: first.summary?.slice(0, 400),
    sources: [...sources.values()].filter(
      ({ id, rule }, _at, all) => rule || !all.some((other) => other.rule && other.id === id),
    ),
    traced: ordered[0]?.traced,
    choices,
  };
  const epochs = Object.fromEntries(exposures.map(({ scope, exposure }) => [scope, exposure.epoch]));
  return { question, epoch: Object.values(epochs).join(), lasting: { epochs, ...grants, destinations } };
}

/** What links a held call to the reads that held it, in the audit trail. */
export function auditFieldsOf({ reason, sources }: Question) {
  const [first] = sources;
  const after = first && { at: first.at, server: first.server, via: first.via };
  return { reason, after, sources: [...new Set(sources.flatMap(({ id }) => id ?? []))] };
}

function byConfiguration({ context }: Evidence): ApprovalReason | undefined {
  const reason = hasUnlisted(context)
    ? "it is aimed at a destination that the configuration does not list"
    : context.toolPolicy.policy === "ask" && "the configuration says always to ask for this tool";
  return reason ? { name: "configuration", reason, sources: [], isGrantable: false } : undefined;
}

function byEarlierDenial({ tx, context }: Evidence): ApprovalReason | undefined {
  if (tx.get(denialKey(context.approvalKey)) === null) return undefined;
  return { name: "denied", reason: "this very call was denied before", sources: [], isGrantable: false };
}
