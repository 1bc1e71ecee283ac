import { asBackpressure, type Backpressure } from "../../core/backpressure.js";
import { Cancellation } from "../../core/cancellation.js";
import { formatDuration, MINUTE } from "../../core/duration.js";
import { declaredParamHeaders, encodeHeader, nameHeaderOf } from "../../core/headers.js";
import type { Json, JsonObject } from "../../core/json.js";
import {
  type Invocation,
  idKey,
  isRequest,
  isResponse,
  METHOD_NOT_FOUND,
  type Message,
  type Reply,
  type Request,
} from "../../core/message.js";
import type { MessageLimits } from "../../core/message-limits.js";
import { type Era, hasRounds, META, metaOf, withMeta } from "../../core/protocol.js";
import { type BackChannel, type Exchange, Undelivered } from "../../guard/call.js";
import { textOf } from "../../handles/values.js";
import type { Caller, ClientStream } from "../peer.js";
import { type Link, type OpenLink, type Sending, ServerFailure } from "./link.js";

/** How long a server may be silent about a call, where there is a limit and none is configured. */
export const DEFAULT_SILENCE_MS = 5 * MINUTE;
/** How long after a call was given up the server may still be talking about it. */
const AFTERMATH_MS = MINUTE;
/** Of the server's requests that wait for a client. */
const MAX_QUESTIONS = 4000;
/** The longest that a timer can wait. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** A request's surroundings, on the way to the server. */
export interface Outbound extends Exchange {
  caller: Caller;
  /** The client's `Mcp-Param-*` headers. Those that the tool declares are made anew from the body. */
  paramHeaders?: Record<string, string>;
  clientStream?: ClientStream;
  /** Replaces the server's `timeout`. */
  timeoutMs?: number;
}

/** A request that waits for its answer. */
interface Pending extends Sending {
  id: number;
  method: string;
  outbound: Outbound;
  /** The client's own. */
  progressToken?: Json;
  /** Closes the request's own stream. */
  signal?: Cancellation;
  answered: boolean;
  timeoutMs: number;
  /** When the server last said something about it. */
  heardAt: number;
  /** How many of the server's questions the client has yet to answer. */
  asking: number;
  /** Its stream is not being read, since its client is behind. */
  paused: boolean;
  settle(outcome: Reply | Error): void;
}

export interface ConnectionOptions {
  timeoutMs: number;
  limits: MessageLimits;
  /** Several principals use it. */
  shared: boolean;
  /** Takes what belongs to no call. */
  outside: Required<BackChannel>;
  onToolsChanged(): void;
}

/** Notifications about the server as a whole, which no call owns unless they come on its stream. */
export function isBroadcast(method: string): boolean {
  return /\/list_changed$|^notifications\/(?:resources\/updated|tasks)/.test(method);
}

/** JSON-RPC with one server. Ids and progress tokens are the connection's own, so clients' cannot cross. */
export class Connection {
  era: Era = 2025;
  /** The server's answer to `initialize` or `server/discover`. */
  greeting: JsonObject = {};
  /** Why the server turned a handshake down. */
  refusal?: ServerFailure;
  instance = "";
  alive = true;
  idleSince = performance.now();
  onSessionEnd?: () => Promise<unknown>;
  readonly link: Link;
  #announceClosed = () => {};
  readonly closed = new Promise<void>((resolve) => {
    this.#announceClosed = resolve;
  });
  readonly #pending = new Map<number, Pending>();
  readonly #questions = new Map<string, AbortController>();
  /** Random, so that a resumed session does not see an id twice. */
  #nextId = Math.floor(Math.random() * 2 ** 30);
  #gaveUpAt = Number.NEGATIVE_INFINITY;
  #lastCaller?: Caller;
  /** One timer for all calls, set for the earliest of their deadlines. */
  #watchdog?: { at: number; timer: NodeJS.Timeout };
  /** How many waits for a client keep the server from being read. */
  #pauses = 0;
  #closingLink?: Promise<unknown>;

  constructor(
    open: OpenLink,
    readonly options: ConnectionOptions,
  ) {
    this.link = open(
      {
        message: (message) => {
          const wait = this.#receive(message);
          // Pausing a shared server for one user's client would stop it for all.
          return wait && !options.shared ? this.#pauseFor(wait) : undefined;
        },
        reserverFor: (id) => this.#byId(id)?.caller.reservation?.reserverFor("reply"),
        failed: (id, failure) => this.#byId(id)?.settle(failure),
        closed: (failure) => this.#end(failure, !this.link.streams),
      },
      options.limits,
    );
  }

