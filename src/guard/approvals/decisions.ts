// A person's decision on one call, as plain functions of a transaction.
import { DAY, HOUR } from "../../core/duration.js";
import { randomId } from "../../core/keys/random.js";
import type { Secrets } from "../../core/keys/secrets.js";
import type { AuditEvent } from "../../store/audit.js";
import type { Transaction } from "../../store/transaction.js";
import { addGrant, grantFor } from "../taint/exposure.js";
import { type Answerer, keepAnswer } from "./answers.js";
import type { Decision, Question } from "./question.js";
import { joinWaitingList, leaveWaitingList } from "./waiting-list.js";

/** A question about one call of one principal, and a person's answer once there is one. */
export interface Approval {
  key: string;
  /** Short enough to type. It names the question and approves nothing. */
  id: string;
  owner: string;
  /** Of the exposure that the person is shown. */
  epoch: string;
  /** When the question was first put. A repeated call moves only `expiresAt`. */
  askedAt: number;
  expiresAt: number;
  ttlMs: number;
  /** How long `allow_tool` or `allow_server` would last. */
  grantMs?: number;
  /** What the lasting answers would allow: the grants, in each scope's epoch, and the ids of the destinations. */
  lasting?: {
    epochs: Record<string, string>;
    allow_tool: string;
    allow_server: string;
    destinations?: string[];
  };
  question: Question;
  decision?: Decision;
}

export const APPROVALS_PREFIX = "approval/";
/** Once a no has run out, the call is asked about again for this long, whatever has become of the exposure. */
const DENIAL_REMEMBERED_MS = DAY;

const DESTINATION_ALLOWED_MS = 30 * DAY;

/** `call` is a keyed hash of the server, tool and arguments. */
export function approvalKey(owner: string, call: string): string {
  return `${APPROVALS_PREFIX}${owner}/${call}`;
}

export function denialKey(approvalKey: string): string {
  return `denied/${approvalKey}`;
}

export function getApproval(tx: Transaction, key: string): Approval | undefined {
  const sealed = tx.get(key);
  return sealed ? tx.secrets.unseal(key, sealed) : undefined;
}

/** Puts a question, or keeps it open. If a person has decided meanwhile, it gives their decision. */
export function putQuestion(
  tx: Transaction,
  asked: Pick<Approval, "key" | "owner" | "epoch" | "question" | "ttlMs" | "grantMs" | "lasting">,
  maxPending: number,
): Approval {
  const { key, owner, epoch, ttlMs } = asked;
  const waiting = getApproval(tx, key);
  if (waiting?.decision) return waiting;
  const id = waiting?.epoch === epoch ? waiting.id : randomId(5);
  const approval = { ...asked, id, askedAt: waiting?.askedAt ?? tx.now, expiresAt: tx.now + ttlMs };
  joinWaitingList(tx, owner, key, approval.expiresAt, maxPending);
  tx.set(key, tx.secrets.seal(key, approval), ttlMs);
  return approval;
}

/** Stores a person's answer, and gives its audit event. */
export function recordDecision(
  tx: Transaction,
  approval: Approval,
  decision: Decision,
  answerer: Answerer,
): Omit<AuditEvent, "at"> {
  const { key, id, owner, epoch, ttlMs, grantMs = HOUR, askedAt } = approval;
  const { user, server, action: tool } = approval.question;
  // The agent gets as long to repeat the call as the person had to answer.
  tx.set(key, tx.secrets.seal(key, { ...approval, decision, expiresAt: tx.now + ttlMs }), ttlMs);
  leaveWaitingList(tx, owner, key);
  if (decision === "deny") rememberDenial(tx, key, ttlMs);
  else tx.set(denialKey(key), null);
  const {
    epochs = { [owner]: epoch },
    destinations = [],
    ...grants
  } = approval.lasting ?? {
    allow_tool: grantFor(tx.secrets, server, tool),
    allow_server: grantFor(tx.secrets, server),
  };
  let onlyOnce: true | undefined;
  if (decision === "allow_tool" || decision === "allow_server")
    for (const [scope, shown] of Object.entries(epochs))
      if (!addGrant(tx, scope, shown, grants[decision], grantMs)) onlyOnce = true;
  if (decision === "allow_destination")
    for (const id of destinations) tx.set(allowedKey(tx.secrets, owner, id), "1", DESTINATION_ALLOWED_MS);
  keepAnswer(tx, approval, { decision, at: tx.now, ...answerer, onlyOnce });
  const { where, ...who } = answerer;
  return {
    event: "approval.decided",
    user,
    owner,
    server,
    tool,
    approval: id,
    reason: `${decision}, ${where}`,
    ...who,
    waitedMs: tx.now - askedAt,
  };
}

export function rememberDenial(tx: Transaction, key: string, ttlMs: number): void {
  tx.set(denialKey(key), "1", ttlMs + DENIAL_REMEMBERED_MS);
}

/** For a call that runs. A yes is spent, and a question that is still open has nothing left to decide. */
export function closeApproval(tx: Transaction, { key, owner, decision }: Approval): void {
  tx.set(key, null);
  if (!decision) leaveWaitingList(tx, owner, key);
}

/** Lets an approved call go on once more, after the server has asked the client for input. */
export function issueContinuation(tx: Transaction, id: string, ttlMs: number): void {
  tx.set(continuationKey(tx.secrets, id), "1", ttlMs);
}

export function spendContinuation(tx: Transaction, id: string): boolean {
  const key = continuationKey(tx.secrets, id);
  if (tx.get(key) === null) return false;
  tx.set(key, null);
  return true;
}

export function continuationKey(secrets: Secrets, id: string): string {
  return `continuation/${secrets.hash("continuation", id)}`;
}

/** Is there while a person's `allow_destination` holds for an address, host or account. */
export function allowedKey(secrets: Secrets, owner: string, id: string): string {
  return `${allowedPrefix(owner)}${secrets.hash("destination", owner, id)}`;
}

export function allowedPrefix(owner?: string): string {
  return owner === undefined ? "allowed/" : `allowed/${owner}/`;
}
