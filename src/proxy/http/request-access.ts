// A stream or a held call can outlast a reload, so what admitted it is checked again after one.
import type { IncomingMessage, ServerResponse } from "node:http";
import { AuthError, EXPIRED } from "../../auth/inbound/auth-error.js";
import type { Authenticator, MemberAccess, Resource } from "../../auth/inbound/authenticator.js";
import type { Principal } from "../../core/principal.js";
import { Refusal } from "../../core/refusal.js";
import type { AuditTrail } from "../../store/audit.js";

/** Who is admitted under one configuration. */
export interface Admitter {
  authenticator: Authenticator;
  /** By URL, under every public name. */
  resources: Map<string, Resource>;
}

/** What the caller of one HTTP request may use. */
export class RequestAccess {
  readonly principal: Principal;
  /** Called when the response has ended. */
  onEnd?: () => void;
  /** Undefined once the token is no longer accepted. */
  #granted?: MemberAccess;
  #server?: { readonly resource: Resource };

  /** `resource` is the one that the client came to, under the public name that it used. */
  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    readonly resource: Resource,
    granted: MemberAccess,
  ) {
    this.principal = granted.principal;
    this.#granted = granted;
  }

  get isLost(): boolean {
    return !this.#granted || (this.#server !== undefined && !this.#granted.mayUse(this.#server.resource));
  }

  /** Names the server that the request is for. Its `resource` is read anew for each check. */
  tieTo(server: { readonly resource: Resource }): void {
    this.#server = server;
    this.#endStreamIfLost();
  }

  /** For a call that has not reached its server. `scopes` are those that its tool needs now. */
  check(scopes: readonly string[] = []): void {
    if (!this.isLost && scopes.every((scope) => this.#granted?.principal.scopes.includes(scope))) return;
    const message = "This call was not run: you have lost access to it since it was made. Ask the operator.";
    throw new Refusal("policy_denied", message).because("access ended by a reload");
  }

  async verify({ authenticator, resources }: Admitter): Promise<MemberAccess | undefined> {
    const resource = resources.get(this.resource.url);
    if (!resource) return undefined;
    return authenticator.admit(this.request.headers.authorization, resource).catch((error) => {
      // A stream outlives its token, and an issuer or the store may be away. Then what the token said still counts.
      const isRefused = error instanceof AuthError && error.status !== 503 && error.message !== EXPIRED;
      return isRefused ? undefined : this.#granted;
    });
  }

  grant(granted: MemberAccess | undefined): void {
    this.#granted = granted;
    this.#endStreamIfLost();
  }

  #endStreamIfLost(): void {
    const { method, headers } = this.request;
    if ((method === "GET" || headers["mcp-method"] === "subscriptions/listen") && this.isLost)
      this.response.destroy();
  }
}

/** The requests whose responses are open. */
export class OpenRequests {
  readonly #open = new Set<RequestAccess>();
  #admitter?: Admitter;

  constructor(private readonly audit: AuditTrail) {}

  /** A reload can come while a token is being verified, so `admittedBy` may be out of date already. */
  add(access: RequestAccess, admittedBy: Admitter): void {
    this.#open.add(access);
    access.onEnd = () => this.#open.delete(access);
    if (this.#admitter && this.#admitter !== admittedBy) void this.#review(access, this.#admitter);
  }

  review(admitter: Admitter): void {
    this.#admitter = admitter;
    for (const access of this.#open) void this.#review(access, admitter);
  }

  async #review(access: RequestAccess, admitter: Admitter): Promise<void> {
    const granted = await access.verify(admitter);
    // A later reload has the last word.
    if (admitter !== this.#admitter || !this.#open.has(access)) return;
    access.grant(granted);
    if (!access.isLost) return;
    this.#open.delete(access);
    const { resource, principal } = access;
    const server = resource.members ? undefined : resource.name;
    this.audit.record({
      event: "auth.refused",
      server,
      user: principal.subject,
      reason: "access ended by a reload",
    });
  }
}
