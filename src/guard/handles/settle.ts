// What a result does to the caller's handles: it mints, closes and lists them.

import { arrayOf, isObject, type Json, type JsonObject, objectOf } from "../../core/json.js";
import { foldKey, type Invocation } from "../../core/message.js";
import { Refusal } from "../../core/refusal.js";
import type { Sliced } from "../../core/slices.js";
import { percentDecoded } from "../../core/strings.js";
import type { HandleKind, Held, Mint, Place, Site } from "../../handles/kind.js";
import { TASK } from "../../handles/kind.js";
import { closeBinding, getBinding } from "../../handles/repository.js";
import { textOf } from "../../handles/values.js";
import type { Transaction } from "../../store/transaction.js";
import { pruneListing, wordsOfListing } from "./listing.js";
import { bind } from "./mint.js";
import { HandleOwnership } from "./ownership.js";
import { declaredKeys, hitsIn, replaceDeclared, valuesAt } from "./places.js";
import type { Rulebook, ToolRules } from "./rulebook.js";
import { type HandleScope, isIndexed } from "./scope.js";
import { announcedTask, type CallHandles, loadTaskCall, saveTaskCall } from "./tasks.js";
import { chosenNames } from "./uses.js";

const MAX_MINTS = 10_000;
const MAX_LISTING_WORDS = 100_000;

export interface Settled {
  /** Without the entries of a listing that are not the caller's. */
  result: JsonObject;
  /** One of those entries also named a handle of the caller's. */
  droppedAmbiguous?: boolean;
  minted: Held[];
  closed: Held[];
  /** The caller's other handles that belong in the result. */
  listed: Held[];
  /** Values of an aliased kind that have no alias for the caller: they could not be bound, or are another's. */
  unbound: { kind: HandleKind; value: string }[];
  /** The tool succeeded, and its result held no one handle at the declared place. */
  missed: { kind: HandleKind; mint: Mint }[];
}

/** The call that a result answers, and the instance that gave it. */
export interface Answered {
  scope: HandleScope;
  rulebook: Rulebook;
  request: Invocation;
  presented: Held[];
  site: Site;
}

export function unsettled(result: JsonObject): Settled {
  return { result, minted: [], closed: [], listed: [], unbound: [], missed: [] };
}

/** False for the result of a tool that has no rule for it. */
export function maySettle(
  { request, handleRules }: { request: Invocation; handleRules: ToolRules },
  result: JsonObject,
): boolean {
  if (request.method !== "tools/call" || announcedTask(request.params, result) !== undefined) return true;
  const { mints, closes, lists, aliased } = handleRules;
  return mints.length + closes.length + lists.length + aliased.length > 0;
}

export function* settle(tx: Transaction, answered: Answered, result: JsonObject): Sliced<Settled> {
  const { scope, request, presented, site } = answered;
  const { method, params } = request;
  const taskId = method.startsWith("tasks/") ? undefined : announcedTask(params, result);
  if (taskId !== undefined) {
    const task = bind(tx, scope, { kind: TASK, value: taskId, schemas: [] }, site);
    if (method === "tools/call") saveTaskCall(tx, task, toolCallOf(answered));
    return { ...unsettled(result), minted: [task] };
  }
  if (method === "tools/call") return yield* settleTool(tx, answered, toolCallOf(answered), result);

  const task = presented.find(({ kind }) => kind === TASK);
  if (task && method === "tasks/result") return yield* settleTask(tx, answered, task, result);
  if (!task || !isObject(result.result)) return yield* settleListing(tx, answered, result);
  const settled = yield* settleTask(tx, answered, task, result.result);
  return {
    ...settled,
    result: settled.result === result.result ? result : { ...result, result: settled.result },
  };
}

function toolCallOf({ rulebook, request, presented }: Answered): CallHandles {
  const tool = String(request.params?.name);
  const rules = rulebook.rulesFor(tool);
  const args = request.params?.arguments ?? null;
  const echoed = rules.mints.flatMap(({ mint }) => (mint.match ? hitsIn(args, mint.match) : []));
  return { tool, held: presented, names: chosenNames(request, rules), echoed, settled: false };
}

