// Takes an admitted call to the right instance of its server.
import { INVALID_PARAMS, type Invocation, type Reply, RpcError } from "../core/message.js";
import { QuotingError } from "../core/quoting-error.js";
import { orRefusal, Refusal } from "../core/refusal.js";
import type { Held } from "../handles/kind.js";
import { endedHandle } from "../handles/lifetime.js";
import type { CallOutcome } from "../store/audit.js";
import { update } from "../store/commit.js";
import type { Admitted } from "./admit.js";
import { BackChannelGuard } from "./back-channel.js";
import { type Call, MAX_DELIVERIES, type Route, type Server, Undelivered } from "./call.js";
import { eventAbout, record } from "./context.js";
import { reserveName } from "./handles/mint.js";
import { chosenNames, withAliasesRestored } from "./handles/uses.js";
import type { Services } from "./services.js";

/** A server's reply, and the instance that gave it. */
export interface Sent {
  reply: Reply;
  route: Route;
}

/**
 * The route to the instance that minted the call's handles, or that asked its last round. A value is never
 * sent to another instance, where it could be someone else's.
 */
export async function routeFor(server: Server, { presented, mentioned, context }: Admitted): Promise<Route> {
  let route: Route | undefined;
  for (const { kind, binding } of presented) {
    if (binding.instance === undefined || binding.instance === route?.instance) continue;
    const home = await server.route(binding.instance);
    if (!home) throw endedHandle(kind, "lost").because("lost", binding.fingerprint);
    if (route) {
      const message = `This ${kind.name} is held by another replica than the call's other handles, so they cannot be used together.`;
      throw new Refusal("handle_scope", message, { kind: kind.name }).because(
        "two instances",
        binding.fingerprint,
      );
    }
    route = home;
  }
  // An undeclared argument may be a handle to the server, and another replica may count up to the same value.
  const mention = mentioned.find(({ isLive, binding }) => isLive && binding.server === context.server.name);
  if (!route && context.instance === undefined && mention?.binding.instance)
    route = await server.route(mention.binding.instance);
  route ??= await server.route(context.instance);
  if (route) return route;
  throw new RpcError(
    INVALID_PARAMS,
    "The server restarted during this call. Send it again without requestState.",
  );
}

/** For a call that mints without closing a handle in exchange. Gives the function to call when the call has ended. */
export function reserveQuota({ quota }: Services, { context, presented }: Admitted) {
  const { mints, closes } = context.handleRules;
  const exchanges = closes.some(({ name }) => presented.some(({ kind }) => kind.name === name));
  return mints[0] && !exchanges ? quota?.reserve(context.owner, mints[0].kind) : undefined;
}

type Release = (sent: Sent) => Promise<{ reply: Reply; minted: Held[] }>;

/** Sends the call, and gives what `release` makes of the reply. The audit trail learns how it ended, whatever happens. */
export async function send(
  services: Services,
  call: Call,
  admitted: Admitted,
  route: Route,
  release: Release,
): Promise<Reply> {
  const { context, presented, approved } = admitted;
  const handles = presented.length > 0 ? presented.map(({ binding }) => binding.fingerprint) : undefined;
  const end = services.audit.begin(
    eventAbout(context, "call.allowed", { handles, reason: approved ? "approved" : undefined }),
  );
  let outcome: CallOutcome | undefined;
  try {
    const reply = await deliver(services, call, admitted, route, (sent) => {
      outcome = sent.reply.error || sent.reply.result.isError ? "error" : "ok";
      return release(sent);
    });
    end(outcome ?? "error");
    return reply;
  } catch (error) {
    if (outcome) end(outcome, true);
    else end(call.signal.aborted ? "cancelled" : "error");
    throw error;
  }
}

/** The reply is given once the server's notifications have gone ahead. */
async function deliver(
  services: Services,
  call: Call,
  admitted: Admitted,
  firstRoute: Route,
  release: Release,
): Promise<Reply> {
  const { context, presented } = admitted;
  const request: Invocation = withAliasesRestored(
    context.request,
    context.handleRules,
    context.kinds,
    presented,
  );

  for (let delivery = 1, route = firstRoute; ; delivery++, route = await routeFor(call.server, admitted)) {
    if (context.handleRules.mints.length > 0) await reserveNames(services, admitted, route);
    call.signal.throwIfAborted();
    const channel = new BackChannelGuard(services, call, admitted, route);
    let minted: Held[] = [];
    try {
      let reply: Reply;
      try {
        reply = await route.send(request, channel);
      } catch (error) {
        if (!(error instanceof QuotingError && error.quote)) throw error;
        reply = { error: error.withQuote() };
      }
      const released = await release({ reply, route });
      minted = released.minted;
      return released.reply;
    } catch (error) {
      if (!(error instanceof Undelivered) || delivery === MAX_DELIVERIES) throw error;
    } finally {
      await channel.close(minted);
    }
  }
}

async function reserveNames(services: Services, { context }: Admitted, route: Route): Promise<void> {
  const { scope, request, handleRules, policy } = context;
  const names = chosenNames(request, handleRules);
  if (names.length === 0) return;
  const keys = names.map(({ kind, shown }) => scope.claimKey(kind, shown, route));
  const taken = await update(services.vault, keys, (tx) =>
    names.flatMap((name) => {
      const refusal = orRefusal(() => reserveName(tx, scope, name, route));
      if (refusal && !policy.watchOnly) throw refusal;
      return refusal ?? [];
    }),
  );
  for (const refusal of taken) record(services, context, "call.watched", refusal.forAudit());
}
