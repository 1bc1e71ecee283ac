import {
  type Call,
  type Extent,
  type Mention,
  mentionsIn,
  type Scope,
  type SourceFile,
  type Span,
  within,
} from "./syntax.js";

export interface Variable {
  name: string;
  scope: Scope;
  /** What is assigned to it. */
  values: Span[];
  /** The function that it names, if it names one. */
  body?: Scope;
  mentions: Mention[];
}

export interface Trace {
  sources?: Iterable<Variable>;
  isSource?(mention: Mention): boolean;
  /** A call whose result no longer holds what went in. */
  cleans?(call: Call): boolean;
  /** A call that takes the value in, and returns something else. */
  consumes?(call: Call): boolean;
}

/** Methods of built-in types. A function of the program with such a name is rarely the one meant. */
const BUILT_IN =
  /^(get|set|has|add|delete|push|pop|map|find|filter|then|parse|test|join|split|write|on|emit|send|log|error|append|update|call|apply)$/;
const CALLS_BACK = /^(map|flatMap|forEach|filter|find|some|every|then)$/;
/** A name that more functions than this have says too little about which is called. */
const MAX_NAMESAKES = 3;

function mapperOf({ method, args: [callback], scope }: Call): Scope | undefined {
  return method === "map" && callback?.kind.includes("function")
    ? within(scope.children, callback)[0]
    : undefined;
}

export function addTo<K, V>(map: Map<K, V[]>, key: K, value: V): void {
  const list = map.get(key);
  if (list) list.push(value);
  else map.set(key, [value]);
}

/**
 * Files taken together: which variable a name means, which function a call reaches, where values flow.
 * Calls across files are matched by name, without types or imports.
 */
export class Program {
  readonly scopes: Scope[];
  readonly #variables = new Map<Scope, Map<string, Variable>>();
  readonly #functions = new Map<string, Scope[]>();
  readonly #functionsByFile = new Map<string, Scope[]>();
  /** For each mention, the variables that its value goes into. */
  readonly #flows = new Map<Mention, { to: Variable[]; assigned: boolean }[]>();

  /** The mentions of a list that `map` replaces by what its callback returns. */
  readonly #mapped = new Set<Mention>();

  constructor(readonly files: readonly SourceFile[]) {
    this.scopes = files.flatMap((file) => file.scopes);
    for (const scope of this.scopes) this.#declare(scope);
    for (const call of this.scopes.flatMap(({ calls }) => calls.filter(mapperOf))) {
      for (const mention of mentionsIn(call.callee)) this.#mapped.add(mention);
    }
    for (const scope of this.scopes) this.#connect(scope);
  }

  variable({ name, scope }: Pick<Mention, "name" | "scope">): Variable | undefined {
    for (let at: Scope | undefined = scope; at; at = at.parent) {
      const found = this.#variables.get(at)?.get(name);
      if (found) return found;
    }
    return undefined;
  }

  variablesIn(span: Span): Variable[] {
    return mentionsIn(span).flatMap((mention) => this.variable(mention) ?? []);
  }

  /** The functions that a span may be: one written in place, or one that it names. */
  functionsAt(span: Span, name: string): Scope[] {
    if (/function|lambda/.test(span.kind)) return within(span.scope.children, span).slice(0, 1);
    if (span.kind === "identifier") {
      const variable = this.variable({ name, scope: span.scope });
      if (variable) return variable.body ? [variable.body] : [];
    } else if (
      BUILT_IN.test(name) &&
      !/^(this|self)\.\w+$|(manager|service|store)\.\w+$/i.test(span.text.slice(-80))
    ) {
      return [];
    }
    const namesakes =
      this.#functionsByFile.get(`${name} ${span.scope.file.path}`) ?? this.#functions.get(name) ?? [];
    return namesakes.length <= MAX_NAMESAKES ? namesakes : [];
  }

