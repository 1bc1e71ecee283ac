import type { JsonObject } from "../core/json.js";
import { type Log, messageOf } from "../core/log.js";
import { type ErrorObject, type Invocation, type Reply, RpcError } from "../core/message.js";
import type { Principal } from "../core/principal.js";
import { QuotingError } from "../core/quoting-error.js";
import { Refusal } from "../core/refusal.js";
import { ownerOf } from "../handles/binding.js";
import type { Site } from "../handles/kind.js";
import { HandleQuota } from "../handles/quota.js";
import { Shapes } from "../handles/shapes.js";
import type { AuditTrail } from "../store/audit.js";
import { update } from "../store/commit.js";
import { KeyedMutex } from "../store/keyed-mutex.js";
import type { Transaction } from "../store/transaction.js";
import type { Vault } from "../store/vault.js";
import type { Question } from "./approvals/question.js";
import type { Call } from "./call.js";
import { record, type Subject } from "./context.js";
import type { Recorded } from "./conversations/announcements.js";
import { type Conversation, openConversation } from "./conversations/conversation.js";
import { closeDialogs } from "./conversations/dialogs.js";
import { checkHookedCall, type HookedCall, recordHookedResult } from "./conversations/hooked.js";
import { guardTiedCall } from "./conversations/tie.js";
import { Limiter } from "./limits.js";
import { recipientOf, releaseNotification } from "./notifications.js";
import { guardCall } from "./pipeline.js";
import type { Policy } from "./policy.js";
import { release } from "./release.js";
import { requestIdsOf } from "./request-ids.js";
import type { Services } from "./services.js";
import { recordAgentPrompt, recordPrompt } from "./taint/intent.js";
import { LabelCache } from "./taint/ledger.js";
import { PrivateDataCache } from "./taint/private-data.js";
import { scopesOf } from "./taint/scopes.js";

/** Who a message that belongs to no call is for, and where it came from. */
export type Addressee = Omit<Subject, "request"> & { site: Site };

/** Stands around a call, to count or trace it. */
export type Observer = (call: Call, handle: (call: Call) => Promise<Reply>) => Promise<Reply>;

/** Holds every decision. It works on plain calls and results, and knows nothing of sockets or processes. */
export class Guard {
  /** For a host's streams, which are no calls and count as open all the same. */
  readonly limiter?: Limiter;
  readonly #services: Services;
  #handle = (call: Call) => this.#replyTo(call);

