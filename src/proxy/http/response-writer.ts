import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { Backpressure } from "../../core/backpressure.js";
import { SECOND } from "../../core/duration.js";
import { stringifyJson } from "../../core/json.js";
import { type Message, type Response, serializeMessage, singleLine } from "../../core/message.js";
import { outOfMemory, type Reservation } from "../budget.js";

/** Below the idle timeouts of common proxies, even when it is waited for twice. */
export const PING_MS = 10 * SECOND;

const EVENT_STREAM_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  headers?: OutgoingHttpHeaders,
): void {
  const text = stringifyJson(body);
  response.writeHead(status, { ...headers, ...jsonHeaders(text) }).end(text);
}

function jsonHeaders(text: string): OutgoingHttpHeaders {
  return { "content-type": "application/json", "content-length": Buffer.byteLength(text) };
}

export function eventOf(json: string, id?: string): string {
  return `event: message\n${id ? `id: ${id}\n` : ""}data: ${singleLine(json)}\n\n`;
}

/**
 * The answer to one HTTP request: plain JSON, or an event stream as soon as something must go before the reply.
 * A client that leaves too much of it unread, or for too long, is disconnected.
 */
export class ResponseWriter {
  /** The client was disconnected on purpose. */
  gaveUp = false;
  #drained?: Promise<void>;

  constructor(
    readonly response: ServerResponse,
    private readonly reservation: Reservation,
    private readonly timeoutMs: number,
  ) {}

  /** Sends a message at once, as an event. */
  readonly send = (message: Message): Backpressure => this.writeToStream(eventOf(serializeMessage(message)));

  /** A comment, which tells proxies on the way that the stream is alive. */
  ping(): void {
    this.writeToStream(":\n\n");
  }

  openStream(): void {
    if (!this.response.headersSent) this.response.writeHead(200, EVENT_STREAM_HEADERS).flushHeaders();
  }

  /** Ends the response to a request for `method`. It is JSON if it may be and no stream has begun. */
  reply(message: Response, method: string, status: number, acceptsJson: boolean): void {
    const { response } = this;
    if (this.#isOver()) return;
    const text = this.serializeReply(message, method);
    const isJson = !response.headersSent && (acceptsJson || status !== 200);
    if (isJson) response.writeHead(status, jsonHeaders(text));
    else this.openStream();
    this.end(isJson ? text : eventOf(text));
  }

  /** The reply's text, which counts as unread from now on, or a refusal's if there is no room for it. */
  serializeReply(message: Response, method: string): string {
    const text = serializeMessage(message);
    if (this.#reserveForEnd(text)) return text;
    return serializeMessage({ id: message.id, ...outOfMemory("reply").toReply(method) });
  }

  /** Without a reply, as after a cancellation. */
  endStream(): void {
    if (this.#isOver()) return;
    this.openStream();
    this.end("");
  }

  write(text: string): Backpressure {
    if (!this.#reserve(text)) return void this.#giveUp();
    return this.response.write(text) ? undefined : this.#awaitReader();
  }

  end(text: string): void {
    if (!this.#reserveForEnd(text)) return void this.#giveUp();
    // A short text is in the kernel's hands at once.
    if (this.response.end(text).writableLength > 0) this.#awaitReader();
  }

  writeToStream(text: string): Backpressure {
    if (this.#isOver()) return;
    this.openStream();
    return this.write(text);
  }

  #giveUp(): void {
    this.gaveUp = true;
    this.response.destroy();
  }

  #isOver(): boolean {
    return this.response.destroyed || this.response.writableEnded;
  }

  /** The last piece takes the place of the server's message that it was made from. */
  #reserveForEnd(text: string): boolean {
    this.reservation.resize("reply", 0);
    return this.#reserve(text);
  }

  #reserve(text: string): boolean {
    return this.reservation.resize("unread", this.response.writableLength + text.length);
  }

  #awaitReader(): Backpressure {
    const { response } = this;
    if (response.destroyed) return;
    this.#drained ??= new Promise((resolve) => {
      const deadline = setTimeout(() => this.#giveUp(), this.timeoutMs).unref();
      const caughtUp = () => {
        clearTimeout(deadline);
        this.#drained = undefined;
        this.reservation.resize("unread", 0);
        response.off("drain", caughtUp).off("close", caughtUp);
        resolve();
      };
      response.on("drain", caughtUp).on("close", caughtUp);
    });
    return this.#drained;
  }
}
