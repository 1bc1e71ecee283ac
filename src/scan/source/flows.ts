import { heldValues, isContext } from "./held.js";
import type { Program } from "./program.js";
import {
  addTo,
  type CallSite,
  type Extent,
  encloses,
  mentionsIn,
  type Reference,
  type Scope,
  type SourceRange,
  within,
} from "./syntax.js";
import { MAX_NAMESAKES } from "./values.js";
import type { Variable } from "./variables.js";

export interface TraceOptions {
  /** The mentions of the value. */
  starts: Iterable<Reference>;
  /** A call that what goes in does not survive. */
  cleans?(call: CallSite): boolean;
  /** A call that takes the value in, and returns something else. If given, so does a lookup with its key. */
  consumes?(call: CallSite): boolean;
  /** A mention that takes some other part of an object that holds the value. */
  skips?(mention: Reference): boolean;
  /** How far to follow it into what holds it for later: a request's context, or fields and variables too. */
  held?: "context" | "anywhere";
}

export interface Trace {
  holds(mention: Reference): boolean;
  /** The mentions through which a span's value holds what was traced. */
  in(span: Extent): Reference[];
}

/** One step that a value can take. */
type Flow =
  | { by: "assignment" | "holding"; to: Variable[] }
  | { by: "argument"; to: Variable[]; result?: Reference }
  | { by: "return"; from: Scope; results: Reference[] };

const MAX_CALL_DEPTH = 100;
/** Through how many holders in a row a value is followed. */
const MAX_HOLDERS = 8;
const LOOKS_UP = /^(get|pop|Get|Load)$/;
const CALLS_BACK = /^(map|flatMap|forEach|filter|find|some|every|then)$/;

/** Where values go in a program: through assignments, into calls and out of them, without regard to order. */
export class Flows {
  readonly #program: Program;
  readonly #flows = new Map<Reference, (Flow & { span: SourceRange })[]>();
  /** A nameless mention that stands for the result of each call whose function is known. */
  readonly #results = new Map<CallSite, Reference>();
  /** The mentions in a key, each with its lookup. */
  readonly #keys = new Map<Reference, Extent>();
  /** Few programs need the steps into holders, so they are added when first asked for. */
  #hasHolders = false;

  constructor(program: Program) {
    this.#program = program;
    const returned = new Map<Scope, Reference[]>();
    const dispatched = new Map<Scope, Reference[]>();
    for (const call of program.scopes.flatMap(({ calls }) => calls)) {
      const result = { name: "", start: call.start, end: call.end, scope: call.scope };
      const callees = call.method === "map" ? this.#callbacks(call) : program.callees(call);
      if (callees.length > 0 && !program.classMadeBy(call)) this.#results.set(call, result);
      const isGiven =
        callees.length > 1 &&
        program.variablesIn(call.callee).some((one) => program.argumentsFor(one).length > 0);
      for (const callee of callees) {
        // A helper that calls whatever it is given must not hand one function's result to the callers of all.
        if (callees.length > MAX_NAMESAKES || (isGiven && call.callee.kind === "identifier"))
          addTo(dispatched, callee, result);
        else addTo(returned, callee, result);
      }
      for (const run of this.#results.has(call) ? call.args.flatMap(functionAt) : []) {
        const isRun = program.callers(run).some(({ scope }) => callees.includes(scope));
        if (isRun) addTo(returned, run, result);
      }
    }
    for (const scope of program.scopes) this.#connect(scope);
    for (const [from, results] of returned) {
      for (const value of from.returns) this.#flow(value, { by: "return", from, results });
    }
    for (const [scope, mentions] of dispatched) {
      const to = [{ name: "", scope, values: [], mentions }];
      for (const value of scope.returns) this.#flow(value, { by: "argument", to });
    }
  }

