// Requests to the addresses that a hosted server names for its sign-in.
import type { FetchLike } from "@modelcontextprotocol/client";
import { SECOND } from "../../../core/duration.js";
import { isLoopback } from "../../../core/host.js";
import { httpFetch } from "../../../core/http/client.js";
import { MAX_REDIRECTS, redirectOf } from "../../../core/http/redirect.js";
import { inert } from "../../../core/inert.js";
import { formatSize, KB } from "../../../core/size.js";
import { isSecureUrl } from "../../inbound/issuer-client.js";

const TIMEOUT_MS = 10 * SECOND;
/** Metadata and tokens are kept in the store, for each user. */
const MAX_BYTES = 256 * KB;

export function fetchFor(serverUrl: string): FetchLike {
  return async (address, init) => {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    for (let url = new URL(address), redirects = 0; ; redirects++) {
      checkDestination(serverUrl, url);
      const response = await httpFetch(url, { ...init, signal });
      // Servers send a request for metadata on to their issuer. Only those use GET, and they carry no secret.
      const isMetadata = (init?.method ?? "GET") === "GET" && redirects < MAX_REDIRECTS;
      const next = isMetadata && redirectOf(url, "GET", response.status, response.headers.get("location"));
      if (!next) return bounded(response);
      await response.body?.cancel();
      url = next;
    }
  };
}

/** The server chooses these addresses, so it must not pick a local program, file or service. */
export function checkDestination(serverUrl: string, url: URL): void {
  if (isSecureUrl(url.href) && (!isThisMachine(url) || isThisMachine(new URL(serverUrl)))) return;
  throw new Error(
    `The server's sign-in leads to ${inert(url.href, 200)}, which is not a remote https:// address.`,
  );
}

/** Loopback, and the other spellings that reach it, as `URL` normalises them. */
function isThisMachine(url: URL): boolean {
  return (
    isLoopback(url) || /(^|\.)localhost\.?$|^(0\.0\.0\.0|\[::(ffff:(0:0|7f\w\w:\w+))?\])$/.test(url.hostname)
  );
}

function bounded(response: Response): Response {
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > MAX_BYTES) throw new Error(`An answer is larger than ${formatSize(MAX_BYTES)}.`);
      controller.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(counter), response);
}
