import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import { SECOND } from "../../wire/duration.js";
import { stringifyJson } from "../../wire/json.js";
import { MAX_MESSAGE_BYTES, type Message } from "../../wire/message.js";

/** Below the idle timeouts of common proxies. */
const KEEP_ALIVE_MS = 15 * SECOND;
/** A client that has stopped reading is dropped when this much waits for it. */
const MAX_UNREAD_BYTES = 2 * MAX_MESSAGE_BYTES;

export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  headers?: OutgoingHttpHeaders,
): void {
  const text = stringifyJson(body);
  const length = Buffer.byteLength(text);
  response
    .writeHead(status, { ...headers, "content-type": "application/json", "content-length": length })
    .end(text);
}

/** The answer to one HTTP request: plain JSON, or an event stream as soon as something must go before the reply. */
export class Responder {
  readonly #keepAlive?: NodeJS.Timeout;

  constructor(
    private readonly response: ServerResponse,
    private readonly accepts: { json: boolean; events: boolean },
  ) {
    if (accepts.events) this.#keepAlive = setInterval(() => this.#write(":\n\n"), KEEP_ALIVE_MS);
    response.once("close", () => clearInterval(this.#keepAlive));
  }

  /** Sends a message at once. */
  readonly send = (message: Message): void => {
    this.#write(`event: message\ndata: ${stringifyJson({ jsonrpc: "2.0", ...message })}\n\n`);
  };

  open(): void {
    if (this.response.headersSent) return;
    const headers = {
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
    };
    this.response.writeHead(200, headers).flushHeaders();
  }

  /** Without a message, as after a cancellation, the stream just ends. */
  finish(message?: Message, status = 200): void {
    const { response } = this;
    clearInterval(this.#keepAlive);
    if (response.destroyed) return;
    if (message && !response.headersSent && (this.accepts.json || status !== 200)) {
      sendJson(response, status, { jsonrpc: "2.0", ...message });
      return;
    }
    this.open();
    if (message) this.send(message);
    response.end();
  }

  #write(text: string): void {
    const { response } = this;
    if (response.writableEnded || response.destroyed) return;
    this.open();
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
    else response.write(text);
  }
}
