import type { IncomingMessage } from "node:http";
import { bearerToken } from "../auth/inbound/authenticator.js";
import { SECOND } from "../core/duration.js";
import { type Log, messageOf } from "../core/log.js";
import { INTERNAL_ERROR, isRequest, type Message, RpcError } from "../core/message.js";
import { VERSION_2026 } from "../core/protocol.js";
import { Refusal } from "../core/refusal.js";
import type { Endpoint } from "../proxy/endpoint.js";
import type { HttpContext } from "../proxy/http/context.js";
import type { Caller } from "../proxy/peer.js";
import type { Vault } from "../store/vault.js";
import { type ForwardedRequest, type ForwardedResponse, toForwarded, wasForwarded } from "./forwarded.js";
import { forwardTo } from "./hop/forward.js";
import { listenForHops } from "./hop/listen.js";
import {
  type HopAddress,
  type HopExchange,
  type HopListener,
  NodeGone,
  NodeUnreachable,
  nodeKey,
} from "./hop/protocol.js";
import { type Absence, Owners, type ReplicaOwnership } from "./owners.js";
import { Relay } from "./relay.js";

/** Each attempt but the last found another owner absent. */
const MAX_ATTEMPTS = 4;
/** For the calls that looked this node up just before its lease went. */
const LINGER_MS = SECOND / 2;

/** What one replica sends another. Releases run side by side during an upgrade, so the keys are fixed. */
type Delivery = {
  parcel: ForwardedRequest;
  /** It concerns a call that is running already, so a draining replica still takes it. */
  late: boolean;
};

/** A server, as far as it decides whose state lives where. */
type Owned = {
  policy: { name: string };
  upstream: Pick<Endpoint["upstream"], "isStateless" | "whoIs">;
};

type Services = { vault: Vault; log: Log };

export interface FleetOptions {
  /** Answers what another replica has forwarded. */
  serve(forwarded: ForwardedRequest, exchange: HopExchange): Promise<ForwardedResponse>;
  /** Replicas with the same name stand in for each other. */
  name: string;
  hop: HopAddress;
  drainMs: number;
}

/**
 * This replica among the others. A principal's processes, 2025 sessions and open questions on one server all
 * live on one replica, their owner, and the others forward to it.
 */
export class Fleet {
  readonly #owners: Owners;
  #draining = false;

  static async join(state: Services, options: FleetOptions): Promise<Fleet> {
    // No other node calls before this one owns something, and so before `fleet` is set.
    const take: Parameters<typeof listenForHops>[1] = (delivery, exchange) =>
      fleet.#take(delivery as Delivery, exchange);
    const fleet: Fleet = new Fleet(state, options, await listenForHops(state.vault, take, options.hop));
    return fleet;
  }

  private constructor(
    private readonly state: Services,
    private readonly options: FleetOptions,
    private readonly self: HopListener,
  ) {
    this.#owners = new Owners(state.vault, self, options.drainMs);
  }

  /** Has the owner answer the request. False, with the request untouched, if that is this replica's to do. */
  async forward(endpoint: Owned, context: HttpContext): Promise<boolean> {
    const { request, principal } = context;
    if (wasForwarded(request)) return false;
    const caller = { principal, token: bearerToken(request.headers.authorization) };
    if (isSessionless(request) && (await endpoint.upstream.isStateless(caller))) return false;

    const subject = this.#subjectOf(endpoint, caller);
    const finding = this.#owners.of(subject, { fresh: this.#draining });
    const found = await finding.catch(() => undefined);
    if (found?.node === this.self.id && !found.draining) return false;

    const message = request.method === "POST" ? await context.readMessage() : undefined;
    const relay = new Relay(context.writer);
    try {
      relay.finish(
        await this.#deliver(subject, await finding, toForwarded(request, message), message, relay),
      );
    } catch (error) {
      if (relay.signal.aborted) return true;
      const isExpected = error instanceof Refusal || error instanceof RpcError;
      if (!(isExpected && message && isRequest(message))) throw error;
      const about = { server: endpoint.policy.name, cause: messageOf(error.cause ?? error) };
      this.state.log.error(about, "A call could not be served by the replica that owns its state.");
      relay.fail({ id: message.id, ...error.toReply(message.method) });
    }
    return true;
  }

