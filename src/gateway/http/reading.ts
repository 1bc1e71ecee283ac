import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from "node:http";
import {
  INVALID_REQUEST,
  MAX_MESSAGE_BYTES,
  type Message,
  parseMessageBytes,
  RpcError,
} from "../../wire/message.js";
import { TOO_LARGE } from "../lines.js";

/** A request that is refused with an HTTP status of its own. */
export class HttpError extends RpcError {
  constructor(
    readonly status: number,
    message: string,
    readonly headers?: OutgoingHttpHeaders,
  ) {
    super(INVALID_REQUEST, message);
  }
}

export function acceptsOf({ accept = "*/*" }: IncomingHttpHeaders): { json: boolean; events: boolean } {
  return {
    json: /application\/(?:json|\*)|\*\/\*/i.test(accept),
    events: /text\/(?:event-stream|\*)|\*\/\*/i.test(accept),
  };
}

export async function readMessage(request: IncomingMessage): Promise<Message> {
  const { "content-type": type = "", "content-encoding": encoding = "identity" } = request.headers;
  if (!/^application\/json\s*(?:;|$)/i.test(type))
    throw new HttpError(415, "Content-Type must be application/json.");
  if (encoding.toLowerCase() !== "identity") throw new HttpError(415, "Send the request uncompressed.");

  return parseMessageBytes(await readBody(request, MAX_MESSAGE_BYTES, TOO_LARGE));
}

export async function readBody(
  request: IncomingMessage,
  maxBytes: number,
  tooLarge: string,
): Promise<Buffer> {
  if (Number(request.headers["content-length"]) > maxBytes) throw new HttpError(413, tooLarge);
  return new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) return void chunks.push(chunk);
      chunks.length = 0;
      reject(new HttpError(413, tooLarge));
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", () => reject(new HttpError(400, "The request broke off.")));
  });
}
