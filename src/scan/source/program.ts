import { Classes } from "./classes.js";
import { Members } from "./members.js";
import {
  accessPathOf,
  addTo,
  type CallSite,
  type Extent,
  lastName,
  methodAround,
  type Reference,
  type Scope,
  type SourceFile,
  type SourceRange,
} from "./syntax.js";
import { isClass, isFunction, MAX_NAMESAKES, Values } from "./values.js";
import { type Variable, Variables } from "./variables.js";

/** Through how many calls in a row a function or an object is followed as an argument. */
const MAX_ROUNDS = 4;
/** Of the calls that may reach many functions, how many are followed to any one. This keeps the time linear. */
const MAX_DISPATCHES = 8;

/** Files taken together: which variable a name means, and which functions a call reaches. */
export class Program {
  readonly scopes: Scope[];
  readonly variables: Variables;
  readonly classes: Classes;
  readonly members: Members;
  readonly #values: Values;
  readonly #callees = new Map<CallSite, Scope[]>();
  readonly #callers = new Map<Scope, CallSite[]>();
  readonly #arguments = new Map<Variable, SourceRange[]>();

  constructor(readonly files: readonly SourceFile[]) {
    this.scopes = files.flatMap((file) => file.scopes);
    this.variables = new Variables(files);
    this.classes = new Classes(files);
    this.members = new Members(this.scopes, this.variables);
    this.#values = new Values(this.scopes, this.variables, this.classes, this.members);
    this.#resolveCalls();
  }

  variable(mention: Pick<Reference, "name" | "scope">): Variable | undefined {
    return this.variables.at(mention);
  }

  variablesIn(span: SourceRange): Variable[] {
    return this.variables.in(span);
  }

  /** The mentions whose path, such as `ctx.session`, matches. */
  mentionsLike(pattern: RegExp): Reference[] {
    return this.scopes.flatMap(({ mentions }) => mentions.filter((one) => pattern.test(accessPathOf(one))));
  }

  /** The text of a string, written in place or as a constant. */
  stringAt({ kind, text, scope }: SourceRange): string | undefined {
    const name = lastName(text.replace(/^string\((.*)\)$/, "$1"));
    const constant =
      kind === "string" ? undefined : (this.variable({ name, scope }) ?? this.variables.named(name)[0]);
    const written = constant?.values.length === 1 ? constant.values[0]?.text : text;
    return /^(?:b|\w+\()?["'`]([\w-]+)["'`]\)?$/.exec(written?.slice(0, 100) ?? "")?.[1];
  }

  functionsAt(span: Extent): Scope[] {
    return this.#values.of(span).filter(isFunction);
  }

  classesAt(span: Extent): string[] {
    return this.#values.of(span).filter(isClass);
  }

  functionsReturnedBy(scope: Scope): Scope[] {
    return this.#values.returnedBy(scope).filter(isFunction);
  }

  callees(call: CallSite): Scope[] {
    return this.#callees.get(call) ?? [];
  }

  callers(scope: Scope): CallSite[] {
    return this.#callers.get(scope) ?? [];
  }

  /** What the program's calls give to a parameter. */
  argumentsFor(param: Variable): SourceRange[] {
    return this.#arguments.get(param) ?? [];
  }

  /** The program's class that a call makes an instance of. */
  classMadeBy(call: CallSite): string | undefined {
    const called = call.scope.file.language === "go" ? [] : this.#values.calledBy(call);
    return called.some(isFunction) ? undefined : called.find(isClass);
  }

  /** Each argument of a call, with the parameters that it may become. */
  *bindings(call: CallSite, callees = this.callees(call)): Generator<[arg: SourceRange, param: SourceRange]> {
    for (const { params } of callees) {
      for (const [index, arg] of call.args.entries()) {
        for (const param of parametersFor(arg, index, params, call)) yield [arg, param];
      }
    }
  }

  /** What a call reaches depends on what other calls pass, so each round builds on the one before. */
  #resolveCalls(): void {
    const calls = this.scopes.flatMap((scope) => scope.calls.filter((call) => this.#values.mayKnow(call)));
    const decorated = this.scopes.filter(({ decorators }) => decorators.length > 0);
    const dispatches = new Map<Scope, number>();
    const admits = (callee: Scope) => {
      dispatches.set(callee, (dispatches.get(callee) ?? 0) + 1);
      return (dispatches.get(callee) ?? 0) <= MAX_DISPATCHES;
    };
    const applied = new Map<Scope, Scope[]>();
    for (let round = 0, grew = true; grew && round < MAX_ROUNDS; round++) {
      grew = false;
      this.#values.forget();
      dispatches.clear();
      for (const call of calls) {
        const [known, found] = [this.callees(call), this.#resolve(call)];
        if (known.length + found.length === 0) continue;
        const callees = found.length > MAX_NAMESAKES ? found.filter(admits) : found;
        this.#callees.set(call, callees);
        const added = callees.filter((callee) => !known.includes(callee));
        for (const [arg, param] of this.bindings(call, added)) this.#pass(arg, param);
        grew ||= added.length > 0;
      }
      // A decorator is called with the function below it.
      for (const body of decorated) {
        const { decorators, start, end, parent = body } = body;
        const found = decorators.flatMap((decorator) => this.functionsAt(decorator));
        for (const { params } of found.filter((one) => !applied.get(body)?.includes(one))) {
          if (params[0]) this.#pass({ start, end, scope: parent }, params[0]);
          grew = true;
        }
        applied.set(body, found);
      }
    }
    for (const call of calls) {
      for (const callee of this.callees(call)) addTo(this.#callers, callee, call);
      for (const [arg, param] of this.bindings(call))
        for (const variable of this.variablesIn(param)) addTo(this.#arguments, variable, arg);
    }
  }

  #pass(arg: Extent, param: SourceRange): void {
    for (const variable of this.variablesIn(param)) addTo(this.#values.arguments, variable, arg);
  }

  #resolve(call: CallSite): Scope[] {
    if (call.callee.text === "super") {
      const [, base] = this.classes.ancestry(methodAround(call.scope)?.owner ?? "");
      return base && call.args.length > 0 ? this.classes.constructors(base) : [];
    }
    const made = this.classMadeBy(call);
    return made ? this.classes.constructors(made) : this.#values.calledBy(call).filter(isFunction);
  }
}

/** Whether a parameter takes all that is left, as `...rest`, `*args` and `**kwargs` do. */
const marksOf = ({ scope, start }: SourceRange) =>
  /(\.\.\.|\*{1,2})?$/.exec(scope.file.text.slice(start - 3, start))?.[0];

function parametersFor(
  arg: SourceRange,
  index: number,
  params: SourceRange[],
  call: CallSite,
): SourceRange[] {
  if (arg.kind === "keyword_argument") {
    const keyword = /^\w+/.exec(arg.text)?.[0];
    const param = params.find(({ text }) => text === keyword) ?? params.find((one) => marksOf(one) === "**");
    return param ? [param] : [];
  }
  if (/splat/.test(arg.kind)) {
    // The SDK fills in the context, and no argument does.
    const first = call.args.findIndex(({ kind }) => /splat|keyword/.test(kind));
    return params.slice(first).filter(({ text }) => !/^(ctx|context)$/.test(text));
  }
  const param = params[index] ?? params.find((one) => one.text.startsWith("...") || marksOf(one) === "*");
  return param ? [param] : [];
}
