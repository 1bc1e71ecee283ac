import { DAY, HOUR } from "../../core/duration.js";
import { parseJson, stringifyJson } from "../../core/json.js";
import { randomId } from "../../core/keys/random.js";
import type { Principal } from "../../core/principal.js";
import { ownerOf } from "../../handles/binding.js";
import type { Vault } from "../../store/vault.js";
import { InFlight } from "../in-flight.js";
import type { ClientProfile } from "../peer.js";
import type { Session } from "../session.js";
import { HttpError } from "./reading.js";
import { SessionTable } from "./session-table.js";

const KEPT_MS = 7 * DAY;
const MAX_PROFILE_LENGTH = 64 * 1024;
/** A client that says more about itself than this counts as several. */
const PROFILE_LENGTH_PER_PLACE = 2 * 1024;

/** What the sessions of `/mcp` are filed under. No server can have this name. */
export const COMBINED_NAME = "/mcp";

type Closable = { close(): void };

export interface OpenSession<S = Session> {
  id: string;
  session: S;
  inFlight: InFlight;
  /** Ends its stream for messages outside requests, while one is open. */
  endStream?: () => void;
}

/**
 * The sessions of one server's 2025 clients. They are filed under their principal, so another user's
 * `Mcp-Session-Id` is unknown, and kept in the store, so they outlast a restart.
 */
export class Sessions<S extends Closable = Session> {
  readonly #open: SessionTable<OpenSession<S>>;
  readonly #usedAt = new WeakMap<OpenSession<S>, number>();
  readonly #sweeper = setInterval(() => this.#dropUnused(), HOUR / 4).unref();

  constructor(
    private readonly server: string,
    private readonly begin: (principal: Principal, profile: ClientProfile) => S,
    private readonly vault: Vault,
    perPrincipal: number,
  ) {
    this.#open = new SessionTable<OpenSession<S>>(perPrincipal, isBusy, dispose);
  }

  setLimit(perPrincipal: number): void {
    this.#open.perOwner = perPrincipal;
  }

  async create(principal: Principal, profile: ClientProfile): Promise<OpenSession<S>> {
    const text = stringifyJson(profile);
    if (text.length > MAX_PROFILE_LENGTH)
      throw new HttpError(413, "The client's capabilities and info are larger than 64 KB.");
    const id = randomId();
    const { key, owner } = this.#locate(principal, id);
    const ended = this.#remember(principal, id, text);
    const open = this.#open.get(owner, key) as OpenSession<S>;
    const write = [
      { key, value: this.vault.seal(key, text), ttlMs: KEPT_MS },
      ...ended.map((old) => ({ key: old, value: null })),
    ];
    await this.vault.transact({ write });
    return open;
  }

  async find(principal: Principal, id: string): Promise<OpenSession<S>> {
    const { key, owner } = this.#locate(principal, id);
    const [sealed] = this.#open.get(owner, key) ? [] : (await this.vault.transact({ read: [key] })).values;
    if (sealed && !this.#open.get(owner, key)) this.#remember(principal, id, this.vault.unseal(key, sealed));
    const open = this.#open.get(owner, key);
    if (!open) throw new HttpError(404, "Session not found. Start a new one with initialize.");
    this.#usedAt.set(open, performance.now());
    return open;
  }

  async end(principal: Principal, id: string): Promise<void> {
    const { key, owner } = this.#locate(principal, id);
    await this.vault.transact({ write: [{ key, value: null }] });
    this.#open.delete(owner, key);
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#open.deleteWhere(() => true);
  }

  /** Gives the keys of the principal's sessions that made room for it. */
  #remember(principal: Principal, id: string, profileText: string): string[] {
    const { key, owner } = this.#locate(principal, id);
    return this.#open.add(owner, key, Math.ceil(profileText.length / PROFILE_LENGTH_PER_PLACE), () => {
      const profile = parseJson(profileText, Number.POSITIVE_INFINITY) as unknown as ClientProfile;
      const open = { id, session: this.begin(principal, profile), inFlight: new InFlight() };
      this.#usedAt.set(open, performance.now());
      return open;
    });
  }

  /** Few clients end their sessions. One that comes back is read from the store again. */
  #dropUnused(): void {
    this.#open.deleteWhere(
      (open) => performance.now() - (this.#usedAt.get(open) ?? 0) > HOUR && !isBusy(open),
    );
  }

  #locate(principal: Principal, id: string): { owner: string; key: string } {
    const owner = ownerOf(this.vault, principal);
    return { owner, key: `session/${this.vault.hash("session", owner, this.server, id)}` };
  }
}

function isBusy({ endStream, inFlight }: OpenSession<Closable>): boolean {
  return endStream !== undefined || inFlight.size > 0;
}

function dispose({ session, inFlight, endStream }: OpenSession<Closable>): void {
  inFlight.cancelAll();
  endStream?.();
  session.close();
}
