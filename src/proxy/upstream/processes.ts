import type { UserKeys } from "../../auth/outbound/user-keys.js";
import { randomId } from "../../core/keys/random.js";
import type { Principal } from "../../core/principal.js";
import { Refusal } from "../../core/refusal.js";
import type { Peer } from "../peer.js";
import type { Connection } from "./connection.js";
import { discover, initialize, PROBE_MS, speaksNoMcp } from "./handshake.js";
import type { OpenLink } from "./link.js";
import { Upstream, type UpstreamLimits, type UpstreamOptions } from "./upstream.js";

/** This process, as the one that runs the children. */
const HOST = randomId(8);

/** Prepares a process for a principal. `release` is called when it has ended. */
export type Launch = (principal: Principal, userKey?: string) => { link: OpenLink; release?(): void };

/** A stdio server: a process for each principal, or one for all. */
export class Processes extends Upstream {
  override readonly host = HOST;
  /** Saves later processes a probe that may cost seconds, or a restart. */
  #only2025 = false;
  readonly #startedWith = new WeakMap<Connection, string | undefined>();

  constructor(
    private readonly launch: Launch,
    options: UpstreamOptions,
    private maxProcesses: number,
    private readonly keys?: UserKeys,
  ) {
    super(options);
  }

  override setLimits(limits: UpstreamLimits): void {
    super.setLimits(limits);
    this.maxProcesses = limits.maxProcesses;
  }

  override async connect(peer: Peer, instance?: string): Promise<Connection | undefined> {
    const key = this.keys && (await this.#currentKey(this.keys, peer));
    if (instance !== undefined)
      return this.connectionsOf(peer).find((open) => open.instance === instance && open.alive);
    return this.select(this.whoIs(peer), peer, () => this.#start(peer, key));
  }

  /** A process cannot be given another key, so one that was started with an old one is stopped. */
  async #currentKey(keys: UserKeys, peer: Peer): Promise<string> {
    const key = await keys.find(peer.caller.principal);
    const stale = this.connectionsOf(peer).filter((open) => this.#startedWith.get(open) !== key);
    await Promise.all(stale.map((open) => open.close()));
    return key ?? keys.refuseMissing();
  }

  /** A process keeps the era that it starts in: that of its first client, if it can. */
  async #start(peer: Peer, key?: string): Promise<Connection> {
    while (this.size >= this.maxProcesses) {
      if (await this.closeSpare()) continue;
      const message = `This server already runs its limit of ${this.maxProcesses} processes for other users. Try again later.`;
      throw new Refusal("rate_limited", message).because("process limit");
    }
    const start = (probe: boolean) => {
      const { link, release } = this.launch(peer.caller.principal, key);
      return this.open(link, this.whoIs(peer), peer, async (connection) => {
        connection.closed
          .then(() => connection.close())
          .then(release)
          .catch(() => {});
        this.#startedWith.set(connection, key);
        if (probe && (await discover(connection, peer, PROBE_MS))) return randomId(8);
        // Some servers exit on a request before `initialize`.
        if (!connection.alive) return undefined;
        if (await initialize(connection, peer)) return randomId(8);
        if (await discover(connection, peer)) return randomId(8);
        throw speaksNoMcp(connection.refusal);
      });
    };
    const probe = !this.#only2025 && (peer.era === 2026 || this.options.shared);
    const connection = (await start(probe)) ?? (await start(false));
    if (!connection) throw speaksNoMcp();
    this.#only2025 = connection.era === 2025 && (probe || this.#only2025);
    return connection;
  }
}