  /** The calls in flight. A subscription waits for nothing in particular, so it is not one. */
  get calls(): Pending[] {
    return [...this.#pending.values()].filter(({ method }) => method !== "subscriptions/listen");
  }

  get subscribed(): boolean {
    return this.#pending.size > this.calls.length;
  }

  request(invocation: Invocation, outbound: Outbound): Promise<Reply> {
    const { signal, caller } = outbound;
    const { method, params } = invocation;
    const id = this.#nextId++;
    const { progressToken } = metaOf(params);
    const message = { jsonrpc: "2.0", ...invocation, id };
    if (progressToken !== undefined) message.params = withMeta(params, { progressToken: id });
    this.#lastCaller = caller;

    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (!this.alive) throw new Undelivered("The server behind handleguard has stopped.");
      const { streams } = this.link;
      const onAbort = () => this.#cancel(pending, signal.reason);
      const pending: Pending = {
        id,
        method,
        outbound,
        caller,
        progressToken,
        signal: streams ? new Cancellation() : undefined,
        headers: streams ? headersFor(message, outbound) : undefined,
        clientStream: outbound.clientStream,
        answered: false,
        timeoutMs: outbound.timeoutMs ?? timeoutFor(method, this.options.timeoutMs),
        heardAt: performance.now(),
        asking: 0,
        paused: false,
        receive: (incoming) => this.#receiveOnStream(incoming, pending),
        settle: (outcome) => {
          if (!this.#pending.delete(id)) return;
          pending.answered = true;
          signal.removeEventListener("abort", onAbort);
          this.idleSince = performance.now();
          if (outcome instanceof Error) reject(outcome);
          else resolve(outcome);
        },
      };
      this.#pending.set(id, pending);
      this.#watch(pending.heardAt + pending.timeoutMs);
      signal.addEventListener("abort", onAbort);
      this.link.send(message, pending).catch(pending.settle);
    });
  }

  /** Sends a notification or a response. Nothing depends on its arrival. */
  async tell(message: Message, caller: Caller): Promise<void> {
    if (!this.alive) return;
    const headers = isResponse(message) ? undefined : headersFor(message, {});
    await this.link.send(message, { caller, headers, signal: AbortSignal.timeout(10_000) }).catch(() => {});
  }

  /** Requests with streams of their own may outlive a connection that the link has given up. */
  close(keepSession = false, failure = new ServerFailure("was shut down")): Promise<unknown> {
    this.#end(failure, this.alive);
    this.#closingLink ??= Promise.all([keepSession || this.onSessionEnd?.(), this.link.close(keepSession)]);
    return this.#closingLink;
  }

