import type { Context } from "hono";
import { isOperatorOf } from "../../app/approvals/answerers.js";
import { randomId } from "../../core/keys/random.js";
import type { Principal } from "../../core/principal.js";
import { ownerOf } from "../../handles/binding.js";
import type { AppContext, Viewer } from "../context.js";
import { Cookie } from "../http.js";

export interface Person {
  principal: Principal;
  name: string;
}

/** Sessions are in the store, under a keyed hash of the cookie, so any replica serves them. */
export class ConsoleSessions {
  readonly #cookie: Cookie;

  constructor(private readonly app: AppContext) {
    this.#cookie = new Cookie("session", app.url);
  }

  async start(c: Context, person: Person): Promise<void> {
    const { vault, audit } = this.app.state;
    const ttlMs = this.app.config.console.session;
    const secret = randomId(32);
    const key = this.#keyOf(secret);
    await vault.transact({ write: [{ key, value: vault.seal(key, person), ttlMs }] });
    const { principal } = person;
    audit.record({
      event: "console.entered",
      user: principal.subject,
      name: principal.name,
      email: principal.email,
      owner: ownerOf(vault, principal),
    });
    this.#cookie.set(c, secret, ttlMs);
  }

  /** Only the cookie counts. `Authorization` is never read, so an agent's token opens nothing. */
  async viewerOf(c: Context): Promise<Viewer | undefined> {
    const { config, state, host } = this.app;
    const secret = this.#cookie.read(c);
    if (!secret) return undefined;
    const key = this.#keyOf(secret);
    const [sealed] = (await state.vault.transact({ read: [key] })).values;
    if (!sealed) return undefined;
    const person = state.vault.unseal<Person>(key, sealed);
    const owner = ownerOf(state.vault, person.principal);
    // Whoever runs `handleguard console` holds the store's keys, as with any operator's command.
    const isOperator = host === "console" || isOperatorOf(config, person.principal);
    const csrfToken = state.vault.hash("console form", secret);
    return { ...person, owner, isOperator, scope: isOperator ? undefined : owner, csrfToken };
  }

  async end(c: Context): Promise<void> {
    const key = this.#keyOf(this.#cookie.take(c) ?? "");
    await this.app.state.vault.transact({ write: [{ key, value: null }] });
  }

  #keyOf(secret: string): string {
    return `console/session/${this.app.state.vault.hash("console session", this.app.host, secret)}`;
  }
}
