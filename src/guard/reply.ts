// The way out for the reply to a call.
import type { JsonObject } from "../core/json.js";
import { randomId } from "../core/keys/random.js";
import type { ErrorObject, Reply } from "../core/message.js";
import { Refusal } from "../core/refusal.js";
import type { Held } from "../handles/kind.js";
import type { Admitted } from "./admit.js";
import type { Call } from "./call.js";
import { pinnedResult } from "./catalog/check.js";
import { release } from "./release.js";
import { sealRound } from "./request-state.js";
import type { Sent } from "./send.js";
import type { Services } from "./services.js";
import { usableTools } from "./tool-rules.js";

const NOT_STORED =
  "handleguard could not record the server's answer in its store, so the answer is withheld.";

/** The server has run the call, so any refusal from here on says so. */
export async function releaseReply(
  services: Services,
  call: Call,
  admitted: Admitted,
  { reply, route }: Sent,
): Promise<{ reply: Reply; minted: Held[] }> {
  const { context, snapshot, approved } = admitted;
  const { method } = context.request;
  snapshot.age();
  try {
    if (reply.error) {
      const { payload } = await release(services, admitted, {
        method,
        payload: reply.error as JsonObject,
        isReply: true,
      });
      const { _meta, ...error } = payload;
      return { reply: payload === reply.error ? reply : { error: error as ErrorObject }, minted: [] };
    }
    let result = method === "tools/call" ? reply.result : await pinnedResult(services, call, reply.result);
    if (method === "tools/list") result = await usableTools(services.policy, call, result);
    const message = { method, payload: result, isReply: true, site: route, issued: route.issued?.(result) };
    if (result.resultType !== "input_required" || call.client.era !== 2026) {
      const { payload, minted } = await release(services, admitted, message);
      return { reply: payload === reply.result ? reply : { result: payload }, minted };
    }

    // The server asks the client for input. Its state goes inside the guard's, with leave for an approved call to go on.
    const { requestState, ...round } = result;
    const continuation = approved ? randomId() : undefined;
    const { payload, minted } = await release(services, admitted, {
      ...message,
      payload: round,
      continuation,
    });
    if (!approved && requestState === undefined) return { reply: { result: payload }, minted };
    const instance = requestState === undefined ? undefined : route.instance;
    const sealed = sealRound(services.vault, context, { requestState }, { continuation, instance });
    return { reply: { result: { ...payload, requestState: sealed } }, minted };
  } catch (error) {
    throw error instanceof Refusal
      ? error.afterRun(error.code === "store_unavailable" ? NOT_STORED : undefined)
      : error;
  }
}