  callees(call: Call): Scope[] {
    return this.functionsAt(call.callee, call.method);
  }

  /** Follows values from their sources through assignments and calls. Gives the mentions of them in a span. */
  trace({ sources = [], isSource, cleans, consumes }: Trace): (span: Extent) => Mention[] {
    const inside = (test?: (call: Call) => boolean) =>
      new Set(test && this.scopes.flatMap(({ calls }) => calls.filter(test).flatMap(mentionsIn)));
    const [cleaned, consumed] = [inside(cleans), inside(consumes)];
    const reached = new Set(isSource ? this.scopes.flatMap(({ mentions }) => mentions.filter(isSource)) : []);
    const holders = new Set<Variable>();
    const hold = (variable: Variable) => {
      if (holders.has(variable)) return;
      holders.add(variable);
      for (const mention of variable.mentions) reached.add(mention);
    };
    for (const variable of sources) hold(variable);
    for (const mention of reached) {
      if (cleaned.has(mention)) continue;
      for (const { to, assigned } of this.#flows.get(mention) ?? []) {
        if (!assigned || !consumed.has(mention)) to.forEach(hold);
      }
    }
    return (span) => this.#valueOf(span).filter((mention) => reached.has(mention) && !cleaned.has(mention));
  }

  /** The mentions that make up a span's value. */
  #valueOf(span: Extent): Mention[] {
    const inside = within(span.scope.calls, span).filter(({ end }) => end <= span.end);
    const returned = inside.flatMap((call) => mapperOf(call)?.returns ?? []);
    if (returned.length === 0) return mentionsIn(span);
    return [
      ...mentionsIn(span).filter((mention) => !this.#mapped.has(mention)),
      ...returned.flatMap((one) => this.#valueOf(one)),
    ];
  }

  #declare(scope: Scope): void {
    const variables = new Map<string, Variable>();
    this.#variables.set(scope, variables);
    const declared = scope.assignments.filter(({ form }) => form === "variable").map(({ target }) => target);
    for (const { name } of [...scope.params, ...declared].flatMap(mentionsIn)) {
      variables.set(name, { name, scope, values: [], mentions: [] });
    }
    const members = new Set(
      scope.assignments.filter(({ form }) => form !== "variable").map(({ value }) => value.start),
    );
    for (const body of scope.children) {
      const { name } = body;
      if (!name) continue;
      addTo(this.#functions, name, body);
      addTo(this.#functionsByFile, `${name} ${scope.file.path}`, body);
      if (body.owner === undefined && !members.has(body.start)) {
        variables.set(name, { name, scope, values: [], mentions: [], body });
      }
    }
  }

  #connect(scope: Scope): void {
    const flow = (from: Span, to: Variable[], assigned = false) => {
      if (to.length > 0)
        for (const mention of this.#valueOf(from)) addTo(this.#flows, mention, { to, assigned });
    };
    for (const mention of scope.mentions) this.variable(mention)?.mentions.push(mention);
    for (const { target, value, form } of scope.assignments) {
      if (form === "entry" || form === "field") continue;
      const isMember = /member|attribute|subscript/.test(target.kind);
      const variables = isMember ? [] : this.variablesIn(target);
      for (const variable of variables) variable.values.push(value);
      flow(value, variables, true);
    }
    for (const call of scope.calls) {
      const callees = this.callees(call);
      for (const [index, arg] of call.args.entries()) {
        const keyword = arg.kind === "keyword_argument" ? /^\w+/.exec(arg.text)?.[0] : undefined;
        for (const { params } of callees) {
          const param = keyword ? params.find(({ text }) => text === keyword) : params[index];
          if (param) flow(arg, this.variablesIn(param));
        }
      }
      const [callback] = CALLS_BACK.test(call.method) ? call.args : [];
      const item = callback && this.functionsAt(callback, callback.text)[0]?.params[0];
      if (item) flow(call.callee, this.variablesIn(item));
    }
  }
}
