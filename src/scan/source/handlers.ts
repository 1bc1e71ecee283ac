import type { Program } from "./program.js";
import { reachable } from "./reachable.js";
import {
  accessPathOf,
  type CallSite,
  encloses,
  type Reference,
  type Scope,
  type SourceRange,
  within,
} from "./syntax.js";

const REGISTERS = /^(tool|register\w*Tool\w*|[aA]dd_?[tT]ools?|MustTool|define\w*Tool|from_function)$/;
const REGISTERS_MIDDLEWARE = /^(WithToolHandlerMiddleware|AddReceivingMiddleware)$/;
const HANDLER_KEY = /^(handler|handle|execute|run|callback|invoke)$/i;
/** What both Go SDKs hand to a tool, and what servers that wrap them call it. */
const GO_REQUEST = /CallTool(Request|Params)|Tool(Handler|Call)(Params|Request)/;
const GO_JSON = /^(json\.RawMessage|map\[string\](any|interface\{\}))$/;
const ARGUMENTS = /^_?(args|arguments|params|input|toolArgs|rawArgs)$/;
const READS_ARGUMENTS = /\b(params|message)\W{1,3}(get\W\W)?arguments\b/i;
/** FastMCP fills in a parameter with such a default, and leaves it out of the schema. */
const INJECTED = /^(Depends|TokenClaim|Current\w+)\(/;

/** A function that a tool call enters. */
export interface Handler {
  /** Whether the SDK is seen to be given it. Otherwise it is known by its name or its signature. */
  registered: boolean;
  /** What runs before it: the functions that decorators and other helpers put around it. */
  wrappers: Scope[];
}

export interface Entries {
  handlers: Map<Scope, Handler>;
  /** What runs before every handler. */
  middleware: Scope[];
  /** Functions that take a `tools/call` message apart, in a server without an SDK. */
  dispatchers: Scope[];
  /** All of these, and the wrappers. */
  all: Set<Scope>;
}

export function findEntries(program: Program): Entries {
  const handlers = new Map<Scope, Handler>();
  const middleware = program.scopes.filter((scope) => isMiddleware(scope, program));
  const add = (scope: Scope, registered: boolean, around: Scope[] = []) => {
    const decorators = scope.decorators.flatMap((decorator) => program.functionsAt(decorator));
    handlers.set(scope, { registered, wrappers: [...around, ...wrappersMadeBy(decorators, program)] });
  };
  for (const scope of program.scopes) {
    if (scope.decorators.some(({ text }) => /^@[\w.]*\b(tool|call_tool)\b/i.test(text))) add(scope, true);
    else if (isHandlerByShape(scope)) add(scope, false);
  }
  for (const call of program.scopes.flatMap(({ calls }) => calls)) {
    if (REGISTERS_MIDDLEWARE.test(call.method)) {
      const given = call.args.flatMap((arg) => program.functionsAt(arg));
      middleware.push(...wrappersMadeBy(given, program));
    } else if (registersTool(call)) {
      for (const { scope, wrappers } of call.args.flatMap((arg) => unwrap(arg, program)))
        add(scope, true, wrappers);
    }
  }
  const wrappers = [...handlers.values()].flatMap((handler) => handler.wrappers);
  for (const scope of [...wrappers, ...middleware]) handlers.delete(scope);
  const known = [...handlers.keys(), ...wrappers, ...middleware];
  const running = reachable(known, program);
  const dispatchers = program.files
    .flatMap(({ text, scopes }) => (text.includes("tools/call") ? scopes : []))
    .filter((scope) => !running.has(scope) && argumentsRead(scope, program).length > 0);
  return { handlers, middleware, dispatchers, all: new Set([...known, ...dispatchers]) };
}

function registersTool({ method, args, callee }: CallSite): boolean {
  // A decorator applied by hand: `mcp.tool(name="x")(function)`.
  if (callee.kind === "call") return /^[\w.]*\b(call_)?tool\(/.test(callee.text);
  if (method === "setRequestHandler") return /CallTool|tools\/call/.test(args[0]?.text ?? "");
  return REGISTERS.test(method);
}

const wrappersMadeBy = (makers: Scope[], program: Program) =>
  makers.flatMap((maker) => program.functionsReturnedBy(maker).filter((made) => encloses(maker, made)));

/** The functions that an argument registers. In `logged(checked(search))` that is `search`, with two wrappers. */
function unwrap(arg: SourceRange, program: Program): { scope: Scope; wrappers: Scope[] }[] {
  if (/string/.test(arg.kind)) return [];
  const call = /^call/.test(arg.kind) && within(arg.scope.calls, arg).find(({ end }) => end === arg.end);
  const wrapped = call ? call.args.flatMap((one) => (one.kind === "object" ? [] : unwrap(one, program))) : [];
  if (call && wrapped.length > 0) {
    const outer = wrappersMadeBy(program.callees(call), program);
    return wrapped.map(({ scope, wrappers }) => ({ scope, wrappers: [...outer, ...wrappers] }));
  }
  // Of a definition's functions, one is the handler.
  const functions = program.functionsAt(arg);
  const named = functions.filter(({ name = "" }) => HANDLER_KEY.test(name));
  const chosen = arg.kind === "object" && named.length > 0 ? named : functions;
  return chosen.map((scope) => ({ scope, wrappers: [] }));
}

/** FastMCP's hook, or an HTTP framework's middleware that looks into the call. */
function isMiddleware(scope: Scope, program: Program): boolean {
  const takesNext = scope.params.some(({ text }) => /^(call_)?next$/.test(text));
  return scope.name === "on_call_tool" || (takesNext && argumentsRead(scope, program).length > 0);
}

const argumentsRead = ({ mentions }: Scope, program: Program) =>
  mentions.filter(
    (one) => READS_ARGUMENTS.test(accessPathOf(one)) || program.variable(one)?.member === "arguments",
  );

/** Servers that dispatch through a table of their own still name their handlers alike. */
function isHandlerByShape({ name = "", params, file }: Scope): boolean {
  const [first] = params;
  if (!first) return false;
  if (file.language === "go") {
    const types = params.map(({ type = "" }) => type).filter((type) => !type.startsWith("func"));
    const isEntry = first.type === "context.Context" || params.length === 1;
    const takesJson =
      /^[hH]andle|Handler$|^(Execute|Call)$/.test(name) && types.some((type) => GO_JSON.test(type));
    return (
      (isEntry && types.some((type) => GO_REQUEST.test(type))) ||
      (takesJson && params.some(({ text }) => ARGUMENTS.test(text)))
    );
  }
  if (/^(run|call|execute)_?[tT]ool$/.test(name) && ARGUMENTS.test(first.text)) return true;
  if (HANDLER_KEY.test(name)) {
    return (ARGUMENTS.test(first.text) || first.kind === "object_pattern") && describesTools(file);
  }
  return /^handle[A-Z_]|Tool$|Handler$/.test(name) && /^(args|arguments)$/.test(first.text);
}

const toolFiles = new WeakMap<Scope["file"], boolean>();

function describesTools(file: Scope["file"]): boolean {
  const known = toolFiles.get(file) ?? /input_?Schema|argsShape|\b(schema|parameters):/i.test(file.text);
  toolFiles.set(file, known);
  return known;
}

/** Where the entries mention what the model wrote. */
export function argumentsOf(
  { handlers, middleware, dispatchers, all }: Entries,
  program: Program,
): Reference[] {
  const getMessage = new Set([...middleware, ...dispatchers]);
  return [...all].flatMap((entry) => {
    const isTyped = entry.params.some(({ type = "" }) => GO_REQUEST.test(type));
    if (getMessage.has(entry) && !isTyped) return argumentsRead(entry, program);
    // What a wrapper passes by itself, such as the user, is the model's only if the wrapper got it from there.
    const wrappers = handlers.get(entry)?.wrappers ?? [];
    const calls = program.callers(entry).filter(({ scope }) => wrappers.some((one) => encloses(one, scope)));
    const passed = calls
      .flatMap((call) => [...program.bindings(call, [entry])])
      .flatMap(([arg, param]) => (/splat|spread/.test(arg.kind) || ARGUMENTS.test(param.text) ? [] : param));
    return modelParameters(entry)
      .filter((param) => !passed.includes(param))
      .flatMap((param) => program.variablesIn(param))
      .filter(({ values }) => !values.some(({ text }) => INJECTED.test(text)))
      .flatMap(({ mentions }) => mentions);
  });
}

/** The rest are the context. */
function modelParameters({ params, file }: Scope): SourceRange[] {
  const request = params.findIndex(({ type = "" }) => GO_REQUEST.test(type) || GO_JSON.test(type));
  return (file.language === "script" ? params.slice(0, 1) : params.slice(Math.max(0, request))).filter(
    ({ text, type }) => !/^_?(ctx|context|extra)$/.test(text) && type !== "context.Context",
  );
}
