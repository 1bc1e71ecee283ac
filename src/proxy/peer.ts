import type { Requester } from "../auth/outbound/credentials.js";
import type { Backpressure } from "../core/backpressure.js";
import { isObject, type Json, type JsonObject, objectOf } from "../core/json.js";
import {
  INVALID_PARAMS,
  type Invocation,
  type Message,
  type Reply,
  RpcError,
  UNSUPPORTED_VERSION,
} from "../core/message.js";
import type { Principal } from "../core/principal.js";
import { type Era, META, metaOf, VERSION_2026, VERSIONS_2025 } from "../core/protocol.js";
import type { BackChannel } from "../guard/call.js";
import type { Site } from "../handles/kind.js";
import type { Reservation } from "./budget.js";
import type { ClientRoots } from "./upstream/roots.js";

export interface Caller extends Requester {
  /** Of the HTTP request that the caller came with. */
  reservation?: Reservation;
}

/** Writes a message to the client. */
export type Send = (message: Message) => Backpressure;

/** The stream on which a 2025 client gets one reply, and which it can resume. It does as the server's does. */
export interface ClientStream {
  /** Begins it now, so that the client has an event to resume from. */
  open(): void;
  /** Ends the connection but not the stream, if the client can poll. Settles when it has come back. */
  disconnect(retryMs: number): Promise<void> | undefined;
}

/** What a client has said about itself: in `initialize`, or in each request of the 2026 era. */
export interface ClientProfile {
  era: Era;
  version: string;
  capabilities: JsonObject;
  info?: Json;
}

/** The client on whose behalf a server is reached. */
export interface Peer extends ClientProfile {
  caller: Caller;
  /** Known only for a server that uses roots. */
  roots?: ClientRoots;
}

/** A client that hears what a server says outside any call. */
export interface Listener {
  readonly capabilities: JsonObject;
  /** The resources that it has subscribed to. */
  readonly uris: Set<string>;
  /** The features whose lists it may hold, where that is known. */
  readonly listed?: ReadonlySet<string>;
  readonly principal?: Principal;
  notify(notification: Invocation, from: Site): Backpressure;
  ask?(request: Invocation, signal: AbortSignal, from: Site): Promise<Reply>;
}

export const NO_BACK_CHANNEL: BackChannel = { notify() {} };

/** A 2025 client that sent no `initialize`, or whose session is not known. */
export const UNINITIALIZED_CLIENT: ClientProfile = { era: 2025, version: VERSIONS_2025[0], capabilities: {} };

export function profileOfInitialize({ params }: Invocation): ClientProfile {
  const version = VERSIONS_2025.find((known) => known === params?.protocolVersion) ?? VERSIONS_2025[0];
  return { era: 2025, version, capabilities: objectOf(params?.capabilities), info: params?.clientInfo };
}

export function claims2026({ params }: Invocation): boolean {
  return metaOf(params)[META.version] !== undefined;
}

/** Reads the envelope that every 2026 request carries, or throws the error that the specification names. */
export function profileOfEnvelope({ params }: Invocation): ClientProfile {
  const {
    [META.version]: version,
    [META.capabilities]: capabilities,
    [META.clientInfo]: info,
  } = metaOf(params);
  if (typeof version !== "string") throw new RpcError(INVALID_PARAMS, `_meta must have "${META.version}".`);
  if (version !== VERSION_2026) throw unsupportedVersion(version);
  if (!isObject(capabilities)) throw new RpcError(INVALID_PARAMS, `_meta must have "${META.capabilities}".`);
  return { era: 2026, version, capabilities, info };
}

export function unsupportedVersion(requested: string): RpcError {
  const message = "Unsupported protocol version. Earlier ones start with initialize.";
  return new RpcError(UNSUPPORTED_VERSION, message, { supported: [VERSION_2026], requested });
}
