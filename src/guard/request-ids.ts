// The ids by which an operator can find a request in the audit trail.
import { ExactNumber } from "../core/json.js";
import type { Secrets } from "../core/keys/secrets.js";
import type { Invocation } from "../core/message.js";
import { metaOf } from "../core/protocol.js";
import type { RequestIds } from "../store/audit.js";

export interface KnownAs {
  id?: unknown;
  /** With names in lower case. */
  headers?: Readonly<Record<string, string | string[] | undefined>>;
}

const MAX_ID = 200;
const TRACEPARENT = /^[\da-f]{2}-([\da-f]{32})-[\da-f]{16}-[\da-f]{2}/;

export function requestIdsOf(
  secrets: Secrets,
  { id, headers }: KnownAs = {},
  { params }: Invocation,
): RequestIds {
  const clientIds: string[] = [];
  for (const given of [id, headers?.["x-request-id"], headers?.traceparent, metaOf(params).traceparent]) {
    const text =
      given instanceof ExactNumber ? given.digits : typeof given === "number" ? String(given) : given;
    const hash = typeof text === "string" && text !== "" && clientIdOf(secrets, text);
    if (hash && !clientIds.includes(hash)) clientIds.push(hash);
  }
  return {
    requestId: crypto.randomUUID().slice(-12),
    clientIds: clientIds.length > 0 ? clientIds : undefined,
  };
}

/** The keyed hash that stands for an id of a client's or a proxy's. A `traceparent` counts as its trace id. */
export function clientIdOf(secrets: Secrets, text: string): string {
  const id = text.slice(0, MAX_ID).trim();
  // Most clients count their requests, and a count is no secret.
  if (/^\d{1,6}$/.test(id)) return id;
  return secrets.hashOnce("request", TRACEPARENT.exec(id)?.[1] ?? id).slice(0, 12);
}
