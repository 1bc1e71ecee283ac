import type { Fleet } from "../cluster/fleet.js";
import { SECOND } from "../core/duration.js";
import { type Log, messageOf } from "../core/log.js";
import { Refusal } from "../core/refusal.js";
import { serverCleanupQueue } from "../guard/handles/mint.js";
import { Rulebook } from "../guard/handles/rulebook.js";
import { HandleScope } from "../guard/handles/scope.js";
import { ownerIn, type Stored, secretOf } from "../handles/binding.js";
import { cleanUpEnded } from "../handles/cleanup.js";
import type { AuditTrail } from "../store/audit.js";
import type { Vault } from "../store/vault.js";
import type { Endpoint } from "./endpoint.js";
import { NO_BACK_CHANNEL, UNINITIALIZED_CLIENT } from "./peer.js";
import { DEFAULT_SILENCE_MS } from "./upstream/connection.js";

export const CLEANUP_FAILED = "the tool reported an error";

type Services = { vault: Vault; audit: AuditTrail; log: Log };

/** Calls each kind's `cleanup` tool for handles that expired or were revoked. Returns the function that stops. */
export function startCleanup(endpoint: Endpoint, state: Services, fleet?: Fleet): () => void {
  const { policy, upstream } = endpoint;
  const kinds = policy.kinds.filter(({ cleanup }) => cleanup);
  if (kinds.length === 0) return () => {};
  const queues = new Set(
    kinds.map(({ durable }) => serverCleanupQueue(policy.name, durable ? undefined : upstream.host)),
  );
  const report = (error: unknown) => {
    // It waits, for as long as the binding is kept, until its user has an account again.
    if (error instanceof Refusal && error.code === "account_required") return;
    state.log.warn(
      { server: policy.name, cause: messageOf(error) },
      "Cleanup failed, and will be tried again.",
    );
  };
  const work = (stored: Stored) =>
    cleanUp(endpoint, state, stored).catch((error) => {
      report(error);
      throw error;
    });
  // A process's handles are in its own replica's queue. All others are in a queue that every replica sees.
  const isMine = async (stored: Stored) =>
    !fleet ||
    (upstream.host !== undefined && stored.binding.instance !== undefined) ||
    fleet.mayReach(endpoint, callerOf(state.vault, stored));

  let running = false;
  const sweep = async () => {
    if (running) return;
    running = true;
    for (const queue of queues) await cleanUpEnded(state.vault, queue, work, isMine).catch(report);
    running = false;
  };
  const everyMs = Math.min(5 * SECOND, ...kinds.map(({ ttlMs }) => Math.max(ttlMs / 2, 100)));
  const timer = setInterval(sweep, everyMs).unref();
  return () => clearInterval(timer);
}

function callerOf(vault: Vault, stored: Stored) {
  const { issuer = "", user } = secretOf(vault, stored);
  return { principal: { issuer, subject: user, scopes: [], groups: [] } };
}

async function cleanUp(endpoint: Endpoint, { vault, audit }: Services, stored: Stored): Promise<void> {
  const { binding, key } = stored;
  const kind = endpoint.policy.kinds.find(({ name }) => name === binding.kind);
  if (!kind?.cleanup) return;
  const { user, value } = secretOf(vault, stored);
  const { principal } = callerOf(vault, stored);
  const server = endpoint.serverFor({ peer: { ...UNINITIALIZED_CLIENT, caller: { principal } } });
  const route = await server.route(binding.instance);
  // The state went with its process.
  if (!route) return;

  const catalog = await server.catalog.get(server.query);
  const args = Rulebook.of(endpoint.policy.kinds, catalog).onlyArgument(kind, kind.cleanup, value);

  // The server may have given the value to a new handle since.
  const claim = new HandleScope(vault, principal, binding.server, server.host).claimKey(kind, value, route);
  const [claimant] = (await vault.transact({ read: [claim] })).values;
  if (claimant && claimant !== key) return;

  const exchange = {
    ...NO_BACK_CHANNEL,
    // Under `wrap` only a client's patience limits a call, and this one has no client.
    signal: endpoint.upstream.singleClient
      ? AbortSignal.timeout(DEFAULT_SILENCE_MS)
      : new AbortController().signal,
    tool: catalog.get(kind.cleanup),
  };
  const reply = await route.send(
    { method: "tools/call", params: { name: kind.cleanup, arguments: args } },
    exchange,
  );
  const reason = reply.error || reply.result.isError ? CLEANUP_FAILED : binding.ended?.how;
  const about = { user, owner: ownerIn(key), server: binding.server, tool: kind.cleanup, kind: kind.name };
  audit.record({ event: "handle.cleaned", ...about, handles: [binding.fingerprint], reason });
}
