import type { Reply } from "../../core/message.js";
import { REFUSAL_CODES, refusalIn } from "../../core/refusal.js";

const METHODS = new Set([
  "initialize",
  "server/discover",
  "ping",
  "tools/list",
  "tools/call",
  "prompts/list",
  "prompts/get",
  "resources/list",
  "resources/read",
  "resources/templates/list",
  "completion/complete",
  "subscriptions/listen",
  "tasks/get",
  "tasks/result",
  "tasks/update",
  "tasks/cancel",
]);

/** Callers choose the method, so one that is not well known must not become a label. */
export function methodLabel(method: string): string {
  return METHODS.has(method) ? method : "other";
}

/** One of a fixed set of words: `ok`, `input_required`, `tool_error`, `error`, or a refusal's code. */
export function outcomeOf(reply: Reply): string {
  const { result } = reply;
  const { code } = refusalIn(reply);
  if (typeof code === "string" && Object.hasOwn(REFUSAL_CODES, code)) return code;
  if (!result) return "error";
  return result.resultType === "input_required" ? "input_required" : result.isError ? "tool_error" : "ok";
}

/** For a call that ended without a reply. */
export function failureOf(signal: { aborted: boolean }): string {
  return signal.aborted ? "cancelled" : "error";
}
