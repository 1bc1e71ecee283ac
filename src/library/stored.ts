import type { CallToolResult } from "@modelcontextprotocol/server";
import { HOUR } from "../core/duration.js";
import { fingerprintOf } from "../handles/binding.js";
import { endedHandle } from "../handles/lifetime.js";
import { bytesOf, commitWithinQuota, type QuotaUsage } from "../handles/quota.js";
import { closeBinding, createBinding, getBinding, renewBinding } from "../handles/repository.js";
import { update } from "../store/commit.js";
import type { Snapshot, Transaction } from "../store/transaction.js";
import type { CallKeys } from "./call-keys.js";
import type { LibraryCall } from "./caller.js";
import { newHandle, successorOf } from "./format.js";
import type { HandleStorage } from "./handler.js";
import { decodeState, encodeState, type KindDefinition } from "./kind.js";
import { OpenHandle } from "./open-handle.js";
import {
  cleanupQueueOf,
  type HandleRecord,
  type RecordChange,
  recordKey,
  saveRecord,
  sealState,
  unsealState,
} from "./record.js";
import type { ServerNode } from "./server-node.js";

/** For this long, the time at which a call read the store is as good as the present. */
const FRESH_MS = 50;

/** A stored handle as the call found or minted it. `json` is its state at that time. */
type Found = {
  kind: KindDefinition;
  key: string;
  value: string;
  isLocked: boolean;
  record: HandleRecord;
  json: string;
};

class StoredHandle extends OpenHandle {
  #successor?: string;

  constructor(
    readonly found: Found,
    readOnly: boolean,
    state: unknown,
    object: unknown,
  ) {
    super(found.kind, found.record.pending ? undefined : found.value, readOnly, state, object);
  }

  get ends(): boolean {
    const { pending, revision } = this.found.record;
    return this.closed || (!pending && revision + 1 >= (this.kind.uses ?? Number.POSITIVE_INFINITY));
  }

  value(): string {
    if (!this.kind.rotate || this.readOnly || this.found.record.pending || this.ends) return this.found.value;
    this.#successor ??= successorOf(this.found.value);
    return this.#successor;
  }
}

/** One call's stored handles. Nothing that the handler does to them shows before `save`. */
export class StoredHandles implements HandleStorage {
  readonly handles: StoredHandle[];
  readonly #renewal: ReturnType<typeof setInterval>;
  readonly #startedAt = performance.now();
  #isSaved = false;

  /** `records` are those of `keys.handles`, checked. */
  constructor(
    private readonly node: ServerNode,
    private readonly call: LibraryCall,
    private readonly keys: CallKeys,
    private readonly snapshot: Snapshot,
    records: HandleRecord[],
  ) {
    this.handles = keys.handles.map((handle, index) => {
      const record = records[index] as HandleRecord;
      const live = node.live.get(handle.key);
      if (handle.kind.dispose && !live) throw endedHandle(handle.kind, "lost");
      const json = unsealState(node.vault, handle.key, record);
      return new StoredHandle(
        { ...handle, record, json },
        call.tool.readOnly,
        decodeState(handle.kind, json),
        live?.object,
      );
    });
    // So that no handle expires, and is cleaned up, under a slow handler.
    const everyMs = Math.min(HOUR, ...call.kinds.map(({ ttlMs }) => ttlMs / 4));
    this.#renewal = setInterval(() => this.#renew().catch(() => {}), everyMs);
  }

