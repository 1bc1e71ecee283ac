import { HOUR, SECOND } from "../../core/duration.js";
import { isLoopback, withoutFinalSlash } from "../../core/host.js";
import { inert } from "../../core/inert.js";
import { isObject, type JsonObject } from "../../core/json.js";
import { messageOf } from "../../core/log.js";
import { RemoteValue } from "./remote-value.js";

const TIMEOUT_MS = 5 * SECOND;

export interface Runtime {
  /** The commands bring their own. The library uses that of its platform. */
  fetch?(url: string, init: RequestInit): Promise<Response>;
  /** Epoch milliseconds. */
  now?: () => number;
}

/** How handleguard signs in at an issuer. */
export interface ClientSettings {
  clientId: string;
  /** A public client has none. */
  clientSecret?: string;
  /** Where the secret goes: in HTTP Basic authentication, the default, or in the form. */
  authMethod?: "basic" | "post";
}

/** Adds the client's id and secret to a form, or gives the Authorization header that carries them. */
export function authenticateClient(client: ClientSettings, form: URLSearchParams): string | undefined {
  const { clientId, clientSecret, authMethod } = client;
  if (clientSecret !== undefined && authMethod !== "post")
    return `Basic ${btoa([clientId, clientSecret].map(encodeURIComponent).join(":"))}`;
  form.set("client_id", clientId);
  if (clientSecret !== undefined) form.set("client_secret", clientSecret);
  return undefined;
}

/** The issuer answered, with an OAuth error. */
export class IssuerRefusal extends Error {}

/** Whether a secret may be sent there: over TLS, or without leaving this machine. */
export function isSecureUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url));
}

/** Talks to one authorization server, at the endpoints that its metadata names. */
export class IssuerClient {
  readonly #fetch: Runtime["fetch"];
  readonly #metadata: RemoteValue<JsonObject>;

  constructor(
    readonly issuer: string,
    { fetch, now = Date.now }: Runtime = {},
  ) {
    this.#fetch = fetch;
    this.#metadata = new RemoteValue(() => this.#discover(), { now, freshMs: HOUR, usableMs: Infinity });
  }

  async keySet(): Promise<JsonObject> {
    const url = await this.endpoint("jwks_uri");
    const { status, body } = await this.#request(url);
    if (status !== 200 || !Array.isArray(body?.keys))
      throw new Error(`${url} gave no keys (HTTP ${status}).`);
    return body;
  }

  async post(
    endpoint: "token_endpoint" | "introspection_endpoint",
    client: ClientSettings,
    fields: Record<string, string | undefined>,
  ): Promise<JsonObject> {
    const form = new URLSearchParams();
    for (const [key, value] of Object.entries(fields)) if (value !== undefined) form.set(key, value);
    const authorization = authenticateClient(client, form);
    const headers: Record<string, string> = authorization ? { authorization } : {};

    const url = await this.endpoint(endpoint);
    const { status, body } = await this.#request(url, { method: "POST", body: form }, headers);
    if (status === 200 && body) return body;
    // The description is left out: issuers quote the token or the secret in it.
    if (status < 500 && typeof body?.error === "string") {
      throw new IssuerRefusal(`${url} answered ${inert(body.error, 60)} to client ${client.clientId}.`);
    }
    throw new Error(`${url} gave no usable answer (HTTP ${status}).`);
  }

  metadata(): Promise<JsonObject> {
    return this.#metadata.get();
  }

  async endpoint(name: string): Promise<string> {
    const url = (await this.#metadata.get())[name];
    if (typeof url !== "string") throw new Error(`The metadata of ${this.issuer} has no ${name}.`);
    if (!isSecureUrl(url)) throw new Error(`The ${name} of ${this.issuer} is not an https URL.`);
    return url;
  }

  async #discover(): Promise<JsonObject> {
    let problem = `${this.issuer} publishes no OAuth or OpenID metadata. Check auth.issuer.`;
    for (const url of metadataUrls(this.issuer)) {
      const { status, body } = await this.#request(url);
      if (status !== 200 || typeof body?.issuer !== "string") continue;
      if (body.issuer === this.issuer) return body;
      problem = `${this.issuer} calls itself "${inert(body.issuer, 200)}". Configure the issuer in exactly that spelling.`;
    }
    throw new Error(problem);
  }

  async #request(url: string, init: RequestInit = {}, headers: Record<string, string> = {}) {
    try {
      const response = await (this.#fetch ?? fetch)(url, {
        ...init,
        headers: { accept: "application/json", ...headers },
        // A redirect could take a token elsewhere, or to plain http.
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const body: unknown = await response.json().catch(() => undefined);
      return { status: response.status, body: isObject(body) ? body : undefined };
    } catch (error) {
      const cause = error instanceof TypeError && error.cause ? error.cause : error;
      throw new Error(`${url} cannot be reached: ${messageOf(cause)}`);
    }
  }
}

/** OpenID's place comes first: where an issuer has both documents, that one is sure to name the keys. */
function metadataUrls(issuer: string): Set<string> {
  const { origin, pathname } = new URL(issuer);
  const path = withoutFinalSlash(pathname);
  return new Set([
    `${origin}${path}/.well-known/openid-configuration`,
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
  ]);
}
