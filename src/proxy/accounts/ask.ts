// Gives the user their link by URL elicitation, in either era, and waits for them to use it.
import { setTimeout as sleep } from "node:timers/promises";
import { toAbortSignal } from "../../core/cancellation.js";
import { type JsonObject, objectOf, stringOf } from "../../core/json.js";
import { randomId } from "../../core/keys/random.js";
import type { Reply, Request } from "../../core/message.js";
import { opensLink } from "../../guard/approvals/link.js";
import { URL_ELICITATION_REQUIRED } from "../bridge/url-elicitation.js";
import type { CallContext } from "../endpoint.js";
import type { AccountReplicas } from "./replicas.js";

const POLL_MS = 250;
const INPUT_KEY = "handleguard-account";
/** The official client gives up after ten rounds, and the call itself may need some. */
const MAX_WAITING_ROUNDS = 4;
/** How many rounds have waited, and the account that did not do. It is not sealed: it only decides how long to wait. */
const STATE = /^account\.(\d)\.(\w*)$/;

/** One call that waits for its user to connect another account than `context.peer.caller.account`. */
export interface AccountWait {
  upstream: AccountReplicas;
  context: CallContext;
  /** How long one request may stay open. */
  waitMs: number;
}

/** The result that asks a 2026 client. */
export function askForAccount(wait: AccountWait): Reply {
  const inputRequests = { [INPUT_KEY]: { method: "elicitation/create", params: questionOf(wait) } };
  return nextRound(0, wait.context.peer.caller.account, { inputRequests });
}

/** If the request is a later round of that question: the call as it first was, and how far the wait has come. */
export function accountRoundOf(request: Request) {
  const { requestState, inputResponses, ...params } = request.params ?? {};
  const [, rounds, account] = STATE.exec(stringOf(requestState)) ?? [];
  if (rounds === undefined) return undefined;
  const isAgreed = rounds !== "0" || opensLink(objectOf(objectOf(inputResponses)[INPUT_KEY]));
  const mayWait = isAgreed && Number(rounds) < MAX_WAITING_ROUNDS;
  return { request: { ...request, params }, rounds: Number(rounds), account: account || undefined, mayWait };
}

/**
 * The client retries as soon as its user agrees to open the link, so this round waits. It ends in another round even
 * when the account is there, since the call may then be another replica's to make.
 */
export async function waitInRound(wait: AccountWait, rounds: number): Promise<Reply> {
  await withinWait(wait, (signal) => awaitAccount(wait, signal));
  return nextRound(rounds + 1, wait.context.peer.caller.account);
}

/** The 2025 way, within the call. True if the user has connected an account meanwhile. */
export async function elicitAccount(wait: AccountWait): Promise<boolean> {
  const { session, send } = wait.context;
  if (!session || !send) return false;
  const elicitationId = randomId();
  const question = { method: "elicitation/create", params: { ...questionOf(wait), elicitationId } };
  const isConnected = await withinWait(wait, async (signal) => {
    const { result } = await session.askThrough(send, question, signal);
    return opensLink(objectOf(result)) && awaitAccount(wait, signal);
  });
  if (isConnected) send({ method: "notifications/elicitation/complete", params: { elicitationId } });
  return isConnected;
}

/** For a 2025 client that opens links, but cannot be sent a request during its own. */
export function elicitationRequired(wait: AccountWait, message: string, data: JsonObject): Reply {
  const elicitations = [{ ...questionOf(wait), elicitationId: randomId() }];
  return { error: { code: URL_ELICITATION_REQUIRED, message, data: { ...data, elicitations } } };
}

function questionOf({ upstream: { accounts }, context }: AccountWait): JsonObject {
  const message = `Sign in to ${accounts.name} with your own account, through handleguard's console.`;
  return { mode: "url", message, url: accounts.linkFor(context.peer.caller.principal) };
}

function nextRound(rounds: number, account = "", fields: JsonObject = {}): Reply {
  return {
    result: { resultType: "input_required", ...fields, requestState: `account.${rounds}.${account}` },
  };
}

async function awaitAccount({ upstream, context }: AccountWait, signal: AbortSignal): Promise<true> {
  const { principal, account: before } = context.peer.caller;
  for (;;) {
    const account = await upstream.accountOf(principal);
    if (account && account !== before) return true;
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** False if the time runs out, or the client cancels. */
async function withinWait(
  { context, waitMs }: AccountWait,
  wait: (signal: AbortSignal) => Promise<boolean>,
): Promise<boolean> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), waitMs);
  const signal = AbortSignal.any([toAbortSignal(context.signal), deadline.signal]);
  try {
    return await wait(signal);
  } catch (error) {
    if (signal.aborted) return false;
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
