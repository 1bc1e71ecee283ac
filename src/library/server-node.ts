import { messageOf } from "../core/log.js";
import type { Principal } from "../core/principal.js";
import { Refusal } from "../core/refusal.js";
import { bindingsPrefix, ownerIn, ownerOf, type Stored, secretOf } from "../handles/binding.js";
import { cleanUpEnded } from "../handles/cleanup.js";
import { LifetimeRecorder } from "../handles/lifetimes/recorder.js";
import { HandleQuota } from "../handles/quota.js";
import { endBinding, liveBindings } from "../handles/repository.js";
import { type AuditEvent, AuditTrail } from "../store/audit.js";
import { KeyedMutex } from "../store/keyed-mutex.js";
import type { Vault } from "../store/vault.js";
import { runCall, runOnLiveObjects } from "./call.js";
import { callKeysOf } from "./call-keys.js";
import type { LibraryCall } from "./caller.js";
import { answerForwarded } from "./forward.js";
import type { HandleServer } from "./handle-server.js";
import type { KindDefinition } from "./kind.js";
import { LiveObjects } from "./live.js";
import { Locks } from "./locks.js";
import { cleanupQueueOf, isRecordOf, recordKey, unsealState } from "./record.js";
import type { HandlerResult } from "./result.js";
import { lazy, type NodeRuntime } from "./runtime.js";

/** One process of a server, with the store open. */
export class ServerNode {
  readonly audit: AuditTrail;
  readonly live: LiveObjects;
  readonly locks: Locks;
  /** By owner, whose parallel mints would otherwise keep undoing each other's charge of the quota. */
  readonly minting = new KeyedMutex();
  /** How other nodes know this one, once it listens. */
  id?: string;
  readonly #quotas = new Map<KindDefinition, HandleQuota>();
  readonly #lifetimes: LifetimeRecorder;
  readonly #busy = new Set<Promise<unknown>>();
  readonly #listener = lazy(() => {
    const run = (call: LibraryCall) => runOnLiveObjects(this, call, callKeysOf(this, call));
    return this.runtime.listenForHops(
      this.vault,
      (message, exchange) => this.track(answerForwarded(this, message, exchange, run)),
      this.server.convention.hop,
    );
  });

  constructor(
    readonly vault: Vault,
    readonly server: HandleServer,
  ) {
    this.audit = new AuditTrail(vault, server.log);
    this.live = new LiveObjects(vault, server.log);
    this.locks = new Locks(vault);
    this.#lifetimes = new LifetimeRecorder(vault, this.audit);
  }

  get runtime(): NodeRuntime {
    if (!this.server.runtime) throw new Error("Live objects need a long-running Node process.");
    return this.server.runtime;
  }

  async answer(call: LibraryCall, replySent?: () => Promise<boolean>): Promise<HandlerResult> {
    try {
      return await this.track(runCall(this, call, replySent));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const why = { code: error.code, kind: error.details.kind?.toString(), ...error.evidence };
      this.audit.record({ event: "call.refused", ...this.#about(call), ...why });
      throw error;
    }
  }

  record(event: AuditEvent["event"], call: LibraryCall, kind: KindDefinition, fingerprint: string): void {
    this.audit.record({ event, ...this.#about(call), kind: kind.name, handles: [fingerprint] });
  }

  /** Records a call on a handle. Gives the function that adds how it ended. */
  begin(call: LibraryCall, kind: KindDefinition, fingerprint: string) {
    return this.audit.begin({
      event: "call.allowed",
      ...this.#about(call),
      kind: kind.name,
      handles: [fingerprint],
    });
  }

  quotaOf(kind: KindDefinition): HandleQuota {
    let quota = this.#quotas.get(kind);
    if (!quota) {
      const id = this.vault.hash("quota", kind.server, kind.name);
      const includes = (stored: Stored) => isRecordOf(kind, stored);
      quota = new HandleQuota(this.vault, kind.quota.count, { id, bytes: kind.quota.bytes, includes });
      this.#quotas.set(kind, quota);
    }
    return quota;
  }

  /** Takes calls for this process's live objects from now on. Gives `id`. */
  async listen(): Promise<string> {
    this.id = (await this.#listener()).id;
    return this.id;
  }

  /** Ends the principal's handle `value`, or all that they have of `kinds`. Gives how many were live. */
  async revoke(kinds: KindDefinition[], principal: Principal, value?: string): Promise<number> {
    const { vault } = this;
    const owner = ownerOf(vault, principal);
    const prefixes =
      value === undefined
        ? [bindingsPrefix(owner)]
        : kinds.map((kind) => recordKey(vault, owner, kind, value));
    const isOurs = (stored: Stored) => kinds.some((kind) => isRecordOf(kind, stored));
    let ended = 0;
    for (const prefix of prefixes) {
      for await (const stored of liveBindings(vault, prefix, isOurs)) {
        if (!(await endBinding(vault, stored.key, "revoked"))) continue;
        this.#recordFor("handle.revoked", stored);
        ended++;
      }
    }
    return ended;
  }

  /** Runs the kind's `cleanup` for each of its handles that has ended, whichever node minted it. */
  cleanUp(kind: KindDefinition): Promise<void> {
    return cleanUpEnded(this.vault, cleanupQueueOf(kind), async (stored) => {
      try {
        await kind.cleanup?.(
          kind.state.parse(JSON.parse(unsealState(this.vault, stored.key, stored.binding))),
        );
      } catch (error) {
        this.server.log.error(
          { kind: kind.name, cause: messageOf(error) },
          "A handle's cleanup failed, and will run again.",
        );
        throw error;
      }
      this.#recordFor("handle.cleaned", stored);
    });
  }

  /** Makes `shutdown` wait for `work`. */
  track<T>(work: Promise<T>): Promise<T> {
    const forget = () => this.#busy.delete(work);
    this.#busy.add(work);
    work.then(forget, forget);
    return work;
  }

  async shutdown(): Promise<void> {
    while (this.#busy.size > 0) await Promise.allSettled(this.#busy);
    await this.live.shutdown();
    await (await this.#listener.started())?.close();
    await this.flush();
  }

  /** Writes what waits for the next batch. */
  async flush(): Promise<void> {
    await Promise.all([this.audit.flush(), this.#lifetimes.flush()]);
  }

  #about({ tool, caller: { principal } }: LibraryCall) {
    return {
      user: principal.subject,
      owner: ownerOf(this.vault, principal),
      server: this.server.name,
      tool: tool.name,
    };
  }

  #recordFor(event: AuditEvent["event"], stored: Stored): void {
    const { server, kind, fingerprint } = stored.binding;
    const { user } = secretOf(this.vault, stored);
    this.audit.record({ event, user, owner: ownerIn(stored.key), server, kind, handles: [fingerprint] });
  }
}