  trace({ cleans, consumes, skips, held, ...options }: TraceOptions): Trace {
    const starts = new Set(options.starts);
    if (starts.size === 0) return { holds: () => false, in: () => [] };
    if (held && !this.#hasHolders) {
      this.#hasHolders = true;
      for (const [value, holder] of heldValues(this.#program))
        this.#flow(value, { by: "holding", to: [holder] });
    }

    const [cleaned, consumed] = [this.#inside(cleans), this.#inside(consumes)];
    const keys = consumes && this.#keys;
    const isConsumed = (mention: Reference, span: Extent) =>
      isInside(consumed.get(mention), span) || isInside(keys?.get(mention), span);
    const isFollowed = (holders: Variable[]) => held === "anywhere" || (!!held && holders.every(isContext));
    const isLost = (mention: Reference) => cleaned.has(mention) || !!skips?.(mention);
    // What takes a value in is a call inside the expression that flows, and not one around it.
    const stepsFrom = (mention: Reference) =>
      (isLost(mention) ? [] : (this.#flows.get(mention) ?? [])).filter(
        (flow) => (flow.by !== "holding" || isFollowed(flow.to)) && !isConsumed(mention, flow.span),
      );
    const comesBack = new Map<Variable, boolean>();

    const onward = (flow: Flow, seen: Set<Variable>): Reference[] => {
      if (flow.by === "return") return flow.results;
      return flow.to.flatMap((variable) =>
        !seen.has(variable) && seen.add(variable) ? variable.mentions : [],
      );
    };
    /** Adds all that the mentions reach. A value that enters a call comes back only to that call. */
    const spread = (reached: Set<Reference>, follows: (flow: Flow) => boolean) => {
      const seen = new Set<Variable>();
      for (const mention of reached) {
        for (const flow of stepsFrom(mention)) {
          if (flow.by === "argument" && flow.result && flow.to.some(isReturned)) reached.add(flow.result);
          if (follows(flow)) for (const next of onward(flow, seen)) reached.add(next);
        }
      }
      return reached;
    };
    let depth = 0;
    const isReturned = (param: Variable): boolean => {
      if (!comesBack.has(param) && depth < MAX_CALL_DEPTH) {
        comesBack.set(param, false);
        depth++;
        const local = spread(new Set(param.mentions), (flow) => staysIn(flow, param.scope));
        depth--;
        comesBack.set(
          param,
          [...local].flatMap(stepsFrom).some((flow) => flow.by === "return" && flow.from === param.scope),
        );
      }
      return comesBack.get(param) ?? false;
    };

    // First up to the callers of where it starts, then down into what those call. Where it is read from a holder, it starts anew.
    const reached = new Set<Reference>();
    const holders = new Set<Variable>();
    for (let next = starts, round = 0; next.size > 0 && round < MAX_HOLDERS; round++) {
      spread(next, ({ by }) => by === "assignment" || by === "return");
      spread(next, (flow) => (flow.by === "return" ? returnsToAll(flow) : flow.by !== "holding"));
      for (const mention of next) reached.add(mention);
      const kept = held ? [...next].flatMap(stepsFrom).filter(({ by }) => by === "holding") : [];
      next = new Set(kept.flatMap((flow) => onward(flow, holders)));
    }
    const holds = (mention: Reference) => reached.has(mention) && !isLost(mention);
    return {
      holds,
      in: (span) => this.#valueOf(span).filter((one) => holds(one) && !isConsumed(one, span)),
    };
  }

  /** Some mentions, and the results of the calls that they begin: a known call flows only as its result. */
  withResults(mentions: Reference[]): Reference[] {
    const calls = mentions.flatMap((one) => within(one.scope.calls, { ...one, end: one.start + 1 }));
    return [...mentions, ...calls.flatMap((call) => this.#results.get(call) ?? [])];
  }

  /** For each mention, the innermost call around it that passes a test. */
  #inside(test?: (call: CallSite) => boolean): Map<Reference, CallSite> {
    const around = new Map<Reference, CallSite>();
    for (const call of test ? this.#program.scopes.flatMap((scope) => scope.calls.filter(test)) : []) {
      const results = within(call.scope.calls, call).flatMap(
        (one) => (one.end <= call.end && this.#results.get(one)) || [],
      );
      for (const mention of [...mentionsIn(call), ...results]) around.set(mention, call);
    }
    return around;
  }

  /** What a value is made of. A known call counts by its result, and the test of a `?:` not at all. */
  #valueOf(span: Extent): Reference[] {
    const tests = within(span.scope.conditions, span).filter((test) => test.end < span.end && test !== span);
    const calls = within(span.scope.calls, span).filter(
      (call) => call.end <= span.end && this.#results.has(call),
    );
    const value: Reference[] = [];
    let start = span.start;
    for (const part of [...tests, ...calls].sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (part.start < start) continue;
      const result = this.#results.get(part as CallSite);
      value.push(...mentionsIn({ ...span, start, end: part.start }), ...(result ? [result] : []));
      start = part.end;
    }
    return value.concat(mentionsIn({ ...span, start }));
  }

  #flow(from: SourceRange, flow: Flow): void {
    if (flow.by !== "return" && flow.to.length === 0) return;
    const step = { ...flow, span: from };
    for (const mention of this.#valueOf(from)) addTo(this.#flows, mention, step);
  }

  #callbacks({ method, args: [callback] }: CallSite): Scope[] {
    return callback && CALLS_BACK.test(method) ? this.#program.functionsAt(callback) : [];
  }

  #connect({ assignments, calls, subscripts }: Scope): void {
    const program = this.#program;
    const noteKey = (key: SourceRange, lookup: Extent) => {
      for (const mention of this.#valueOf(key)) this.#keys.set(mention, lookup);
    };
    for (const { object, key } of subscripts) noteKey(key, { ...key, start: object.start });
    for (const one of assignments)
      this.#flow(one.value, { by: "assignment", to: program.variables.assigned(one) });
    for (const call of calls) {
      const pass = (arg: SourceRange, param: SourceRange) =>
        this.#flow(arg, { by: "argument", to: program.variablesIn(param), result: this.#results.get(call) });
      for (const [arg, param] of program.bindings(call)) pass(arg, param);
      if (LOOKS_UP.test(call.method) && call.args[0] && !this.#results.has(call)) noteKey(call.args[0], call);
      const item = this.#callbacks(call)[0]?.params[0];
      if (item) pass(call.callee, item);
    }
  }
}

const functionAt = (span: SourceRange) =>
  /function|lambda/.test(span.kind) ? within(span.scope.children, span).slice(0, 1) : [];

const isInside = (part: Extent | undefined, span: Extent) =>
  !!part && part.start >= span.start && part.end <= span.end;

/** Whether the value cannot have come from one of several callers. */
const returnsToAll = ({ from, results }: Flow & { by: "return" }) =>
  results.length === 1 || from.params.every(({ type }) => type === "context.Context");

/** Whether a step is among a function's own variables, or out of a function written inside it. */
function staysIn(flow: Flow, scope: Scope): boolean {
  if (flow.by === "return") return flow.from !== scope && encloses(scope, flow.from);
  return flow.by === "assignment" && flow.to.every((variable) => encloses(scope, variable.scope));
}
