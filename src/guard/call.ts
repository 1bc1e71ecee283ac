import type { CancelSignal } from "../core/cancellation.js";
import type { JsonObject } from "../core/json.js";
import { INTERNAL_ERROR, type Invocation, type Reply, RpcError } from "../core/message.js";
import type { Principal } from "../core/principal.js";
import type { Catalog, Era } from "../core/protocol.js";
import type { Site } from "../handles/kind.js";
import type { RequestIds } from "../store/audit.js";
import type { CatalogCache } from "./catalog/catalog.js";
import type { Conversation } from "./conversations/conversation.js";
import type { ServerPolicy } from "./policy.js";
import type { KnownAs } from "./request-ids.js";

/** One request, with all that a host must give the guard for it. */
export interface Call {
  principal: Principal;
  request: Invocation;
  client: Client;
  server: Server;
  /** The conversation, if the client names one in a way that the model cannot. */
  conversation?: Conversation;
  /** A person has said yes to it at a hook's question. */
  approved?: boolean;
  /** What the client and any proxy call this request: its JSON-RPC id, and the headers that came with it. */
  knownAs?: KnownAs;
  /** The guard sets these, for the audit trail. */
  ids?: RequestIds;
  /** Aborts when the client has cancelled or left. */
  signal: CancelSignal;
  /** Brings `server.policy` up to date, since a call can wait past a reload. Refuses if the caller has lost access. */
  refresh?(): void;
}

/** The way back to the client while its request is open. */
export interface BackChannel {
  /** Gives a promise if the receiver has fallen behind. Send no more until it settles. */
  notify(notification: Invocation): unknown;
  /** Sends a request of the 2025 era. Absent where the client could not answer. */
  ask?(request: Invocation, signal: AbortSignal): Promise<Reply>;
}

export interface Client extends BackChannel {
  era: Era;
  capabilities: JsonObject;
  /** Throws if what the transport says about a tool call disagrees with the call. */
  checkTransport?(catalog: Catalog): void;
}

/** A server as one principal reaches it. It speaks the client's era. */
export interface Server {
  policy: ServerPolicy;
  /** Set by a host that runs the server's processes itself, since another host's `27` is another handle. */
  host?: string;
  catalog: CatalogCache;
  /** Sends a request of the guard's own, to any instance. */
  query(request: Invocation): Promise<Reply>;
  /** The way to an instance, or undefined if that is gone. Without one, the host picks. */
  route(instance?: string): Promise<Route | undefined>;
}

export interface Route extends Site {
  send(request: Invocation, exchange: Exchange): Promise<Reply>;
  /** The handles that the library, which keeps its own, put into this result on purpose. */
  issued?(result: JsonObject): string[];
}

export interface Exchange extends BackChannel {
  signal: CancelSignal;
  /** The definition of the tool that is called. */
  tool?: JsonObject;
}

/** The server never saw the request, so it may be sent again along a new route. */
export class Undelivered extends RpcError {
  constructor(message: string) {
    super(INTERNAL_ERROR, message);
  }
}

export const MAX_DELIVERIES = 3;
