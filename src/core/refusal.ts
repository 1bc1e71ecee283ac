import { type JsonObject, objectOf } from "./json.js";
import { INVALID_PARAMS, type Reply } from "./message.js";
import { metaOf } from "./protocol.js";

/** Every refusal, with the JSON-RPC code that it has on methods without tool errors. */
export const REFUSAL_CODES = {
  handle_unknown: INVALID_PARAMS,
  handle_expired: -31001,
  handle_closed: -31002,
  handle_superseded: -31003,
  handle_lost: -31004,
  handle_scope: -31005,
  handle_quota: -31006,
  approval_required: -31007,
  approval_denied: -31008,
  policy_denied: -31009,
  catalog_changed: -31010,
  rate_limited: -31011,
  store_unavailable: -31012,
  account_required: -31013,
} as const;

export const REFUSAL_KEY = "handleguard/error";

export type RefusalCode = keyof typeof REFUSAL_CODES;

/** A decision not to go on. The message stands alone: it may be all that the model is shown. */
export class Refusal extends Error {
  /** What the audit trail is told and the caller is not. */
  evidence: {
    reason?: string;
    handles?: string[];
    handleOwner?: string;
    sources?: string[];
    after?: { at: number; server: string; via: string };
  } = {};

  constructor(
    readonly code: RefusalCode,
    message: string,
    /** Sent to the client beside the code. */
    readonly details: JsonObject = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  because(reason: string, ...handles: string[]): this {
    this.evidence = { reason, handles };
    return this;
  }

  /** For a handle that is someone else's. The event names them, since it outlasts their binding. */
  becauseForeign(handle: string, handleOwner: string): this {
    this.evidence = { reason: "foreign", handles: [handle], handleOwner };
    return this;
  }

  forAudit() {
    return { code: this.code, kind: this.details.kind?.toString(), ...this.evidence };
  }

  /** For a refusal that takes the place of a result. `problem` replaces a message that would invite a retry. */
  afterRun(problem = this.message): Refusal {
    if (this.details.ran) return this;
    const message = `${problem} The call itself did run, so do not repeat it. Tell the user.`;
    const refusal = new Refusal(this.code, message, { ...this.details, ran: true }, { cause: this.cause });
    refusal.evidence = this.evidence;
    return refusal;
  }

  /** No `structuredContent`: clients check that against the tool's `outputSchema`, even on errors. */
  toToolResult() {
    return {
      isError: true,
      content: [{ type: "text" as const, text: this.message }],
      _meta: { [REFUSAL_KEY]: { code: this.code, ...this.details } },
    };
  }

  toReply(method: string): Reply {
    if (method === "tools/call") return { result: { resultType: "complete", ...this.toToolResult() } };
    const data = { code: this.code, ...this.details };
    return { error: { code: REFUSAL_CODES[this.code], message: this.message, data } };
  }
}

/** The code and details of a refusal that has been made into a reply. The code is absent from any other. */
export function refusalIn({ result, error }: Reply): JsonObject {
  return objectOf(result ? metaOf(result)[REFUSAL_KEY] : error.data);
}

export function storeUnavailable(cause: unknown): Refusal {
  const message = "handleguard cannot reach its store, so it cannot check this call. Try again in a moment.";
  return new Refusal("store_unavailable", message, {}, { cause });
}

/** Gives a refusal as a value, so that a step's writes are stored although it refuses. */
export function orRefusal<T>(work: () => T): T | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}
