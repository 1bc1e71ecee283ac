import type { Credentials } from "../../auth/outbound/credentials.js";
import { SECOND } from "../../core/duration.js";
import { HttpClient } from "../../core/http/client.js";
import { randomId } from "../../core/keys/random.js";
import { keyOf } from "../../core/principal.js";
import { type Era, VERSION_2026 } from "../../core/protocol.js";
import { Refusal } from "../../core/refusal.js";
import { Undelivered } from "../../guard/call.js";
import type { Vault } from "../../store/vault.js";
import { capabilitiesFor } from "../bridge/envelope.js";
import type { Peer } from "../peer.js";
import { capabilitiesIn, hasRoots, SIGNATURES, signatureOf } from "./capability-signature.js";
import { Connection } from "./connection.js";
import { discover, initialize, speaksNoMcp } from "./handshake.js";
import { HttpLink } from "./http-link.js";
import { HttpTarget } from "./http-target.js";
import type { OpenLink, ServerFailure } from "./link.js";
import { resumeOrInitialize, savedSessionIds } from "./saved-session.js";
import { SseLink } from "./sse-link.js";
import { EVERYONE } from "./subscribers.js";
import { type Handshake, MAX_CONNECTIONS, slotKey, Upstream, type UpstreamOptions } from "./upstream.js";

const SKIP_DOWN_MS = 2 * SECOND;

interface Replica {
  id: string;
  link(peer: Peer): OpenLink;
  sseLink(peer: Peer): OpenLink;
  /** Each is unknown until it has been tried, and again after a connection was lost. */
  speaks: { 2025?: boolean; 2026?: boolean };
  downUntil: number;
}

export interface ReplicaOptions extends UpstreamOptions {
  name: string;
  urls: readonly string[];
  credentials: Credentials;
  vault: Vault;
  /** Keep 2025 sessions in the store, so that what lives in them outlasts a restart of the gateway. */
  resumeSessions: boolean;
}

/** An HTTP server: one URL or several. Each client is served in its own era where the server speaks it. */
export class Replicas extends Upstream {
  override readonly host = undefined;
  readonly #client = new HttpClient();
  readonly #replicas: Replica[];
  #turn = 0;

