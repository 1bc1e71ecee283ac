import type { Draft } from "../finding.js";
import type { Analysis } from "./analysis.js";
import { readsRecord } from "./databases.js";
import { isDrawnAtRandom, mayNameState, namesState, weakOrigin } from "./ids.js";
import type { Ownership } from "./ownership.js";
import { at, placeOf } from "./place.js";
import type { Program } from "./program.js";
import type { MemoryStore } from "./stores.js";
import { accessPathOf, lastName, mentionsIn, type Scope, type SourceRange } from "./syntax.js";

const NAMES_SOMETHING =
  /(?:\b|_)([a-z]{0,2}id|ID|uuid|handle|token|[nN]ame|[kK]ey|session)\b|[a-z](Id|ID|UUID|Handle|Token|Name|Key)\b/;
const EXPIRY =
  /ttl|expir|idle|stale|evict|max_?age|\bage\b|setTimeout|setInterval|call_later|AfterFunc|NewTicker|time\.Since|last_?(used|access|activ|seen)/i;

/** The rules about state that tools keep between calls. */
export function checkState(
  { program, running, stores, transport }: Analysis,
  { fromModel, isUnchecked }: Ownership,
): Draft[] {
  const drafts: Draft[] = [];
  const weak = new Map<SourceRange, Draft>();
  const reportWeak = (value: SourceRange, name: string, severity: Draft["severity"]) => {
    const origin = weakOrigin(value, program);
    if (!origin || weak.has(origin.at)) return;
    const message = `${name} is made from ${origin.source}, so it can be guessed.`;
    weak.set(origin.at, { rule: "predictable-id", severity, message, ...at(origin.at) });
  };

  // An id that the server has just put together may hold an argument, and is still the server's.
  const isMadeHere = (key: SourceRange) => {
    const made = weakOrigin(key, program)?.at;
    return made?.scope === key.scope && /string/.test(made.kind);
  };

  const timed = timedScopes(program);
  for (const store of stores) {
    // A map in a variable of a handler, or of what it calls, ends with the call.
    if (store.declaration.kind === "identifier" && !store.global && running.has(store.declaration.scope))
      continue;
    const writes = store.accesses.filter(
      ({ use, key }) =>
        use === "write" && key.scope.parent && (key.kind !== "string" || mentionsIn(key).length > 0),
    );
    const lookups = store.accesses.filter(
      ({ use, key }) => use !== "write" && fromModel(key).length > 0 && !isMadeHere(key),
    );
    // Keys that the server draws at random are handles, whatever they and their map are called.
    const isMinted = writes.some(({ key }) => fromModel(key).length === 0 && isDrawnAtRandom(key, program));
    if (/cache/i.test(store.name) && !isMinted) continue;
    const named = lookups.filter(
      ({ key }) => isMinted || NAMES_SOMETHING.test(key.text) || namesState(`${lastName(key.text)}Id`),
    );
    const saysState =
      isMinted ||
      namesState(`${store.name}Id`) ||
      store.accesses.some(({ key }) => namesState(lastName(key.text)));
    // A cache is filled, under the caller's own key, by the function that found nothing in it and fetched.
    const fillers = new Set(lookups.map(({ key }) => key.scope));
    const isCache = writes.every(
      ({ key }) => fillers.has(key.scope) && fetches(key.scope) && fromModel(key).length > 0,
    );
    if (!writes.some(({ key }) => running.has(key.scope))) continue;
    if (!saysState && (named.length === 0 || isCache)) continue;

    const unowned = named.map(({ key }) => key).filter(isUnchecked);
    const exposed = unowned.length > 0 && store.global && transport !== "stdio";
    if (unowned[0]) drafts.push(unownedLookup(store.name, unowned[0], unowned, exposed));
    for (const { key } of named.length > 0 ? writes : [])
      reportWeak(key, `The key of ${store.name}`, exposed ? "high" : "medium");
    drafts.push(...checkKeeping(store, running, timed));
  }

  // A job or an upload is a lasting record on some servers. Where a tool draws its id at random, that is a handle.
  const minted = new Set(
    [...running].flatMap(({ assignments }) =>
      assignments.flatMap(({ target, value }) => {
        const name = lastName(target.text);
        return mayNameState(name) && isDrawnAtRandom(value, program) ? name : [];
      }),
    ),
  );
  const inMemory = new Set(stores.flatMap(({ accesses }) => accesses.map(({ key }) => key)));
  for (const scope of running) {
    for (const call of scope.calls.filter(readsRecord)) {
      const isHandle = call.args
        .flatMap(fromModel)
        .map((mention) => lastName(accessPathOf(mention)))
        .some((name) => namesState(name) || minted.has(name));
      if (
        isHandle &&
        call.args.every(isUnchecked) &&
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

const fetches = ({ calls }: Scope) =>
  calls.some(({ callee }) => /fetch|load|request|http|axios|api|client|query/i.test(callee.text.slice(-60)));

function unownedLookup(store: string, first: SourceRange, all: SourceRange[], exposed: boolean): Draft {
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
