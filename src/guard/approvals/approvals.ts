// The questions in a store, for the people who answer them.
import type { AuditTrail } from "../../store/audit.js";
import { update } from "../../store/commit.js";
import { People } from "../../store/people.js";
import type { Vault } from "../../store/vault.js";
import { type AnsweredRequest, type Answerer, answerKey, getAnswered } from "./answers.js";
import { APPROVALS_PREFIX, type Approval, approvalKey, getApproval, recordDecision } from "./decisions.js";
import type { Decision } from "./question.js";
import { waitingListKey } from "./waiting-list.js";

const ID = /^[\da-f]{1,32}$/;

/** Everyone's, or one owner's. Oldest first. */
export async function pendingApprovals(vault: Vault, owner?: string): Promise<Approval[]> {
  const found: Approval[] = [];
  for await (const { key, value } of vault.scan(owner ? approvalKey(owner, "") : APPROVALS_PREFIX))
    found.push(vault.unseal(key, value));
  const pending = found
    .filter(({ decision }) => !decision)
    .sort((a, b) => (cursorOf(a) < cursorOf(b) ? -1 : 1));
  const named = await new People(vault).named(pending);
  return named.map(({ user: _user, name, email, ...approval }) => ({
    ...approval,
    question: { ...approval.question, name, email },
  }));
}

/** Sorts as the list does, and keeps its place in it when calls are answered. */
export function cursorOf({ askedAt, id }: Approval): string {
  return `${String(askedAt).padStart(15, "0")}-${id}`;
}

export function isCursor(text: string): boolean {
  return /^\d{15}-[\da-f]+$/.test(text);
}

/** The request with this id, while it waits and for a time after it was answered. */
export async function findRequest(vault: Vault, id: string): Promise<Approval | AnsweredRequest | undefined> {
  if (!ID.test(id)) return undefined;
  // In this order, a request that is answered in between is still found.
  const waiting = (await pendingApprovals(vault)).find((approval) => approval.id === id);
  return waiting ?? update(vault, [answerKey(id)], (tx) => getAnswered(tx, id));
}

/**
 * Leaves a person's answer for the call to find, unless there is one already. Gives the answer that stands, which
 * may be another. Undefined if the question has ended without any.
 */
export async function answerApproval(
  { vault, audit }: { vault: Vault; audit: AuditTrail },
  request: Approval | AnsweredRequest,
  decision: Decision,
  where: string,
  who?: Omit<Answerer, "where">,
): Promise<AnsweredRequest | undefined> {
  if ("answer" in request) return request;
  const { key, id, owner } = request;
  const { event, answered } = await update(vault, [key, waitingListKey(owner), answerKey(id)], (tx) => {
    // Read before it is written, or the loser of a race would run again without seeing the winner's answer.
    const earlier = getAnswered(tx, id);
    const approval = getApproval(tx, key);
    const isOpen = !earlier && approval?.id === id && !approval.decision;
    const event = isOpen && recordDecision(tx, approval, decision, { where, ...who });
    return { event, answered: getAnswered(tx, id) };
  });
  if (event) audit.record(event);
  return answered;
}

export function isPending(vault: Vault, { key, id }: Approval): Promise<boolean> {
  return update(vault, [key], (tx) => {
    const approval = getApproval(tx, key);
    return approval?.id === id && !approval.decision;
  });
}
