import { getHeapStatistics } from "node:v8";
import * as z from "zod";
import { SECOND } from "../../core/duration.js";
import { MAX_DEPTH, MAX_MESSAGE_BYTES, type MessageLimits } from "../../core/message-limits.js";
import { MB, parseSize } from "../../core/size.js";
import { DEFAULT_POLICY } from "../../guard/policy.js";
import { duration, section } from "./fields.js";

const SIZE_HELP = "must be a size with a unit, such as 512KB, 32MB or 1GB";

/** In bytes. */
const size = z.string({ error: SIZE_HELP }).transform((text, context) => {
  const bytes = parseSize(text);
  if (bytes === undefined) context.addIssue({ code: "custom", message: SIZE_HELP });
  return bytes ?? z.NEVER;
});

const number = z.coerce.number("must be a number");
const count = number.int("must be a whole number").min(1, "must be at least 1");

export const limitsSchema = section(
  z.strictObject({
    messageSize: size
      // A message is held as one string, and those end at 512 MB.
      .refine((bytes) => bytes <= 256 * MB, "must be at most 256MB")
      .default(MAX_MESSAGE_BYTES)
      .describe("The largest message from a client or a server, after decompression. Default: 32MB."),
    nesting: count
      .min(16, "must be at least 16")
      .max(1000, "must be at most 1000")
      .default(MAX_DEPTH)
      .describe("How many levels deep a message's JSON may go."),
    memory: size
      .optional()
      .describe(
        "For all messages held at once. One user gets half. Default: an eighth of Node's heap limit.",
      ),
    rate: number
      .positive("must be more than 0")
      .default(2000)
      .describe("Calls a second for each user on each replica, once the burst is spent."),
    burst: count.default(100_000).describe("Calls that a user may make at any speed."),
    openRequests: count
      .default(2000)
      .describe("Calls and streams that a user may have open on each replica."),
    sessions: count.default(1000).describe("Sessions of 2025 clients for each user and server."),
    handles: count.default(50_000).describe("Live handles for each user, over all servers."),
    approvals: count
      .default(DEFAULT_POLICY.maxPending)
      .describe("Calls of each user that may wait for approval."),
    listWait: duration
      .default(3 * SECOND)
      .describe(
        "How long a list at /mcp waits for a server. One that is slower is added later. Default: 3s.",
      ),
    clientTimeout: duration
      .default(30 * SECOND)
      .describe(
        "How long a client gets to send a request, to read what waits for it, or to resume a stream. Default: 30s.",
      ),
  }),
).describe("What one message, and one user, may take.");

export type LimitsConfig = z.output<typeof limitsSchema>;

/** A message is in the heap several times over while it is checked. */
export function memoryOf({ memory }: LimitsConfig): number {
  return memory ?? Math.floor(getHeapStatistics().heap_size_limit / 8);
}

/** No message may be more than one user's half of the memory. */
export function messageLimitsOf(limits: LimitsConfig): MessageLimits {
  const memory = memoryOf(limits) / 2;
  return { bytes: Math.min(limits.messageSize, memory), depth: limits.nesting, memory };
}
