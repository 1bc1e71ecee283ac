import { setTimeout as sleep } from "node:timers/promises";
import { toAbortSignal } from "../../core/cancellation.js";
import { MINUTE } from "../../core/duration.js";
import {
  type ErrorObject,
  HEADER_MISMATCH,
  isRequest,
  isResponse,
  type Message,
  RpcError,
  serializeMessage,
  UNSUPPORTED_VERSION,
} from "../../core/message.js";
import type { MessageLimits } from "../../core/message-limits.js";
import { Refusal } from "../../core/refusal.js";
import { Undelivered } from "../../guard/call.js";
import type { Caller } from "../peer.js";
import type { ResumePoint } from "./event-stream.js";
import { brokeOff, type HttpResponse, parseFromServer, type ReadOptions } from "./http-response.js";
import { type HttpRequest, type HttpTarget, Unreachable } from "./http-target.js";
import { type Link, type LinkEvents, type Sending, ServerFailure } from "./link.js";

/** A 2025 server's ways to say that it wanted `initialize`. A 2026 server answers neither with HTTP 400. */
const WANTS_SESSION = [-32000, -32001];
/** What a server that now speaks only 2026 says to a session, whose id it ignores. */
const WANTS_2026 = [UNSUPPORTED_VERSION, HEADER_MISMATCH];
const RETRY_MS = 1000;
const MIN_RETRY_MS = 50;
/** Attempts in a row to pick up a stream that fail, and bring no event. */
const MAX_FAILED_RESUMES = 3;
const GOODBYE_MS = 2000;

/** A link over Streamable HTTP. No header of the client's is sent on unless the caller passes it. */
export class HttpLink implements Link {
  readonly streams = true;
  session: NonNullable<Link["session"]> = {};
  readonly #closing = new AbortController();
  readonly #listenedTo: ResumePoint = {};
  #listening = false;
  #forgotten = false;
  #lastCaller?: Caller;

  constructor(
    private readonly target: HttpTarget,
    private readonly events: LinkEvents,
    private readonly limits: MessageLimits,
  ) {}

