// How each question was answered. It outlasts the call, so that a second answer can be told what stands.
import { DAY } from "../../core/duration.js";
import type { Transaction } from "../../store/transaction.js";
import type { Decision, Question } from "./question.js";

/** For the audit trail. */
export interface Answerer {
  /** Continues "It was answered …", such as "at a terminal". */
  where: string;
  /** The person's subject or the bot's name, where it is known. */
  answeredBy?: string;
  /** The subject of the person on whose word a bot answered. */
  onBehalfOf?: string;
}

/** Whose call it is and who may answer it, without the arguments. */
export interface RequestSummary {
  id: string;
  owner: string;
  question: Pick<
    Question,
    "user" | "name" | "email" | "caller" | "server" | "action" | "approvers" | "approverIssuer"
  >;
}

export interface AnsweredRequest extends RequestSummary {
  answer: Answerer & {
    decision: Decision;
    at: number;
    /** A lasting answer allowed only this call, since the exposure had changed after the question was put. */
    onlyOnce?: true;
  };
}

const KEPT_MS = DAY;

export const ONLY_ONCE =
  "That holds for this call only, since what the agent was shown has changed after you were asked.";

export function answerKey(id: string): string {
  return `answer/${id}`;
}

export function getAnswered(tx: Transaction, id: string): AnsweredRequest | undefined {
  const sealed = tx.get(answerKey(id));
  return sealed ? tx.secrets.unseal(answerKey(id), sealed) : undefined;
}

export function keepAnswer(
  tx: Transaction,
  { id, owner, question: { user, caller, server, action, approvers, approverIssuer } }: RequestSummary,
  answer: AnsweredRequest["answer"],
): void {
  const question = { user, caller, server, action, approvers, approverIssuer };
  const answered: AnsweredRequest = { id, owner, question, answer };
  tx.set(answerKey(id), tx.secrets.seal(answerKey(id), answered), KEPT_MS);
}

/** What stands, for someone whose own answer came too late. */
export function describeAnswer({ answer: { decision, where } }: AnsweredRequest): string {
  return `It was already ${decision === "deny" ? "denied" : `allowed (${decision})`} ${where}.`;
}
