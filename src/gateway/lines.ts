import type { Readable } from "node:stream";
import {
  INVALID_REQUEST,
  MAX_MESSAGE_BYTES,
  MalformedMessage,
  type Message,
  parseMessage,
} from "../wire/message.js";

const NEWLINE = 0x0a;
/** How much of each end of an unreadable line is searched for its id. */
const EDGE_BYTES = 256;
const decoder = new TextDecoder();

export const TOO_LARGE = `The message is larger than ${MAX_MESSAGE_BYTES / 2 ** 20} MB.`;

export interface LineHandlers {
  message(message: Message): void;
  /** `edges` is the start and end of the line, where writers put the id. */
  malformed(error: MalformedMessage, edges: string): void;
}

/** Reads the stdio transport's messages, one on a line, without ever holding more than the limit. */
export function readMessages(stream: Readable, handlers: LineHandlers): void {
  let parts: Buffer[] = [];
  let size = 0;

  const add = (part: Buffer) => {
    size += part.length;
    parts.push(part);
    if (size > MAX_MESSAGE_BYTES && parts.length > 3) parts = [parts[0] as Buffer, ...parts.slice(-2)];
  };

  const finish = () => {
    const line = Buffer.concat(parts);
    const tooLarge = size > MAX_MESSAGE_BYTES;
    parts = [];
    size = 0;
    const text = tooLarge ? "" : decoder.decode(line);
    if (!tooLarge && text.trim() === "") return;
    let message: Message;
    try {
      if (tooLarge) throw new MalformedMessage(INVALID_REQUEST, TOO_LARGE);
      message = parseMessage(text);
    } catch (error) {
      const edges = `${line.subarray(0, EDGE_BYTES)} ${line.subarray(-EDGE_BYTES)}`;
      return handlers.malformed(error as MalformedMessage, edges);
    }
    handlers.message(message);
  };

  stream.on("data", (chunk: Buffer) => {
    let from = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, from)) {
      add(chunk.subarray(from, end));
      finish();
      from = end + 1;
    }
    if (from < chunk.length) add(chunk.subarray(from));
  });
  stream.on("end", finish);
}