  #end(failure: ServerFailure, failPending: boolean): void {
    for (const pending of failPending ? [...this.#pending.values()] : []) {
      pending.settle(failure);
      // Or a subscription's stream would go on delivering.
      pending.signal?.abort();
    }
    for (const question of this.#questions.values()) question.abort();
    this.alive = false;
    if (this.#pending.size === 0) clearTimeout(this.#watchdog?.timer);
    this.#announceClosed();
  }

  #cancel(pending: Pending, reason: Error): void {
    const { id, method, caller } = pending;
    this.#gaveUpAt = performance.now();
    pending.signal?.abort();
    // In the 2026 era, closing the stream says it.
    const mustTell =
      (this.era === 2025 || !this.link.streams) && method !== "initialize" && method !== "server/discover";
    if (mustTell) this.tell({ method: "notifications/cancelled", params: { requestId: id } }, caller);
    pending.settle(reason);
  }

  #watch(deadline: number): void {
    if (deadline >= (this.#watchdog?.at ?? Number.POSITIVE_INFINITY)) return;
    clearTimeout(this.#watchdog?.timer);
    const timer = setTimeout(
      () => this.#cancelSilent(),
      Math.min(deadline - performance.now() + 1, MAX_TIMER_MS),
    );
    this.#watchdog = { at: deadline, timer: timer.unref() };
  }

  #cancelSilent(): void {
    this.#watchdog = undefined;
    const now = performance.now();
    for (const pending of this.#pending.values()) {
      // While the server waits for a client, its silence is not its own doing.
      if (pending.asking > 0 || pending.paused || this.#pauses > 0) pending.heardAt = now;
      const { heardAt, timeoutMs } = pending;
      if (now < heardAt + timeoutMs) this.#watch(heardAt + timeoutMs);
      else {
        const problem = `was silent for ${formatDuration(timeoutMs)}, so the call was cancelled; it may have run`;
        this.#cancel(pending, new ServerFailure(problem));
      }
    }
  }

  #pauseFor(wait: Promise<unknown>): Promise<unknown> {
    this.#pauses++;
    return wait.finally(() => this.#pauses--);
  }

  #receiveOnStream(message: Message, pending: Pending): Backpressure {
    if (isResponse(message)) {
      if (this.#byId(message.id) === pending || message.error) pending.settle(replyOf(message));
      return;
    }
    pending.heardAt = performance.now();
    const wait = this.#receive(message, pending);
    if (!wait) return;
    pending.paused = true;
    return wait.finally(() => {
      pending.paused = false;
    });
  }

  /** `via` is the call on whose stream the message came. */
  #receive(message: Message, via?: Pending): Backpressure {
    if (isResponse(message)) return this.#byId(message.id)?.settle(replyOf(message));
    if (isRequest(message)) return void this.#answer(message, via ?? this.#likelyAsker());
    const { method, params } = message;
    if (method === "notifications/cancelled") return this.#onCancelled(params?.requestId);
    if (method === "notifications/progress") return this.#onProgress(message);
    if (/^notifications\/(?:tools|prompts)\/list_changed$/.test(method)) this.options.onToolsChanged();
    return asBackpressure(this.#addresseeOf(message, via)?.notify({ method, params }));
  }

  #onCancelled(id: Json | undefined): void {
    if (this.era === 2025) this.#questions.get(idKey(id))?.abort();
    else this.#byId(id)?.settle(new ServerFailure("ended the subscription"));
  }

  #onProgress({ method, params }: Invocation): Backpressure {
    const pending = this.#byId(params?.progressToken);
    if (pending?.progressToken === undefined) return;
    pending.heardAt = performance.now();
    const { progressToken, outbound } = pending;
    return asBackpressure(outbound.notify({ method, params: { ...params, progressToken } }));
  }

  #addresseeOf({ method, params }: Invocation, via?: Pending): BackChannel | undefined {
    const subscription = metaOf(params)[META.subscription];
    if (via || subscription !== undefined) return (via ?? this.#byId(subscription))?.outbound;
    return (isBroadcast(method) ? undefined : this.#likelyCall()?.outbound) ?? this.options.outside;
  }

  #byId(id: Json | undefined): Pending | undefined {
    // Some JSON libraries give an integer back as 5.0 or 1.5E9.
    return this.#pending.get(Number(idKey(id)));
  }

  /** Over stdio nothing links a message to its call. Among several principals, only a sure guess will do. */
  #likelyCall(): Pending | undefined {
    const { calls } = this;
    if (!this.options.shared)
      return calls.findLast(({ method }) => !/\/list$|^initialize$|^server\//.test(method));
    return calls.length === 1 && performance.now() - this.#gaveUpAt > AFTERMATH_MS ? calls[0] : undefined;
  }

  /** One principal's question may go through any of their calls, so one that can take it now is best. */
  #likelyAsker(): Pending | undefined {
    const isFree = ({ method, outbound, asking }: Pending) =>
      outbound.ask && asking === 0 && (hasRounds(method) || method === "tasks/result");
    return (this.options.shared ? undefined : this.calls.findLast(isFree)) ?? this.#likelyCall();
  }

  async #answer({ id, method, params }: Request, call?: Pending): Promise<void> {
    const question = new AbortController();
    this.#questions.set(idKey(id), question);
    if (call) call.asking++;
    // Roots belong to the client, not to a call.
    const ask = method === "roots/list" || !call ? this.options.outside.ask : call.outbound.ask;
    const able = this.#questions.size <= MAX_QUESTIONS ? ask : undefined;
    const asked =
      method === "ping" ? Promise.resolve({ result: {} }) : able?.({ method, params }, question.signal);
    const refusal = { error: { code: METHOD_NOT_FOUND, message: `No client can answer ${method} here.` } };
    const reply = await (asked ?? Promise.resolve(refusal)).catch(() => refusal);
    this.#questions.delete(idKey(id));
    if (call) call.asking--;
    if (call) call.heardAt = performance.now();
    const caller = call?.outbound.caller ?? this.#lastCaller;
    if (caller && !question.signal.aborted) await this.tell({ id, ...reply }, caller);
  }
}

function timeoutFor(method: string, configured: number): number {
  if (method === "subscriptions/listen") return Number.POSITIVE_INFINITY;
  // The guard's own request for a list has no client to cancel it, and every call waits for it.
  return configured === Number.POSITIVE_INFINITY && method.endsWith("/list")
    ? DEFAULT_SILENCE_MS
    : configured;
}

function replyOf({ result, error }: Reply): Reply {
  return error ? { error } : { result };
}

/** The headers that repeat parts of a 2026 request. They come from the body, which is what the guard checked. */
function headersFor(request: Invocation, { tool, paramHeaders }: Partial<Outbound>): Sending["headers"] {
  const version = metaOf(request.params)[META.version];
  if (typeof version !== "string") return undefined;
  const name = nameHeaderOf(request);
  const headers: Sending["headers"] = {
    "mcp-protocol-version": encodeHeader(version),
    "mcp-method": encodeHeader(request.method),
    "mcp-name": name === undefined ? undefined : encodeHeader(name),
    ...paramHeaders,
  };
  for (const [header, value] of declaredParamHeaders(tool, request.params?.arguments))
    headers[header] = value === undefined ? undefined : encodeHeader(textOf(value) ?? String(value));
  return headers;
}
