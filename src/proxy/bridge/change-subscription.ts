import { SECOND } from "../../core/duration.js";
import { objectOf } from "../../core/json.js";
import type { Invocation } from "../../core/message.js";
import { LIST_CHANGES } from "../../core/protocol.js";
import type { Listener } from "../peer.js";
import type { BridgeContext } from "./context.js";
import { enveloped, withoutEnvelope } from "./envelope.js";

const ACKNOWLEDGE_MS = 2 * SECOND;

/** The subscription that a 2026 server needs before it says what a 2025 client expects to hear unasked. */
export class ChangeSubscription {
  #open?: { filter: string; stop: AbortController };

  constructor(private readonly listener: Listener) {}

  /** Opens the subscription, or replaces it if it has ended or the client's resources have changed. */
  async follow({ peer, upstream, connection }: Omit<BridgeContext, "outbound">): Promise<void> {
    const offered = objectOf(connection.greeting.capabilities);
    const changes = LIST_CHANGES.filter(({ feature }) => objectOf(offered[feature]).listChanged);
    const { uris } = this.listener;
    const notifications = {
      ...Object.fromEntries(changes.map(({ filter }) => [filter, true])),
      resourceSubscriptions: uris.size > 0 ? [...uris] : undefined,
    };
    const filter = JSON.stringify(notifications);
    if (filter === (this.#open?.filter ?? "{}")) return;
    this.stop();
    if (filter === "{}") return;

    const open = { filter, stop: new AbortController() };
    this.#open = open;
    // Waiting for the acknowledgement means that no change after `resources/subscribe` is missed.
    await new Promise<void>((acknowledged) => {
      const notify = ({ method, params }: Invocation) => {
        if (method === "notifications/subscriptions/acknowledged") acknowledged();
        else this.listener.notify({ method, params: withoutEnvelope(params) }, upstream.siteOf(connection));
      };
      const request = enveloped({ method: "subscriptions/listen", params: { notifications } }, peer);
      const ended = (retry: boolean) => {
        if (retry && this.#open === open) this.#open = undefined;
        acknowledged();
      };
      connection.request(request, { caller: peer.caller, signal: open.stop.signal, notify }).then(
        ({ error }) => ended(!error),
        () => ended(true),
      );
      setTimeout(acknowledged, ACKNOWLEDGE_MS).unref();
    });
  }

  stop(): void {
    this.#open?.stop.abort();
    this.#open = undefined;
  }
}
