import type { IncomingMessage, ServerResponse } from "node:http";
import { Cancellation } from "../../core/cancellation.js";
import { type Message, parseMessageBytes } from "../../core/message.js";
import { type MessageLimits, tooLarge } from "../../core/message-limits.js";
import type { Principal } from "../../core/principal.js";
import type { Reservation } from "../budget.js";
import { HttpError, readBody } from "./reading.js";
import type { RequestAccess } from "./request-access.js";
import { ResponseWriter } from "./response-writer.js";

export interface HttpLimits {
  message: MessageLimits;
  /** How long a client may leave its output unread. */
  clientTimeoutMs: number;
}

/** One HTTP request of an authenticated caller. */
export class HttpContext {
  /** Aborts when the client leaves, or cancels the request. */
  readonly signal = new Cancellation();
  /** False once the client can come back for the answer. */
  cancelsOnDisconnect = true;
  readonly writer: ResponseWriter;
  readonly principal: Principal;
  /** Set once it has been read, so that an error can carry its id. */
  message?: Message;

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
    readonly access: RequestAccess,
    readonly reservation: Reservation,
    private readonly limits: HttpLimits,
  ) {
    this.principal = access.principal;
    this.writer = new ResponseWriter(response, reservation, limits.clientTimeoutMs);
    // Output counts against the caller until it has been read or given up.
    const release = reservation.keep();
    let closed = false;
    response.on("close", () => {
      if (closed) return;
      closed = true;
      release();
      access.onEnd?.();
      if (!response.writableEnded && this.cancelsOnDisconnect) this.signal.abort();
    });
    if (!response.socket) {
      // It is pipelined behind another response, and Node would not tell it that the connection has ended.
      const { socket } = request;
      const close = () => response.destroy().emit("close");
      socket.setMaxListeners(0).once("close", close);
      response.once("socket", () => socket.off("close", close));
    }
  }

  async readMessage(): Promise<Message> {
    if (this.message) return this.message;
    const { "content-type": type = "", "content-encoding": encoding = "identity" } = this.request.headers;
    if (!/^application\/json\s*(?:;|$)/i.test(type))
      throw new HttpError(415, "Content-Type must be application/json.");
    if (encoding.toLowerCase() !== "identity") throw new HttpError(415, "Send the request uncompressed.");

    const limits = this.limits.message;
    const reserve = this.reservation.reserverFor("request");
    const body = await readBody(this.request, limits.bytes, () => tooLarge(limits), reserve);
    this.message = await parseMessageBytes(body, limits, reserve);
    return this.message;
  }
}
