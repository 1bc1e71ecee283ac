import type { JsonObject } from "../../core/json.js";
import { METHOD_NOT_FOUND, type Reply, type Request } from "../../core/message.js";
import { SERVICE_ISSUER } from "../../core/principal.js";
import { hasRounds, opensLinks } from "../../core/protocol.js";
import { Refusal, refusalIn } from "../../core/refusal.js";
import { CONSOLE_WAIT_MS } from "../../guard/approvals/ask.js";
import type { Limiter } from "../../guard/limits.js";
import { enveloped } from "../bridge/envelope.js";
import { type CallContext, Endpoint } from "../endpoint.js";
import type { Upstream } from "../upstream/upstream.js";
import { accountRoundOf, askForAccount, elicitAccount, elicitationRequired, waitInRound } from "./ask.js";
import { AccountReplicas } from "./replicas.js";
import { CONNECT_TOOL, connectedResult, emptyList, standInResult } from "./stand-in.js";
import { followLists } from "./subscription.js";

/** An endpoint whose server may be one at which each user has their own account. A reload can change that. */
export class AccountEndpoint extends Endpoint {
  /** How long an open call waits for a person, if not the default. */
  waitMs?: number;

  protected override answer(message: Request, context: CallContext, upstream: Upstream) {
    if (!(upstream instanceof AccountReplicas)) return super.answer(message, context, upstream);
    const forward = (own: Request, within: CallContext) => super.answer(own, within, upstream);
    return new AccountCall(upstream, forward, this.waitMs ?? CONSOLE_WAIT_MS, this.guard.limiter).request(
      message,
      context,
    );
  }
}

/** Leads a user who has no account to their link. */
class AccountCall {
  constructor(
    private readonly upstream: AccountReplicas,
    private readonly forward: Endpoint["request"],
    private readonly waitMs: number,
    private readonly limiter?: Limiter,
  ) {}

  async request(message: Request, given: CallContext): Promise<Reply | undefined> {
    const { caller } = given.peer;
    // It can never have an account, and its refusal says so.
    if (caller.principal.issuer === SERVICE_ISSUER) return this.forward(message, given);
    try {
      const account = await this.upstream.accountOf(caller.principal);
      const context = { ...given, peer: { ...given.peer, caller: { ...caller, account } } };
      const reply = await (message.method === "subscriptions/listen" && context.peer.era === 2026
        ? this.#subscribe(message, context)
        : hasRounds(message.method)
          ? this.#call(message, context)
          : this.#query(message, context));
      return given.signal.aborted ? undefined : reply;
    } catch (error) {
      if (error instanceof Refusal) return error.toReply(message.method);
      throw error;
    }
  }

  async #query(message: Request, context: CallContext): Promise<Reply | undefined> {
    const { peer, session } = context;
    if (emptyList(message.method, peer)) session?.listed.add(message.method.split("/")[0] ?? "");
    const standIn = () => standInResult(message.method, peer, this.upstream.accounts);
    const own = peer.caller.account ? undefined : standIn();
    if (own) return this.#counted(context, async () => ({ result: own }));

    const reply = await this.forward(message, context);
    // The stand-in's greeting has promised every list, which the server need not have.
    const lacksList = reply?.error?.code === METHOD_NOT_FOUND;
    const result = needsAccount(reply) ? standIn() : lacksList ? emptyList(message.method, peer) : undefined;
    return result ? { result } : reply;
  }

  async #call(message: Request, context: CallContext): Promise<Reply | undefined> {
    const { peer, session, send } = context;
    const wait = { upstream: this.upstream, context, waitMs: this.waitMs };
    const round = peer.era === 2026 ? accountRoundOf(message) : undefined;
    const isAsBefore = round && (!peer.caller.account || round.account === peer.caller.account);
    if (isAsBefore && round.mayWait) return this.#counted(context, () => waitInRound(wait, round.rounds));

    const reply = await this.#attempt(round?.request ?? message, context);
    const refusal = needsAccount(reply);
    if (!refusal || isAsBefore || !opensLinks(peer.capabilities)) return reply;
    if (peer.era === 2026) return askForAccount(wait);
    if (!session || !send) return elicitationRequired(wait, this.#refusal(context).message, refusal);
    const isConnected = await this.#counted(context, () => elicitAccount(wait));
    if (!isConnected) return reply;
    context.checkAccess?.();
    return this.request(message, context);
  }

  async #attempt(message: Request, context: CallContext): Promise<Reply | undefined> {
    const { method, params } = message;
    if (method !== "tools/call" || params?.name !== CONNECT_TOOL) return this.forward(message, context);
    const { peer } = context;
    if (!peer.caller.account)
      return this.#counted(context, async () => this.#refusal(context).toReply(method));
    // Only the server can say whether it takes the account.
    const listing = peer.era === 2026 ? enveloped({ method: "tools/list" }, peer) : { method: "tools/list" };
    const listed = await this.forward({ ...listing, id: message.id }, context);
    if (needsAccount(listed)) return this.#refusal(context).toReply(method);
    if (!listed?.result) return listed;
    this.upstream.announceChange(peer.caller.principal);
    return { result: connectedResult(this.upstream.accounts, peer) };
  }

  /** One that ends because its account did goes on without it, so that the client hears of the next. */
  async #subscribe(message: Request, context: CallContext): Promise<Reply | undefined> {
    const { principal, account } = context.peer.caller;
    let wasAcknowledged = false;
    if (account) {
      const send: CallContext["send"] = (notification) => {
        wasAcknowledged = true;
        return context.send?.(notification);
      };
      const reply = await this.forward(message, { ...context, send: context.send && send });
      if (!reply || (!needsAccount(reply) && (await this.upstream.accountOf(principal)) === account))
        return reply;
    }
    return this.#counted(context, () => followLists(this.upstream, message, context, { wasAcknowledged }));
  }

  #refusal({ peer }: CallContext): Refusal {
    return this.upstream.accounts.refusal(peer.caller.principal);
  }

  /** What the guard never sees counts against the user's limits all the same. */
  async #counted<T>({ peer }: CallContext, work: () => Promise<T>): Promise<T> {
    const leave = this.limiter?.enter(peer.caller.principal);
    return work().finally(leave);
  }
}

/** The refusal's fields, if the request was refused for want of an account before it ran. */
function needsAccount(reply: Reply | undefined): JsonObject | undefined {
  const refusal = reply ? refusalIn(reply) : {};
  return refusal.code === "account_required" && !refusal.ran ? refusal : undefined;
}