  constructor({ vault, audit, log, policy }: { vault: Vault; audit: AuditTrail; log: Log; policy: Policy }) {
    this.limiter = policy.limits && new Limiter(policy.limits);
    this.#services = {
      vault,
      audit,
      log,
      policy,
      quota: policy.limits && new HandleQuota(vault, policy.limits.handles),
      labels: new LabelCache(),
      privateData: new PrivateDataCache(),
      shapes: new Shapes(null),
      questions: new KeyedMutex(),
      mintingAliases: new Map(),
    };
  }

  /** Holds from now on, also for calls that wait for a person. What has been counted stays counted. */
  configure(policy: Policy): void {
    this.#services.policy = policy;
    if (!policy.limits || !this.limiter) return;
    this.limiter.limits = policy.limits;
    this.#services.quota?.setLimit(policy.limits.handles);
  }

  /** The reply for the client. Rejects only with the reason of `call.signal`, or with what the host threw. */
  handle(call: Call): Promise<Reply> {
    return this.#handle({ ...call, ids: requestIdsOf(this.#services.vault, call.knownAs, call.request) });
  }

  observe(observer: Observer): void {
    const handle = this.#handle;
    this.#handle = (call) => observer(call, handle);
  }

  /** A notification outside any call, as the principal may see it. Undefined if they may not. */
  releaseNotification(to: Addressee, notification: Invocation): Promise<Invocation | undefined> {
    return releaseNotification(this.#services, to, to.site, notification);
  }

  /** A server's request outside any call, as the principal may see it. Rejects with a refusal if they may not. */
  async releaseRequest(to: Addressee, request: Invocation): Promise<Invocation> {
    const { method, params = {} } = request;
    const recipient = await recipientOf(this.#services, { ...to, request: { method } });
    const { payload } = await release(this.#services, recipient, { method, payload: params, isReply: false });
    return { ...request, params: payload };
  }

  /** For a hook: the conversation that its client names. `continues` if the client says that it has a past. */
  openConversation(principal: Principal, named: Conversation, continues?: boolean): Promise<Conversation> {
    return this.#update(principal, (tx, owner) => openConversation(tx, owner, named, continues));
  }

  /** Keeps fingerprints of what the user typed, so that what they asked for is not held. */
  recordPrompt(principal: Principal, conversation: Conversation, text: string): Promise<void> {
    return this.#update(principal, (tx, owner) => {
      const [own] = scopesOf(tx.secrets, owner, this.#services.policy, conversation).recordedIn;
      if (own) recordPrompt(tx, own.scope, text, own.lapseMs);
      closeDialogs(tx, owner, conversation);
    });
  }

  recordAgentPrompt(principal: Principal, text: string): Promise<void> {
    return this.#update(principal, (tx, owner) => recordAgentPrompt(tx, owner, text));
  }

  /** The first half of a call that the client runs itself: a question for the client to put, or a rejection with a refusal. */
  checkCall(hooked: HookedCall): Promise<Question | undefined> {
    const call = {
      ...hooked,
      ids: requestIdsOf(this.#services.vault, { id: hooked.mcp?.callId }, hooked.request),
    };
    return checkHookedCall(this.#services, call).catch((error) => {
      if (error instanceof Refusal) this.#recordRefusal(call, error);
      throw error;
    });
  }

  /** The second half. It says what the guard made of the result. */
  recordResult(call: HookedCall, result: JsonObject): Promise<Recorded> {
    return recordHookedResult(this.#services, call, result);
  }

  #update<T>(principal: Principal, step: (tx: Transaction, owner: string) => T): Promise<T> {
    const { vault } = this.#services;
    return update(vault, [], (tx) => step(tx, ownerOf(vault, principal)));
  }

  #recordRefusal({ principal, server, request, ids }: Subject, refusal: Refusal): void {
    const owner = ownerOf(this.#services.vault, principal);
    const about = { owner, user: principal.subject, names: principal, ids, server: server.policy, request };
    record(this.#services, about, "call.refused", refusal.forAudit());
  }

  async #replyTo(call: Call): Promise<Reply> {
    const { principal, request } = call;
    const { policy, log } = this.#services;
    let leave: (() => void) | undefined;
    try {
      leave = this.limiter?.enter(principal);
      const mayBeAnnounced = policy.hasConversations && !call.conversation && request.method === "tools/call";
      return await (mayBeAnnounced ? guardTiedCall : guardCall)(this.#services, call);
    } catch (error) {
      if (error instanceof QuotingError && error.quote) return await this.#releaseError(call, error);
      if (error instanceof RpcError) return error.toReply();
      if (!(error instanceof Refusal)) throw error;
      if (leave || this.limiter?.isWorthReporting(principal) !== false) this.#recordRefusal(call, error);
      if (error.cause)
        log.error(
          { requestId: call.ids?.requestId, cause: messageOf(error.cause) },
          "The store failed; a call was refused.",
        );
      return error.toReply(request.method);
    } finally {
      leave?.();
    }
  }

  /** For a failure before the call was sent. If the server's words may not be shown, the guard's own still are. */
  async #releaseError(
    { principal, server, request, conversation }: Call,
    error: QuotingError,
  ): Promise<Reply> {
    const { method } = request;
    try {
      const about = { method, params: { name: request.params?.name } };
      const recipient = await recipientOf(this.#services, {
        principal,
        server,
        conversation,
        request: about,
      });
      const message = { method, payload: error.withQuote(), isReply: true };
      const { _meta, ...shown } = (await release(this.#services, recipient, message)).payload;
      return { error: shown as ErrorObject };
    } catch (refusal) {
      if (refusal instanceof Refusal) return error.toReply();
      throw refusal;
    }
  }
}
