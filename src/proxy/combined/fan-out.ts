import { createParser } from "eventsource-parser";
import { bearerToken } from "../../auth/inbound/authenticator.js";
import type { Fleet } from "../../cluster/fleet.js";
import { type ForwardedRequest, type ForwardedResponse, toForwarded } from "../../cluster/forwarded.js";
import type { HopExchange } from "../../cluster/hop/protocol.js";
import { type Json, parseJson, stringifyJson } from "../../core/json.js";
import { messageOf } from "../../core/log.js";
import {
  INTERNAL_ERROR,
  type Invocation,
  isResponse,
  METHOD_NOT_FOUND,
  type Message,
  type Reply,
  RpcError,
} from "../../core/message.js";
import type { Principal } from "../../core/principal.js";
import { Refusal } from "../../core/refusal.js";
import type { HttpContext } from "../http/context.js";
import type { McpRoute } from "../http/mcp-route.js";

/** The servers that one caller may use, as they are configured now. */
export type UsableRoutes = () => McpRoute[];

export interface Delivery {
  fleet?: Fleet;
  /** Has this replica answer a request as it would a client's. */
  serve(forwarded: ForwardedRequest, exchange: HopExchange): Promise<ForwardedResponse>;
}

/** One server's answer. */
export type ServerAnswer = Reply & {
  /** The client's token or session has ended, so asking again is of no use. */
  isFinal?: boolean;
};

export interface Hearing {
  signal: AbortSignal;
  onOpen?(): void;
  /** Takes what comes before the reply. */
  onMessage?(message: Invocation): void;
}

/**
 * Repeats a client's request for single servers. Each copy is an HTTP request with the client's own token and
 * session, served where that server's processes are, and so checked and counted like any other.
 */
export class FanOut {
  readonly principal: Principal;
  readonly authorization?: string;
  readonly #original: ForwardedRequest;

  constructor(
    { request, principal }: HttpContext,
    private readonly routes: UsableRoutes,
    private readonly delivery: Delivery,
  ) {
    const forwarded = toForwarded(request);
    const { "last-event-id": _position, ...headers } = forwarded.headers;
    const accept = "application/json, text/event-stream";
    this.#original = { ...forwarded, headers: { ...headers, accept } };
    this.principal = principal;
    this.authorization = request.headers.authorization;
  }

  get servers(): string[] {
    return this.routes().map(({ endpoint }) => endpoint.policy.name);
  }

  /** Never rejects. */
  async send(server: string, message: Message | undefined, hearing: Hearing): Promise<ServerAnswer> {
    const { endpoint } = this.routes().find(({ endpoint }) => endpoint.policy.name === server) ?? {};
    if (!endpoint) return failure("The server is no longer configured.");
    let reply: Reply | undefined;
    const take = (text: string) => {
      const heard = parseJson(text, Number.POSITIVE_INFINITY) as Message;
      if (!isResponse(heard)) hearing.onMessage?.(heard);
      else reply = heard.error ? { error: heard.error } : { result: heard.result };
    };
    const events = createParser({ onEvent: ({ data }) => take(data) });
    const emit = (event: Json) => (typeof event === "string" ? events.feed(event) : hearing.onOpen?.());
    const exchange = { signal: hearing.signal, emit };
    const forwarded = { ...this.#original, server, body: message ? stringifyJson(message) : "" };
    const caller = { principal: this.principal, token: bearerToken(this.authorization) };
    const { fleet, serve } = this.delivery;
    try {
      const { status, body } = await (fleet
        ? fleet.reach(endpoint, caller, { forwarded, message }, exchange)
        : serve(forwarded, exchange));
      if (body) take(body);
      const isFinal = status === 401 || (status === 404 && reply?.error?.code !== METHOD_NOT_FOUND);
      return { ...(reply ?? failure("The server's stream has ended.")), isFinal };
    } catch (error) {
      const isExpected = error instanceof Refusal || error instanceof RpcError;
      return failure(isExpected ? messageOf(error) : "The way to the server broke off.");
    }
  }
}

function failure(message: string): ServerAnswer {
  return new RpcError(INTERNAL_ERROR, message).toReply();
}
