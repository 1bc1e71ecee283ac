// Everything that can be known about a call without the store, and the keys that deciding on it will need.

import { matchesAny } from "../auth/inbound/access.js";
import { canonicalJson, objectOf } from "../core/json.js";
import type { Secrets } from "../core/keys/secrets.js";
import type { Invocation } from "../core/message.js";
import { type Names, type Principal, SERVICE_ISSUER } from "../core/principal.js";
import type { Catalog } from "../core/protocol.js";
import type { Sliced } from "../core/slices.js";
import type { HandleKind } from "../handles/kind.js";
import { SHAPES_KEY } from "../handles/value-index.js";
import type { AuditEvent, RequestIds } from "../store/audit.js";
import { LOST_KEY } from "../store/loss.js";
import { approvalKey, continuationKey, denialKey } from "./approvals/decisions.js";
import type { Classified } from "./classify.js";
import type { Conversation } from "./conversations/conversation.js";
import type { CallEffect } from "./effects/effect.js";
import { reachesOthers } from "./effects/verdict.js";
import { whyItActs } from "./gate/acts.js";
import { Rulebook, type ToolRules } from "./handles/rulebook.js";
import { HandleScope } from "./handles/scope.js";
import { declaredUses, type Use } from "./handles/uses.js";
import type { Policy, ServerPolicy, ToolPolicy, Unattended } from "./policy.js";
import { type Answer, openRound, type Round } from "./request-state.js";
import { type Scan, scan } from "./scan.js";
import type { Services } from "./services.js";
import { exposureKey } from "./taint/exposure.js";
import { labelKeys, ledgerKey } from "./taint/ledger.js";
import { idsOf } from "./taint/match.js";
import { type PrivateDataCache, privateDataKeys } from "./taint/private-data.js";
import { type Scopes, scopesOf } from "./taint/scopes.js";
import { type CallSinks, sinksOf, type TracedCall } from "./taint/sinks.js";
import { Meter, WINDOW } from "./text/windows.js";

/** Of a sink's keyed hashes, as a number of characters. */
const HASH_COST = 1000;

/** Who asks what of which server. */
export interface Subject {
  principal: Principal;
  request: Invocation;
  server: { policy: ServerPolicy; host?: string };
  /** The conversation, if the client names one in a way that the model cannot. */
  conversation?: Conversation;
  /** Where the call's relative paths start, if the client says. */
  folder?: string;
  ids?: RequestIds;
}

export interface Context extends Round, TracedCall, Pick<Subject, "folder" | "ids"> {
  policy: Policy;
  server: ServerPolicy;
  scope: HandleScope;
  /** The principal's keyed hash, and their name. */
  owner: string;
  user: string;
  names?: Names;
  /** Set if nobody is at the client. */
  unattended?: Unattended;
  /** A keyed hash that is the same for every round and every repeat of this call. */
  fingerprint: string;
  approvalKey: string;
  /** Set for a tool call. */
  tool?: string;
  toolPolicy: ToolPolicy;
  catalog?: Catalog;
  rulebook: Rulebook;
  kinds: readonly HandleKind[];
  handleRules: ToolRules;
  /** What the call gives where a handle is due. */
  uses: Use[];
  /** All the text that the server would get. */
  scan: Scan;
  scopes: Scopes;
  effect: CallEffect;
  /** Why the call can change something or take data out, if it can. */
  acts?: string;
  sinks?: CallSinks;
  privateData: PrivateDataCache;
}

export function* contextOf(
  { vault: secrets, policy, shapes, privateData }: Services,
  { principal, request: received, server: { policy: server, host }, conversation, folder, ids }: Subject,
  { catalog, tool, definition, toolPolicy, effect }: Classified,
  answer?: Answer,
): Sliced<Context> {
  const scope = new HandleScope(secrets, principal, server.name, host);
  const { owner } = scope;
  const { _meta, requestState: _state, inputResponses: _responses, ...given } = received.params ?? {};
  // Neither of these two steps can pause within a long call.
  const canonical = canonicalJson(given);
  if (canonical.length > WINDOW) yield;
  const fingerprint = secrets.hashOnce("call", server.name, received.method, canonical);
  if (canonical.length > WINDOW) yield;
  const round = openRound(secrets, { owner, fingerprint }, received);
  const { request } = round;

  // Inside a server, the library binds and checks the kinds that its schemas declare.
  const rulebook = Rulebook.of(server.kinds, server.embedded ? undefined : catalog);
  const handleRules = tool === undefined ? rulebook.outsideTools : rulebook.rulesFor(tool);
  const uses = declaredUses(request, handleRules, rulebook.kinds);

  const readOnly = effect.effect === "read";
  const context: Context = {
    request,
    answer: answer ?? round.answer,
    continuation: round.continuation,
    instance: round.instance,
    policy,
    server,
    scope,
    folder,
    owner,
    user: principal.subject,
    names: principal,
    ids,
    unattended: unattendedAs(principal, policy),
    fingerprint,
    approvalKey: approvalKey(owner, fingerprint),
    tool,
    toolPolicy,
    catalog,
    action: tool ?? request.method,
    args: tool === undefined ? given : request.params?.arguments,
    definition,
    readOnly,
    rulebook,
    kinds: rulebook.kinds,
    handleRules,
    uses,
    // Members that JSON-RPC does not name go to the server too.
    scan: yield* scan(secrets, server.name, { ...request, method: undefined }, shapes, uses),
    scopes: scopesOf(secrets, owner, policy, conversation),
    effect,
    acts: policy.gate === "off" ? undefined : whyItActs(request, readOnly),
    sinks: undefined,
    privateData,
  };
  if (policy.gate === "traced" || toolPolicy.destinations)
    context.sinks = yield* sinksOf(tracedCallOf(context), new Set(uses.map(({ shown }) => shown)));
  return context;
}

