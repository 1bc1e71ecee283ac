import type { Draft } from "../finding.js";
import { argumentsOf, findHandlers, reachable } from "./handlers.js";
import { namesState, weakOrigin } from "./ids.js";
import { at, placeOf } from "./place.js";
import type { Program } from "./program.js";
import { findStores, type MemoryStore } from "./stores.js";
import { type Call, lastName, type Mention, pathOf, type Scope, type Span } from "./syntax.js";

const PRINCIPAL =
  /principal|owner|auth_?info|\bauth\b|user(?!_?agent)|subject|\bsub\b|tenant|caller|claims|access_?token|identity/i;
const CHECKS = /^(assert|check|verify|ensure|require|validate|guard|can[A-Z_]|is[A-Z_])/;
const CHECKS_OWNER = /owne[dr]|owns|authori[sz]|belongs/i;
const NAMES_SOMETHING =
  /(?:\b|_)(id|uuid|pid|handle|token|name|key|session)\b|[a-z](Id|ID|UUID|Handle|Token|Name|Key)\b/;
const KEEPS_VALUE =
  /parse|valid|normali[sz]e|arg|param|key|^(String|Number|str|int|trim|strip|lower|toLowerCase|toString|join|format)$/i;
const EXPIRY =
  /ttl|expir|idle|stale|evict|max_?age|setTimeout|setInterval|call_later|last_?(used|access|activ|seen)/i;
const EXTERNAL_READ =
  /(redis|kv|store|db|prisma|collection|conn|cursor|pool)\b.*\.(get|hget|hgetall|find_?one|findUnique|findFirst|findById|query|execute)$/i;

/** The rules about state that tools keep between calls. */
export function checkState(program: Program, stdioOnly: boolean): Draft[] {
  const handlers = findHandlers(program);
  const running = reachable(handlers, program);
  const { fromModel, isUnchecked } = traceOwnership(handlers, program);
  const drafts: Draft[] = [];
  const weak = new Map<Span, Draft>();
  const reportWeak = (value: Span, name: string, severity: Draft["severity"]) => {
    const origin = weakOrigin(value, program);
    if (!origin || weak.has(origin.at)) return;
    const message = `${name} is made from ${origin.source}, so it can be guessed.`;
    weak.set(origin.at, { rule: "predictable-id", severity, message, ...at(origin.at) });
  };

  const stores = findStores(program);
  const timed = timedScopes(program);
  for (const store of stores) {
    const writes = store.accesses.filter(
      ({ use, key }) => use === "write" && key.scope.parent && key.kind !== "string",
    );
    const lookups = store.accesses.filter(({ use, key }) => use !== "write" && fromModel(key).length > 0);
    const named = lookups.filter(({ key }) => NAMES_SOMETHING.test(key.text));
    const isState =
      writes.some(({ key }) => running.has(key.scope)) && (named.length > 0 || namesState(`${store.name}Id`));
    if (!isState) continue;

    const unowned = named.map(({ key }) => key).filter(isUnchecked);
    const exposed = unowned.length > 0 && store.global && !stdioOnly;
    if (unowned[0]) drafts.push(unownedLookup(store.name, unowned[0], unowned, exposed));
    for (const { key } of named.length > 0 ? writes : [])
      reportWeak(key, `The key of ${store.name}`, exposed ? "high" : "medium");
    drafts.push(...checkKeeping(store, running, timed));
  }

  const inMemory = new Set(stores.flatMap(({ accesses }) => accesses.map(({ key }) => key)));
  for (const scope of running) {
    for (const call of scope.calls.filter(({ callee }) => EXTERNAL_READ.test(callee.text.slice(-80)))) {
      const isHandle = fromModel(call).some((mention) => namesState(lastName(pathOf(mention))));
      if (
        isHandle &&
        isUnchecked(call) &&
        !call.args.some((arg) => inMemory.has(arg)) &&
        program.callees(call).length === 0
      ) {
        drafts.push(unownedLookup(call.callee.text.slice(-60), call, [call], false));
      }
    }
    for (const { target, value } of scope.assignments) {
      const name = lastName(target.text);
      if (namesState(name)) reportWeak(value, name, "medium");
    }
  }
  return [...drafts, ...weak.values()];
}

