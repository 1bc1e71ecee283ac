import type { Dispatcher } from "undici";
import type { Credentials } from "../../auth/outbound/credentials.js";
import { type HttpClient, USER_AGENT } from "../../core/http/client.js";
import { explanationIn } from "../../core/http/explanation.js";
import { whyUnreachable } from "../../core/http/failure.js";
import { isWithinOrigin, MAX_REDIRECTS, redirectOf, resolveFrom } from "../../core/http/redirect.js";
import { messageOf } from "../../core/log.js";
import { INTERNAL_ERROR, RpcError } from "../../core/message.js";
import { Refusal } from "../../core/refusal.js";
import type { Caller } from "../peer.js";
import { dispatch, type HttpResponse, NotSent, type ReadOptions } from "./http-response.js";
import { ServerFailure } from "./link.js";

const MAX_SIGN_INS = 2;

export interface HttpRequest {
  method: "POST" | "GET" | "DELETE";
  caller: Caller;
  headers: Record<string, string | undefined>;
  body?: string;
  /** Whether a 401 or 403 may lead to new credentials, which can mean that a person is asked to sign in. */
  maySignIn: boolean;
}

/** The request reached no server. */
export class Unreachable extends ServerFailure {}

/** A URL as undici takes it, worked out once. */
interface Address {
  url: URL;
  origin: string;
  path: string;
  dispatcher?: Dispatcher;
}

const addressOf = (url: URL): Address => ({ url, origin: url.origin, path: url.pathname + url.search });

/** One URL of a server. It adds the credentials, and follows redirects within the origin. */
export class HttpTarget {
  #address: Address;

  constructor(
    url: URL,
    private readonly client: HttpClient,
    private readonly credentials: Credentials,
    /** The user's account that the connection was opened with, whoever's request it carries later. */
    private readonly account?: string,
  ) {
    this.#address = addressOf(url);
  }

  /** Another address of the same server. Undefined if it has another origin, which must get no credentials. */
  resolve(reference: string): HttpTarget | undefined {
    const { url } = this.#address;
    const resolved = resolveFrom(url, reference);
    return isWithinOrigin(url, resolved)
      ? new HttpTarget(resolved, this.client, this.credentials, this.account)
      : undefined;
  }

  /** A response of 300 or more comes with its `failure`. For 401 and 403 that is thrown. */
  async request(request: HttpRequest, reading: ReadOptions): Promise<HttpResponse> {
    const { method, headers, body } = request;
    const { account } = this;
    const caller = account ? { ...request.caller, account } : request.caller;
    headers["user-agent"] = USER_AGENT;
    // A compressor holds events back. What a server compresses anyway is read all the same.
    headers["accept-encoding"] = "identity";
    for (let address = this.#address, redirects = 0, signIns = 0; ; ) {
      const { url, origin, path } = address;
      const credentials = await this.credentials.headers(caller).catch(noCredentials);
      Object.assign(headers, credentials);
      let response: HttpResponse;
      try {
        address.dispatcher ??= this.client.dispatcherFor(url);
        response = await dispatch(address.dispatcher, { origin, path, method, headers, body }, reading);
      } catch (error) {
        if (address.dispatcher && !(error instanceof NotSent)) throw error;
        throw new Unreachable(`cannot be reached (${whyUnreachable(error, url)})`);
      }
      const { status, headers: answered } = response;
      if (status < 300) return response;

      const next = redirectOf(url, method, status, answered.location);
      if (isWithinOrigin(url, next) && redirects++ < MAX_REDIRECTS) {
        const lasts = address === this.#address && isLasting(status, url, next);
        address = addressOf(next);
        if (lasts) this.#address = address;
        continue;
      }
      const secrets = [...Object.values(credentials), headers["mcp-session-id"]];
      response.failure = failureOf(response, { url: url, secrets });
      if (status !== 401 && status !== 403) return response;
      const refusal = { status, challenge: answered["www-authenticate"]?.toString() };
      const mayWork =
        request.maySignIn &&
        signIns++ < MAX_SIGN_INS &&
        (await this.credentials.refused(caller, refusal).catch(noCredentials));
      if (!mayWork) throw response.failure;
    }
  }
}

/** Frameworks add or drop a final slash with a temporary redirect, and do it for every request. */
function isLasting(status: number, from: URL, to: URL): boolean {
  const bare = ({ pathname, search }: URL) => pathname.replace(/\/$/, "") + search;
  return status === 308 || bare(from) === bare(to);
}

function failureOf({ status, headers, text }: HttpResponse, request: Parameters<typeof explanationIn>[1]) {
  if (status < 400) {
    const problem = `answered HTTP ${status}, a redirect that handleguard does not follow; configure its final URL`;
    return new ServerFailure(problem, status, explanationIn(String(headers.location ?? ""), request));
  }
  const challenge = /\berror_description="([^"]*)"/.exec(String(headers["www-authenticate"]))?.[1];
  const quote = explanationIn(text?.trim() || (challenge ?? ""), request);
  if (status === 401 || (status === 403 && !quote)) {
    const advice = quote ? "" : "; check the headers or credentials that are set for it";
    return new ServerFailure(`refused its credentials (HTTP ${status})${advice}`, status, quote);
  }
  return new ServerFailure(`answered HTTP ${status}`, status, quote);
}

function noCredentials(error: unknown): never {
  throw error instanceof Refusal ? error : new RpcError(INTERNAL_ERROR, messageOf(error));
}
