import { Cancellation } from "../core/cancellation.js";
import { type JsonObject, objectOf } from "../core/json.js";
import type { Reply, Request } from "../core/message.js";
import { LIST_CHANGES, META, withMeta } from "../core/protocol.js";
import type { CallContext, Endpoint } from "./endpoint.js";
import type { Send } from "./peer.js";

/**
 * A 2026 client's `subscriptions/listen`. It is told to list again after a reload, and if the server was replaced,
 * `listen` runs again behind the same stream.
 */
export async function listenAcrossReloads(
  endpoint: Endpoint,
  { id }: Request,
  context: CallContext,
  listen: (context: CallContext) => Promise<Reply | undefined>,
): Promise<Reply | undefined> {
  let acknowledged: JsonObject | undefined;
  const send: Send = (message) => {
    if ("method" in message && message.method === "notifications/subscriptions/acknowledged") {
      if (acknowledged) return;
      acknowledged = objectOf(message.params?.notifications);
    }
    return context.send?.(message);
  };

  for (let isReplaced = true; isReplaced && !context.signal.aborted; ) {
    isReplaced = false;
    const signal = new Cancellation();
    const cancel = () => signal.abort();
    context.signal.addEventListener("abort", cancel);
    const unwatch = endpoint.watch((change) => {
      for (const { filter, method } of change === "closed" ? [] : LIST_CHANGES)
        if (acknowledged?.[filter]) send({ method, params: withMeta({}, { [META.subscription]: id }) });
      if (change === "rules") return;
      isReplaced = change === "replaced";
      cancel();
    });
    const reply = await listen({ ...context, signal, send: context.send && send }).finally(() => {
      unwatch();
      context.signal.removeEventListener("abort", cancel);
    });
    if (reply) return reply;
  }
  return undefined;
}