/** Parsing, converting, and Python's `arguments.get("id")`. */
function keepsValue({ method, args }: Call): boolean {
  return KEEPS_VALUE.test(method) || (method === "get" && args[0]?.kind === "string");
}

/** Tells which values the model wrote, and where one is used with no regard to who is calling. */
function traceOwnership(handlers: Set<Scope>, program: Program) {
  const sources = [...handlers].flatMap((handler) => argumentsOf(handler, program));
  // The first includes what was looked up or computed with an argument.
  const fromModel = program.trace({ sources });
  const isArgument = program.trace({ sources, consumes: (call) => !keepsValue(call) });
  // A user id that the model passes as an argument is not a principal.
  const isModels = ({ start, scope }: Mention) => fromModel({ start, end: start + 1, scope }).length > 0;
  const fromAuth = program.trace({
    isSource: (mention) => PRINCIPAL.test(pathOf(mention)) && !isModels(mention),
  });
  const hasPrincipal = (span: Span) => fromAuth(span).some((mention) => !isModels(mention));
  const joinsBoth = (span: Span) => fromModel(span).length > 0 && hasPrincipal(span);
  const comparesOwner = ({ conditions }: Scope) => conditions.some(joinsBoth);
  const isCheck = (call: Call) =>
    fromModel(call).length > 0 &&
    (CHECKS_OWNER.test(call.method) ||
      (CHECKS.test(call.method) && hasPrincipal(call)) ||
      program.callees(call).some(comparesOwner));

  const carries = (call: Call) => fromModel(call).length > 0;
  const unchecked = reachable(
    handlers,
    program,
    carries,
    (scope) => !comparesOwner(scope) && !scope.calls.some(isCheck),
  );
  return {
    fromModel: isArgument,
    isUnchecked: (key: Span) => unchecked.has(key.scope) && fromAuth(key).length === 0,
  };
}

function unownedLookup(store: string, first: Span, all: Span[], exposed: boolean): Draft {
  const others = [...new Set(all.map(placeOf))].slice(1);
  return {
    rule: "unowned-state",
    severity: exposed ? "high" : "medium",
    message: `${store} is looked up by a tool argument, and neither the key nor a check involves the caller.`,
    ...at(first, others.length > 0 ? [`also at ${others.slice(0, 8).join(", ")}`] : []),
    subject: store,
  };
}

function checkKeeping(
  { name, declaration, global, evicts, accesses }: MemoryStore,
  running: Set<Scope>,
  timed: Set<Scope>,
): Draft[] {
  const drafts: Draft[] = [];
  const where = { ...at(declaration), subject: name };
  if (global) {
    const message = `${name} keeps state in the memory of one process: a restart loses it, and another replica does not have it.`;
    drafts.push({ rule: "module-level-state", message, ...where });
  }

  const sweeps = accesses.some(({ use, key }) => use === "delete" && !running.has(key.scope));
  if (!evicts && !sweeps && !accesses.some(({ key }) => timed.has(key.scope))) {
    drafts.push({ rule: "no-expiry", message: `Nothing removes an abandoned entry from ${name}.`, ...where });
  }
  return drafts;
}

/** Functions that deal with time or age, the functions inside them, and the ones that those call. */
function timedScopes(program: Program): Set<Scope> {
  const timed = program.scopes
    .filter((scope) => scope.parent && handlesTime(scope))
    .flatMap((scope) => [scope, ...scope.children]);
  return new Set([...timed, ...timed.flatMap(({ calls }) => calls.flatMap((call) => program.callees(call)))]);
}

function handlesTime({ name = "", calls, conditions, assignments }: Scope): boolean {
  const code = [
    ...calls.map(({ callee }) => callee),
    ...conditions,
    ...assignments.map(({ target }) => target),
  ];
  return EXPIRY.test(name) || code.some(({ text }) => EXPIRY.test(text.slice(-200)));
}