  async send(message: Message, sending: Sending): Promise<void> {
    const { signal, receive, caller, clientStream } = sending;
    const { limits } = this;
    const reserve = caller.reservation?.reserverFor("reply");
    const resumePoint: ResumePoint = { onFirstId: clientStream?.open };
    const reading: ReadOptions = {
      limits,
      reserve,
      signal,
      resumePoint,
      onMessage: receive,
      onEndpoint: refuseEndpoint,
      isAnswered: () => sending.answered,
    };
    if (isRequest(message) && message.method === "initialize") {
      reading.onHeaders = ({ "mcp-session-id": id }) => {
        if (typeof id === "string") this.session.id = id;
      };
    }
    let response: HttpResponse | undefined;
    try {
      response = await this.#request("POST", sending, reading, serializeMessage(message));
    } catch (error) {
      if (error instanceof Unreachable) {
        // A session may still be there when the server is back.
        if (!this.session.id) this.events.closed(error);
        throw new Undelivered(error.message);
      }
      if (signal?.aborted || error instanceof RpcError || error instanceof Refusal) throw error;
      if (!this.#isResumable(resumePoint)) throw brokeOff(error);
    }
    if (response?.failure) return void receive?.(await this.#errorIn(response, sending));
    if (!isRequest(message)) return;
    if (response?.text !== undefined) receive?.(await parseFromServer(response.text, limits, reserve));
    if (!sending.answered && this.#isResumable(resumePoint)) {
      const clientReturns = response && clientStream?.disconnect(retryOf(resumePoint));
      await this.#resume(sending, reading, resumePoint, clientReturns);
    }
    if (!sending.answered) throw new ServerFailure("ended its reply without an answer");
  }

  listen(caller: Caller): void {
    if (this.#listening || !this.session.id) return;
    this.#listening = true;
    const { signal } = this.#closing;
    const resumePoint = this.#listenedTo;
    const reading = { limits: this.limits, signal, resumePoint, onMessage: this.events.message };
    const run = async () => {
      for (;;) {
        const { lastEventId } = resumePoint;
        const sending = { caller: this.#lastCaller ?? caller, headers: { "last-event-id": lastEventId } };
        // A proxy on the way may cut a stream that has been quiet.
        const response = await this.#request("GET", sending, reading).catch((error) => {
          if (signal.aborted || error instanceof RpcError || error instanceof Refusal) throw error;
        });
        if (response?.text !== undefined) {
          // Offering this stream is optional, and so is remembering its events.
          if (lastEventId === undefined) return;
          resumePoint.lastEventId = undefined;
        }
        await sleep(Math.max(resumePoint.retryMs ?? 0, RETRY_MS), undefined, { signal });
      }
    };
    run().catch(() => {
      this.#listening = false;
    });
  }

  async close(keepSession = false): Promise<void> {
    this.#closing.abort();
    if (keepSession || this.#forgotten || !this.session.id || !this.#lastCaller) return;
    const reading = { limits: this.limits, signal: AbortSignal.timeout(GOODBYE_MS) };
    await this.#request("DELETE", { caller: this.#lastCaller }, reading).catch(() => {});
  }

  #isResumable({ lastEventId }: ResumePoint): boolean {
    return lastEventId !== undefined && (this.session.version ?? this.session.id) !== undefined;
  }

  /** Asks a 2025 server for the rest of a stream that has ended or broken. The call itself is never sent again. */
  async #resume(
    sending: Sending,
    reading: ReadOptions,
    resumePoint: ResumePoint,
    clientReturns?: Promise<void>,
  ): Promise<void> {
    const { caller, signal } = sending;
    const aborted = signal && toAbortSignal(signal);
    for (let failures = 0, early = clientReturns; !sending.answered; early = undefined) {
      const pause = sleep(retryOf(resumePoint), undefined, { signal: aborted });
      // A client that was told to poll has done the waiting.
      await Promise.race(early ? [pause, early] : [pause]);
      const { lastEventId } = resumePoint;
      try {
        const headers = { "last-event-id": lastEventId };
        const { status, text } = await this.#request("GET", { caller, headers }, reading);
        // 409 says that the server has not yet noticed the old connection's end.
        if (status === 409 || status >= 500) throw Object.assign(new Error(), { code: `HTTP ${status}` });
        if (text !== undefined)
          throw new ServerFailure(`did not resume its reply (HTTP ${status}); the call may have run`);
        failures = 0;
      } catch (error) {
        if (error instanceof Refusal)
          throw error.afterRun("The rest of the server's answer could not be fetched.");
        const isFinal = error instanceof RpcError && !(error instanceof Unreachable);
        if (signal?.aborted || isFinal) throw error;
        failures = resumePoint.lastEventId === lastEventId ? failures + 1 : 0;
        if (failures === MAX_FAILED_RESUMES) throw brokeOff(error);
      }
    }
  }

  #request(
    method: HttpRequest["method"],
    { caller, headers: own }: Sending,
    reading: ReadOptions,
    body?: string,
  ): Promise<HttpResponse> {
    this.#lastCaller = caller;
    const headers = {
      accept: method === "GET" ? "text/event-stream" : "application/json, text/event-stream",
      "content-type": body && "application/json",
      "mcp-protocol-version": this.session.version,
      "mcp-session-id": this.session.id,
    };
    Object.assign(headers, own);
    return this.target.request({ method, caller, headers, body, maySignIn: method === "POST" }, reading);
  }

  /** The JSON-RPC error in a failed response. Throws if there is none, or if the session is gone. */
  async #errorIn({ status, text = "", failure }: HttpResponse, { headers }: Sending): Promise<Message> {
    const error = await errorOf(text, this.limits);
    const { id, version } = this.session;
    const isUnknown = id && (status === 404 || (status === 400 && /session|not initialized/i.test(text)));
    const isUpgraded = version && status === 400 && WANTS_2026.includes(error?.code ?? 0);
    if (isUnknown || isUpgraded) {
      const forgotten = new ServerFailure("has forgotten the connection");
      // The id stays, so that every call in flight learns the same.
      this.#forgotten = true;
      this.events.closed(forgotten);
      throw new Undelivered(forgotten.message);
    }
    // It has been replaced by a server of the other era.
    if (
      failure &&
      headers?.["mcp-method"] &&
      status === 400 &&
      (!error || WANTS_SESSION.includes(error.code))
    )
      this.events.closed(failure);
    if (error) return { error };
    throw failure;
  }
}

function retryOf({ retryMs = RETRY_MS }: ResumePoint): number {
  return Math.min(Math.max(retryMs, MIN_RETRY_MS), MINUTE);
}

/** Some HTTP+SSE servers open their stream for any method, and would then stay silent. */
function refuseEndpoint(): never {
  throw new ServerFailure("answered with the HTTP+SSE transport", 405);
}

async function errorOf(text: string, limits: MessageLimits): Promise<ErrorObject | undefined> {
  try {
    const message = await parseFromServer(text, limits);
    return isResponse(message) ? message.error : undefined;
  } catch {
    return undefined;
  }
}
