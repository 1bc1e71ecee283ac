import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request, type Server } from "node:http";
import type { Socket } from "node:net";
import { duplexPair } from "node:stream";
import { stringifyJson } from "../core/json.js";
import type { Message } from "../core/message.js";
import type { HopExchange } from "./hop/protocol.js";

type Headers = Record<string, string>;

/** A client's HTTP request, on its way to the owner. The owner checks all of it, the token too. */
export type ForwardedRequest = {
  method: string;
  path: string;
  /** The `Host` that the client sent, which says which public name it used. Earlier releases leave it out. */
  host?: string;
  headers: Headers;
  body: string;
  /** Set on the copy that `/mcp` makes for one of its servers. No client can set it. */
  server?: string;
};

/** The owner's response, whole. An event stream comes as events instead: one of these, then pieces of text. */
export type ForwardedResponse = { status: number; headers: Headers; body: string };

/** These describe one connection or one encoding of the body. The receiving replica has dealt with `origin`. */
const LOCAL_HEADERS =
  /^(?:connection|keep-alive|te|trailer|upgrade|expect|date|host|origin|transfer-encoding|content-(?:length|encoding))$/;

const replayed = new WeakMap<object, string | undefined>();

export function toForwarded(
  { method = "", url = "", headers }: IncomingMessage,
  message?: Message,
): ForwardedRequest {
  return {
    method,
    path: url,
    host: headers.host,
    headers: portable(headers),
    body: message ? stringifyJson(message) : "",
  };
}

/** A forwarded request is served where it is, so none can go round in a circle. */
export function wasForwarded({ socket }: IncomingMessage): boolean {
  return replayed.has(socket);
}

/** The one server that a request to `/mcp` is for, if it is a copy. */
export function addresseeOf({ socket }: IncomingMessage): string | undefined {
  return replayed.get(socket);
}

/** Has `server` answer a forwarded request as it would any client's, over a connection in memory. */
export async function replay(
  server: Server,
  host: string,
  forwarded: ForwardedRequest,
  exchange: HopExchange,
): Promise<ForwardedResponse> {
  const [near, far] = duplexPair();
  replayed.set(far, forwarded.server);
  server.emit("connection", far);
  try {
    const { method, path, body } = forwarded;
    const outgoing = request({
      method,
      path,
      headers: { ...forwarded.headers, host },
      signal: exchange.signal,
      createConnection: () => near as Socket,
    });
    far.once("close", () => near.push(null));
    // An error after the response has begun shows on the response.
    const [response] = (await once(outgoing.on("error", () => {}).end(body), "response")) as [
      IncomingMessage,
    ];
    const answer = { status: response.statusCode ?? 500, headers: portable(response.headers), body: "" };
    const streams = answer.headers["content-type"] === "text/event-stream";
    if (streams) exchange.emit(answer);
    for await (const text of response.setEncoding("utf8")) {
      if (streams) exchange.emit(text);
      else answer.body += text;
    }
    return answer;
  } finally {
    near.destroy();
    far.destroy();
  }
}

function portable(headers: IncomingHttpHeaders): Headers {
  const kept = Object.entries(headers).filter(([name]) => !LOCAL_HEADERS.test(name));
  return Object.fromEntries(kept.map(([name, value]) => [name, String(value)]));
}