/** The keys that the call's one read asks for. */
export function* keysOf(secrets: Secrets, context: Context): Sliced<string[]> {
  const { scopes, scope, continuation } = context;
  const keys = [SHAPES_KEY, LOST_KEY, context.approvalKey, denialKey(context.approvalKey)];
  for (const name of scopes.judgedBy) keys.push(exposureKey(name), ledgerKey(name));
  if (mayLeak(context))
    for (const name of scopes.judgedBy) keys.push(...privateDataKeys(context.privateData, name));
  if (continuation) keys.push(continuationKey(secrets, continuation));
  for (const { kind, shown } of context.uses) keys.push(scope.bindingKey(kind, shown));
  for (const candidate of context.scan.candidates) keys.push(...candidate.keys);
  const meter = new Meter();
  for (const sink of context.sinks?.sinks ?? []) {
    for (const id of idsOf(sink))
      for (const name of scopes.judgedBy) keys.push(...labelKeys(secrets, name, id));
    if (meter.isDue(HASH_COST + sink.key.length)) yield;
  }
  return keys;
}

type About = Pick<Context, "owner" | "user" | "names" | "ids" | "server" | "request">;

/** Adds an event about this call to the audit trail. */
export function record(
  { audit }: Services,
  about: About,
  event: AuditEvent["event"],
  fields?: Partial<AuditEvent>,
): void {
  audit.record(eventAbout(about, event, fields));
}

export function eventAbout(
  { owner, user, names, ids, server, request }: About,
  event: AuditEvent["event"],
  fields?: Partial<AuditEvent>,
): Omit<AuditEvent, "at"> {
  const name = request.method === "tools/call" ? request.params?.name : undefined;
  const tool = typeof name === "string" ? name.slice(0, 200) : undefined;
  return {
    event,
    user,
    name: names?.name,
    email: names?.email,
    owner,
    server: server.name,
    method: request.method.slice(0, 200),
    tool,
    requestId: ids?.requestId,
    clientIds: ids?.clientIds,
    ...fields,
  };
}

/**
 * The part of a call in which to look for sinks. Of a shell command, that is the hosts that it contacts and the paths
 * that it deletes. What is written to a CI or settings file counts too, since its links will be contacted later.
 */
function tracedCallOf({ action, args, definition, effect, scan, toolPolicy }: Context): TracedCall {
  const readOnly = effect.effect === "read" || effect.effect === "local";
  if (toolPolicy.destinations || !effect.parsedAs)
    return {
      action,
      args,
      definition,
      readOnly: (readOnly && !toolPolicy.destinations) || effect.effect === "read",
    };
  const paths = effect.acts.flatMap(({ act, object }) => (act === "delete" && object) || []);
  const isPowerful = effect.acts.some(({ act }) => act === "ci" || act === "settings");
  const script = isPowerful
    ? scan.passages.flatMap(({ plain, path }) =>
        path[1] === "arguments" && plain.includes("://") ? `${plain} .` : [],
      )
    : [];
  const given =
    effect.parsedAs === "shell"
      ? { url: effect.destinations, paths }
      : effect.parsedAs === "sql" || !isPowerful
        ? objectOf(args)
        : {};
  return { action, args: { ...given, script }, readOnly };
}

function mayLeak({ policy, effect: { effect }, sinks }: Context): boolean {
  const leaves = reachesOthers(effect);
  return policy.gate === "traced" && (leaves || !!sinks?.sinks.some(({ kind }) => kind === "host"));
}

/** Whatever answers a question at a service account's client is no person, so one is unattended without an entry too. */
function unattendedAs(principal: Principal, { unattended }: Policy): Unattended | undefined {
  const entry = unattended?.find((entry) => matchesAny([entry], principal));
  return entry ?? (principal.issuer === SERVICE_ISSUER ? {} : undefined);
}