/** A task's outcome is a tool's result, and mints and closes only when it is first fetched. */
function* settleTask(tx: Transaction, answered: Answered, task: Held, outcome: JsonObject): Sliced<Settled> {
  const call = loadTaskCall(tx, task, answered.rulebook.kinds);
  if (!call) return unsettled(outcome);
  const settled = yield* settleTool(tx, answered, call, outcome);
  if (!call.settled)
    saveTaskCall(tx, task, { ...call, held: [...call.held, ...settled.minted], settled: true });
  return { ...settled, listed: [...settled.listed, ...call.held] };
}

function* settleTool(
  tx: Transaction,
  answered: Answered,
  call: CallHandles,
  result: JsonObject,
): Sliced<Settled> {
  const { scope, rulebook, site } = answered;
  const rules = rulebook.rulesFor(call.tool);
  const settled = unsettled(result);
  const takesEffect = !call.settled && !result.isError && (result.resultType ?? "complete") === "complete";

  for (const held of takesEffect ? call.held : []) {
    const binding = rules.closes.some(({ name }) => name === held.kind.name) && getBinding(tx, held.key);
    if (!binding) continue;
    // The server has closed it, which leaves nothing to clean up.
    closeBinding(tx, held.key, { ...binding, cleanup: undefined }, "closed");
    settled.closed.push(held);
  }

  const bound = new Set<string>();
  for (const { kind, mint } of rules.mints) {
    const chosen = call.names.flatMap((name) => (name.kind.name === kind.name ? [name.shown] : []));
    const { values, ambiguous } = mint.argument
      ? { values: chosen, ambiguous: false }
      : valuesAt(result, mint);
    if (values.length > MAX_MINTS) throw tooMuchToCheck(`more than ${MAX_MINTS} new handles`);
    // A list that is there and empty is an answer, and so is any value in a place that handles share.
    const isAnswered =
      mint.argument ||
      mint.prefix ||
      Array.isArray(objectOf(result.structuredContent)[mint.field?.[0] ?? ""]);
    if (takesEffect && (ambiguous || (values.length === 0 && !isAnswered)))
      settled.missed.push({ kind, mint });
    const schemas = kind.alias ? rulebook.schemasOf(kind) : [];
    for (const value of values) {
      // A rule and the tool's schema may both name the place.
      if (kind.public.includes(value) || bound.has(`${kind.name} ${value}`)) continue;
      if (takesEffect && !ambiguous && !(mint.match && call.echoed.includes(value))) {
        bound.add(`${kind.name} ${value}`);
        settled.minted.push(bind(tx, scope, { kind, value, schemas }, site));
      } else if (kind.alias) settled.unbound.push({ kind, value });
      yield;
    }
  }

  for (const { kind, place } of rules.lists)
    settled.result = yield* prune(tx, answered, kind, place, settled);
  for (const kind of rules.aliased) yield* identifyShort(tx, answered, kind, call.held, settled);
  return settled;
}

/**
 * The index has no short values, so one that the call did not receive, mint or list is looked up here. Otherwise
 * `{ "pid": 27 }` would show the server's value, which the model could then not use.
 */
function* identifyShort(
  tx: Transaction,
  { scope, site }: Answered,
  kind: HandleKind,
  held: Held[],
  settled: Settled,
): Sliced<void> {
  const found = new Set<string>();
  const note = (value: string) => void (isIndexed(kind, value) || found.add(value));
  // Not under a mint's field: in another tool's result, `id` is another thing's.
  replaceDeclared(settled.result, kind, note, declaredKeys({ ...kind, mints: [], lists: [] }));
  for (const known of [...held, ...settled.minted, ...settled.listed])
    if (known.kind.name === kind.name) found.delete(known.value);
  if (found.size > MAX_LISTING_WORDS) throw tooMuchToCheck(`more than ${MAX_LISTING_WORDS} handles`);

  const ownership = new HandleOwnership(tx, scope, kind, site);
  for (const value of found) {
    if (tx.get(scope.claimKey(kind, value, site)) && ownership.of(value) !== "caller")
      settled.unbound.push({ kind, value });
    yield;
  }
  settled.listed = settled.listed.concat(ownership.own);
}