  /** Has a request that this replica has made answered by the owner, which may be itself. */
  async reach(
    endpoint: Owned,
    caller: Caller,
    { forwarded, message }: { forwarded: ForwardedRequest; message?: Message },
    exchange: HopExchange,
  ): Promise<ForwardedResponse> {
    if (isSessionless(forwarded) && (await endpoint.upstream.isStateless(caller)))
      return this.options.serve(forwarded, exchange);
    const subject = this.#subjectOf(endpoint, caller);
    const owner = await this.#owners.of(subject, { fresh: this.#draining });
    return this.#deliver(subject, owner, forwarded, message, exchange);
  }

  /** Whether this replica is one to call the server in the caller's name. It takes over from an owner that is gone. */
  async mayReach(endpoint: Endpoint, caller: Caller): Promise<boolean> {
    if (await endpoint.upstream.isStateless(caller)) return true;
    const subject = this.#subjectOf(endpoint, caller);
    const { node } = await this.#owners.of(subject);
    const [lease] = (await this.state.vault.transact({ read: [nodeKey(node)] })).values;
    const owner = lease ? { node } : await this.#owners.of(subject, { absent: { node, is: "gone" } });
    return owner.node === this.self.id;
  }

  /** From now on, the others take over what this replica owns as soon as they need it. */
  drain(): void {
    this.#draining = true;
  }

  leave(): Promise<void> {
    return this.self.close(LINGER_MS);
  }

  async #deliver(
    subject: string,
    first: ReplicaOwnership,
    forwarded: ForwardedRequest,
    message: Message | undefined,
    relay: HopExchange & { begun?: boolean },
  ) {
    const isCall = message !== undefined && isRequest(message);
    let owner = first;
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const { node, draining } = owner;
      // An answer or a cancellation may be for a call that the last owner is still running.
      if (draining && message && !isCall)
        await this.#send(draining, { parcel: forwarded, late: true }, relay).catch(() => {});
      let is: Absence["is"] = "draining";
      try {
        const answer = await this.#send(node, { parcel: forwarded, late: false }, relay);
        if (answer) return answer;
      } catch (error) {
        if (!(error instanceof NodeGone || error instanceof NodeUnreachable)) throw error;
        if (!error.unreached && isCall) throw interruptedCall(error);
        if (relay.begun) return { status: 200, headers: {}, body: "" };
        if (error instanceof NodeUnreachable) throw error;
        is = "gone";
      }
      owner = await this.#owners.of(subject, { absent: { node, is } });
    }
    throw new Refusal("store_unavailable", "The replicas are restarting. Try again in a moment.");
  }

  /** Null if the node is draining, and did nothing. */
  async #send(node: string, delivery: Delivery, exchange: HopExchange): Promise<ForwardedResponse | null> {
    if (node === this.self.id) return this.#take({ ...delivery, late: true }, exchange);
    return (await forwardTo(this.state.vault, node, delivery, exchange)) as ForwardedResponse | null;
  }

  async #take(
    { parcel: forwarded, late }: Delivery,
    exchange: HopExchange,
  ): Promise<ForwardedResponse | null> {
    return this.#draining && !late ? null : this.options.serve(forwarded, exchange);
  }

  #subjectOf({ policy, upstream }: Owned, caller: Caller): string {
    return `${this.options.name} ${policy.name} ${upstream.whoIs({ caller })}`;
  }
}

function isSessionless({ method, headers }: Pick<IncomingMessage, "method" | "headers">): boolean {
  return method === "POST" && headers["mcp-protocol-version"] === VERSION_2026;
}

/** Never sent again: a write would run twice. */
function interruptedCall(error: Error): RpcError {
  const message =
    "The handleguard replica that was running this call stopped answering, so the call may or may not have run. " +
    "Check before you repeat it.";
  return Object.assign(new RpcError(INTERNAL_ERROR, message), { cause: error.cause ?? error });
}