  /** Written at once, so that cleanup is owed even if this process dies before the handler returns. */
  async mint(kind: KindDefinition, state: unknown, object: unknown): Promise<OpenHandle> {
    const { node, keys } = this;
    try {
      const json = encodeState(kind, state);
      const value = newHandle(kind.prefix);
      const key = recordKey(node.vault, keys.owner, kind, value);
      const fields = {
        server: kind.server,
        kind: kind.name,
        instance: kind.dispose && (await node.listen()),
        cleanup: kind.cleanup && cleanupQueueOf(kind),
        ttlMs: kind.ttlMs,
        maxAgeMs: kind.maxAgeMs,
        revision: 0,
        pending: true as const,
        ...sealState(node.vault, key, json),
      };
      const bind = (tx: Transaction) => {
        const earlier = getBinding<HandleRecord>(tx, key);
        if (earlier) return earlier;
        const record = createBinding(tx, key, fields, { user: this.call.caller.principal.subject, value });
        this.#charge(tx, kind, { count: 1, bytes: bytesOf(record) });
        return record;
      };
      const record = await node.minting.run([keys.owner], () => this.#commit(bind));
      if (kind.dispose) node.live.add(key, kind, object);
      node.server.adviseOnSize(kind, json);
      const minted = new StoredHandle(
        { kind, key, value, isLocked: false, record, json },
        false,
        state,
        object,
      );
      this.handles.push(minted);
      return minted;
    } catch (error) {
      await node.live.dispose(kind, object);
      throw error;
    }
  }

  /** One commit: every handle, its quota, and the receipt. */
  async save(result: CallToolResult): Promise<void> {
    const { node, keys } = this;
    if (!keys.receipt) return;
    const { key, ttlMs } = keys.receipt;
    const changes = this.handles
      .filter((open) => open.found.isLocked || (open.returned && !open.presented))
      .map((open) => this.#changeOf(open));
    if (changes.length === 0) return;
    // What shrinks makes room for what grows.
    changes.sort((a, b) => a.usage.bytes - b.usage.bytes);
    const receipt = node.vault.seal(key, result);
    await this.#commit((tx) => {
      if (tx.get(key) === receipt) return;
      for (const change of changes) {
        saveRecord(tx, change);
        this.#charge(tx, change.kind, change.usage);
      }
      tx.set(key, receipt, ttlMs);
    });
    this.#isSaved = true;

    for (const { kind, key, before, issued, ends } of changes) {
      if (issued) node.record("handle.bound", this.call, kind, fingerprintOf(node.vault, issued));
      if (ends) node.record("handle.closed", this.call, kind, before.fingerprint);
      if (ends) await node.live.remove(key);
    }
  }

  /** Closes what was minted and not returned. If the store is away, that expires instead. Never rejects. */
  async end(): Promise<void> {
    clearInterval(this.#renewal);
    for (const { found, returned } of this.handles) {
      if (!found.record.pending || (returned && this.#isSaved)) continue;
      const closing = update(this.node.vault, [found.key], (tx) => {
        const current = getBinding<HandleRecord>(tx, found.key);
        // A commit that seemed to fail may have landed, and then its receipt holds this handle.
        if (current && !current.pending) return false;
        if (current && !current.ended) closeBinding(tx, found.key, current, "closed");
        return true;
      });
      if (await closing.catch(() => false)) await this.node.live.remove(found.key);
    }
  }

  #changeOf(open: StoredHandle): RecordChange & { usage: QuotaUsage } {
    const { kind, key, record: before } = open.found;
    const json = open.readOnly ? open.found.json : encodeState(kind, open.handle.state);
    const sealed = json === open.found.json ? undefined : sealState(this.node.vault, key, json);
    const { ends } = open;
    const usage = {
      count: ends ? -1 : 0,
      bytes: (ends ? 0 : bytesOf({ ...before, ...sealed })) - bytesOf(before),
    };
    return {
      kind,
      key,
      before,
      sealed,
      ends,
      usage,
      issued: open.value() === open.presented ? undefined : open.value(),
    };
  }

  #commit<T>(step: (tx: Transaction) => T): Promise<T> {
    if (performance.now() - this.#startedAt > FRESH_MS) this.snapshot.age();
    return commitWithinQuota(this.node.vault, this.snapshot, step);
  }

  #charge(tx: Transaction, kind: KindDefinition, usage: QuotaUsage): void {
    this.node.quotaOf(kind).charge(tx, this.keys.owner, kind, usage);
  }

  #renew(): Promise<void> {
    const keys = this.handles.map(({ found }) => found.key);
    return update(this.node.vault, keys, (tx) => {
      for (const key of keys) {
        const record = getBinding(tx, key);
        if (record) renewBinding(tx, key, record);
      }
    });
  }
}
