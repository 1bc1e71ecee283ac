import type { IncomingMessage, ServerResponse } from "node:http";
import { hostHeadersOf } from "../../core/host.js";
import { HttpError } from "./reading.js";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** Stops DNS rebinding, and pages of other sites, by the `Host` and `Origin` headers. */
export class Origins {
  readonly #hosts: Set<string>;
  readonly #origins: Set<string>;

  /** `listening` is the URL of the socket itself. `pages` are the origins of browser clients. */
  constructor(
    publicUrl: URL,
    listening: URL,
    private readonly pages: readonly string[],
  ) {
    const isLocal = [...LOOPBACK, "0.0.0.0", "[::]"].includes(listening.hostname);
    const locals = isLocal ? LOOPBACK.map((name) => new URL(`http://${name}:${listening.port || 80}`)) : [];
    const own = [publicUrl, listening, ...locals];
    this.#hosts = new Set(own.flatMap(hostHeadersOf));
    this.#origins = new Set([...own.map(({ origin }) => origin), ...pages]);
  }

  /** Throws if the request may not be served. True if it was a browser's preflight, and has been answered. */
  screen(request: IncomingMessage, response: ServerResponse): boolean {
    const { host = "", origin } = request.headers;
    const { localAddress = "", localPort } = request.socket;
    if (
      !this.#hosts.has(host.toLowerCase()) &&
      host !== `${localAddress.replace("::ffff:", "")}:${localPort}`
    ) {
      throw new HttpError(
        403,
        "The Host header is not this gateway's. If it should be, set `url` or `otherUrls` in the configuration.",
      );
    }
    if (origin === undefined) return false;
    if (!this.#origins.has(origin.toLowerCase())) {
      throw new HttpError(
        403,
        "This Origin is not allowed. If it should be, add it to `origins` in the configuration.",
      );
    }
    if (!this.pages.includes(origin)) return false;
    response.setHeader("access-control-allow-origin", origin).setHeader("vary", "origin");
    response.setHeader("access-control-expose-headers", "mcp-session-id, www-authenticate");
    if (request.method !== "OPTIONS") return false;
    response.setHeader("access-control-allow-methods", "GET, POST, DELETE");
    response.setHeader(
      "access-control-allow-headers",
      request.headers["access-control-request-headers"] ?? "",
    );
    response.writeHead(204).end();
    return true;
  }
}
