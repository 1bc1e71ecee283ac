import { type JsonObject, objectOf } from "../../core/json.js";
import type { Invocation, Request } from "../../core/message.js";
import { LIST_CHANGES, META } from "../../core/protocol.js";
import { ChangeSubscription } from "../bridge/change-subscription.js";
import type { CallContext } from "../endpoint.js";
import type { Listener } from "../peer.js";
import { type AccountReplicas, announceLists } from "./replicas.js";

/**
 * A 2026 client's subscription while its user has no account: it hears when the lists change, by the account or at
 * the server. Clients do not subscribe again, so it lasts until the client ends it.
 */
export async function followLists(
  upstream: AccountReplicas,
  { id, params }: Request,
  { peer, signal, send }: CallContext,
  { wasAcknowledged }: { wasAcknowledged: boolean },
): Promise<undefined> {
  const asked = objectOf(params?.notifications);
  const changes = LIST_CHANGES.filter(({ filter }) => asked[filter]);
  const emit = (method: string, fields?: JsonObject) =>
    send?.({ method, params: { ...fields, _meta: { [META.subscription]: id } } });
  const caller = { ...peer.caller, account: undefined };

  const followServer = async () => {
    // A 2025 server announces its changes unasked, and only one replica may hold its session.
    const connection = (await upstream.isStateless(caller)) && (await upstream.connect({ ...peer, caller }));
    if (connection && connection.era === 2026 && !signal.aborted)
      await subscription.follow({ peer: { ...peer, caller }, upstream, connection });
  };
  const listener: Listener = {
    capabilities: {},
    uris: new Set(),
    // Only the method goes on, so there is nothing of the server's to inspect.
    notify({ method }: Invocation) {
      if (!changes.some((change) => change.method === method)) return;
      followServer().catch(() => {});
      return emit(method);
    },
  };
  const subscription = new ChangeSubscription(listener);

  const notifications = Object.fromEntries(changes.map(({ filter }) => [filter, true]));
  if (wasAcknowledged) announceLists(listener);
  else emit("notifications/subscriptions/acknowledged", { notifications });
  const leave = upstream.subscribers.join(upstream.whoIs(peer), listener);
  if (!signal.aborted) await new Promise<void>((ended) => signal.addEventListener("abort", ended));
  leave();
  subscription.stop();
  return undefined;
}