function* prune(
  tx: Transaction,
  { scope, site }: Answered,
  kind: HandleKind,
  place: Omit<Place, "tool">,
  settled: Settled,
  listing = settled.result,
): Sliced<JsonObject> {
  const words = yield* wordsOfListing(listing, MAX_LISTING_WORDS);
  if (words.size > MAX_LISTING_WORDS) throw tooMuchToCheck(`more than ${MAX_LISTING_WORDS} different words`);
  const ownership = new HandleOwnership(tx, scope, kind, site);
  for (const word of words) {
    ownership.of(word);
    yield;
  }
  tx.stopIfGuessing();
  const { prefix } = kind;
  const pruned = pruneListing(listing, {
    ownerOf: (value) =>
      ownership.of(value) ?? (prefix && value.startsWith(prefix) && /\d/.test(value) ? "other" : undefined),
    keys: place.field ? new Set(place.field.slice(-1).map(foldKey)) : declaredKeys(kind),
    patterns: [place, ...(place.match ? [] : kind.mints)]
      .flatMap(({ match }) => match ?? [])
      .concat(kind.uri ?? []),
    exact: place.match !== undefined,
    onAmbiguous() {
      settled.droppedAmbiguous = true;
    },
  });
  settled.listed = settled.listed.concat(ownership.own);
  yield;
  return pruned;
}

/** The protocol's own listings: of tasks, of resources, and of completions for an argument that takes a handle. */
function* settleListing(tx: Transaction, answered: Answered, result: JsonObject): Sliced<Settled> {
  const { scope, rulebook, site } = answered;
  const { method, params } = answered.request;
  const settled = unsettled(result);
  /** Undefined if every entry is the caller's. */
  function* keep(
    list: Json | undefined,
    kind: HandleKind,
    valuesOf: (entry: Json) => (string | undefined)[],
  ): Sliced<Json[] | undefined> {
    const ownership = new HandleOwnership(tx, scope, kind, site);
    const kept: Json[] = [];
    for (const entry of arrayOf(list)) {
      if (valuesOf(entry).every((value) => value !== undefined && ownership.of(value) === "caller"))
        kept.push(entry);
      yield;
    }
    settled.listed = settled.listed.concat(ownership.own);
    return Array.isArray(list) && kept.length === list.length ? undefined : kept;
  }

  if (method === "tasks/list") {
    const tasks = yield* keep(result.tasks, TASK, (task) => [textOf(objectOf(task).taskId)]);
    if (tasks) settled.result = { ...result, tasks };
  }
  for (const kind of rulebook.kinds) {
    const { uri } = kind;
    if (method === "resources/list" && uri) {
      const valuesOf = (entry: Json) =>
        uri(percentDecoded(textOf(objectOf(entry).uri) ?? "")).map(({ value }) => value);
      const resources = yield* keep(settled.result.resources, kind, valuesOf);
      if (resources) settled.result = { ...result, resources };
    }
    if (method === "resources/read" && listsKind(textOf(params?.uri) ?? "", kind)) {
      const blocks = arrayOf(settled.result.contents).map((resource) => ({ resource }));
      const { content } = yield* prune(tx, answered, kind, {}, settled, { content: blocks });
      settled.result = {
        ...result,
        contents: arrayOf(content).map((block) => objectOf(objectOf(block).resource)),
      };
    }
    const argument = foldKey(textOf(objectOf(params?.argument).name) ?? "");
    if (method === "completion/complete" && !kind.tools && declaredKeys(kind).has(argument)) {
      const values = yield* keep(objectOf(settled.result.completion).values, kind, (value) => [
        textOf(value),
      ]);
      if (values) settled.result = { ...result, completion: { values } };
    }
  }
  return settled;
}

/** The server may resolve `..` and escapes first, so either reading counts. */
function listsKind(uri: string, { listUris }: HandleKind): boolean {
  const readings = [uri.trim(), percentDecoded(URL.canParse(uri) ? new URL(uri).href : uri)];
  return listUris.some((start) =>
    readings.some((text) => text.toLowerCase().startsWith(start.toLowerCase())),
  );
}

function tooMuchToCheck(what: string): Refusal {
  return new Refusal("policy_denied", `The result holds ${what}, too many to check.`);
}