  constructor(protected override readonly options: ReplicaOptions) {
    super(options);
    this.keepsSessions = options.resumeSessions;
    const targetOf = (url: string, { caller }: Peer) =>
      new HttpTarget(new URL(url), this.#client, options.credentials, caller.account);
    this.#replicas = options.urls.map((url) => ({
      id: options.vault.hash("replica", url).slice(0, 16),
      link: (peer) => (events, limits) => new HttpLink(targetOf(url, peer), events, limits),
      sseLink: (peer) => (events, limits) => new SseLink(targetOf(url, peer), events, limits),
      speaks: {},
      downUntil: 0,
    }));
  }

  override async connect(peer: Peer, instance?: string): Promise<Connection | undefined> {
    if (instance !== undefined) return this.#reach(peer, instance);
    const from = this.#turn++ % this.#replicas.length;
    const inTurn = [...this.#replicas.slice(from), ...this.#replicas.slice(0, from)];
    const up = inTurn.filter(({ downUntil }) => downUntil < performance.now());
    let failure: unknown;
    for (const replica of up.length > 0 ? up : inTurn) {
      try {
        return await this.#connectTo(replica, peer);
      } catch (error) {
        if (error instanceof Refusal) throw error;
        replica.downUntil = performance.now() + SKIP_DOWN_MS;
        failure = error;
      }
    }
    throw failure;
  }

  override async isStateless(caller: Peer["caller"]): Promise<boolean> {
    const peer: Peer = { era: 2026, version: VERSION_2026, capabilities: {}, caller };
    for (const replica of this.#replicas) {
      if (this.#replicas.some(({ speaks }) => speaks[2026] !== undefined)) break;
      // A server that is down is reported by the call itself.
      await this.#stateless(replica, peer).catch(() => {});
    }
    return this.#replicas.every(({ speaks }) => speaks[2026] !== false);
  }

  override avoid({ instance }: Connection): void {
    const replica = this.#replicas.find(({ id }) => instance.startsWith(id));
    if (replica) replica.downUntil = performance.now() + SKIP_DOWN_MS;
  }

  override catalogFor(peer: Peer) {
    // A stateless server that cannot tell users apart shows them all the same tools.
    const sameForAll =
      !this.options.credentials.perUser && this.#replicas.every(({ speaks }) => speaks[2026]);
    return this.subscribers.catalog(sameForAll ? EVERYONE : keyOf(peer.caller.principal), peer.era);
  }

  override async close(): Promise<void> {
    await super.close();
    await this.#client.close();
  }

  async #reach(peer: Peer, instance: string): Promise<Connection | undefined> {
    const [id, session] = instance.split(".");
    const replica = this.#replicas.find((known) => known.id === id);
    if (!replica) return undefined;
    try {
      const connection = session
        ? (this.connectionsOf(peer).find((open) => open.instance === instance && open.alive) ??
          (await this.#resume(replica, peer, session)))
        : await this.#connectTo(replica, peer);
      return connection?.instance === instance ? connection : undefined;
    } catch (error) {
      // With other replicas to turn to, starting afresh is better advice than waiting.
      if (error instanceof Undelivered && this.#replicas.length > 1) return undefined;
      throw error;
    }
  }

  /** Finds a session among those that are saved for the principal, whichever of their clients began it. */
  async #resume(replica: Replica, peer: Peer, sessionHash: string): Promise<Connection | undefined> {
    const { vault, name, shared, resumeSessions } = this.options;
    if (!resumeSessions) return undefined;
    const slots = (shared ? [""] : SIGNATURES).flatMap((signature) =>
      Array.from({ length: hasRoots(signature) ? MAX_CONNECTIONS : 1 }, (_, index) => ({
        key: slotKey(this.#groupOf(replica, peer, signature), index),
        signature,
      })),
    );
    const ids = await savedSessionIds(
      vault,
      slots.map(({ key }) => `${name} ${key}`),
    );
    const found = slots[ids.findIndex((id) => id && vault.hash("session", id) === sessionHash)];
    if (!found) return undefined;
    const original = { ...peer, capabilities: capabilitiesIn(found.signature), roots: undefined };
    return this.slot(found.key, () => this.#openSession(replica, original, found.key));
  }

  async #connectTo(replica: Replica, peer: Peer): Promise<Connection> {
    const { speaks } = replica;
    const stateless =
      speaks[2026] === false ? undefined : await this.#stateless(replica, peer).catch(otherEra);
    if (stateless instanceof Connection && (peer.era === 2026 || speaks[2025] === false)) return stateless;
    const session = await this.#session(replica, peer).catch(otherEra);
    if (session instanceof Connection) {
      session.link.listen?.(peer.caller);
      return session;
    }
    if (stateless instanceof Connection) return stateless;
    replica.speaks = {};
    throw speaksNoMcp(session.refusal, stateless?.refusal);
  }

  #stateless(replica: Replica, peer: Peer): Promise<Connection> {
    const who = this.options.credentials.perUser ? keyOf(peer.caller.principal) : EVERYONE;
    return this.slot(`${replica.id} 2026 ${who}${peer.caller.account ?? ""}`, () =>
      this.#open(replica, replica.link(peer), 2026, who, peer, async (connection) =>
        (await discover(connection, peer)) ? replica.id : undefined,
      ),
    );
  }

  /** A 2025 server shapes its tools to the client's capabilities, so clients that differ in them do not share. */
  #session(replica: Replica, peer: Peer): Promise<Connection> {
    const signature = this.options.shared ? "" : signatureOf(capabilitiesFor(2025, peer));
    return this.select(this.#groupOf(replica, peer, signature), peer, (key) =>
      this.#openSession(replica, peer, key),
    );
  }

  /** Sessions are saved under this, so it is part of the store's format. */
  #groupOf(replica: Replica, peer: Peer, signature: string): string {
    return `${replica.id} 2025 ${this.whoIs(peer)}${peer.caller.account ?? ""} ${signature}`;
  }

  /** Only a server that turns Streamable HTTP down is asked for the older HTTP+SSE. */
  async #openSession(replica: Replica, peer: Peer, key: string): Promise<Connection> {
    const streamable = await this.#openStreamable(replica, peer, key).catch(otherEra);
    if (streamable instanceof Connection) return streamable;
    if (replica.speaks[2026]) throw streamable;
    // The session ends with its stream, so nothing is saved, and no later one is the same instance.
    const handshake: Handshake = async (connection) =>
      (await initialize(connection, peer)) ? `${replica.id}.${randomId(8)}` : undefined;
    const sse = await this.#open(
      replica,
      replica.sseLink(peer),
      2025,
      this.whoIs(peer),
      peer,
      handshake,
    ).catch(otherEra);
    if (sse instanceof Connection) return sse;
    // A refusal with no status came over the stream, so that is the server's transport.
    throw sse.refusal && !sse.refusal.status ? sse : streamable;
  }

  #openStreamable(replica: Replica, peer: Peer, key: string): Promise<Connection> {
    const { vault, name, resumeSessions } = this.options;
    return this.#open(replica, replica.link(peer), 2025, this.whoIs(peer), peer, async (connection) => {
      const start = () => initialize(connection, peer);
      const session = { connection, roots: this.rootsOf(connection) };
      if (!(await (resumeSessions ? resumeOrInitialize(vault, `${name} ${key}`, session, start) : start())))
        return undefined;
      // The server's question about roots comes on this stream.
      connection.link.listen?.(peer.caller);
      const id = connection.link.session?.id;
      // A server that also speaks 2026 cannot keep the state behind a handle in a session.
      return id && !replica.speaks[2026] ? `${replica.id}.${vault.hash("session", id)}` : replica.id;
    });
  }

  async #open(
    replica: Replica,
    link: OpenLink,
    era: Era,
    who: string,
    peer: Peer,
    handshake: Handshake,
  ): Promise<Connection> {
    let tried: Connection | undefined;
    const connection = await this.open(link, who, peer, (opened) => {
      tried = opened;
      return handshake(opened);
    });
    replica.speaks[era] = connection !== undefined;
    if (!connection) throw new OtherEra(tried?.refusal);
    connection.closed.then(() => {
      replica.speaks = {};
    });
    return connection;
  }
}

class OtherEra extends Error {
  constructor(readonly refusal?: ServerFailure) {
    super("The server does not speak this era.");
  }
}

function otherEra(error: unknown): OtherEra {
  if (error instanceof OtherEra) return error;
  throw error;
}
