import { typeName } from "./go.js";
import type { Program } from "./program.js";
import {
  type Assignment,
  accessPathOf,
  type CallSite,
  lastName,
  mentionsIn,
  methodAround,
  objectOfCall,
  ownFieldIn,
  type Reference,
  type Scope,
  type SourceRange,
} from "./syntax.js";
import { MAX_NAMESAKES } from "./values.js";
import type { Variable } from "./variables.js";

const MAKES_CONTEXT = /^(new )?(\w+\.)?(AsyncLocalStorage|ContextVar)\b/;
const AUTH_INFO = /\b(auth_?info[?!]?\.extra|TokenInfo(FromContext)?|claims)\b/i;
/** What middleware hangs on a request: `req.token`, `request.state.token`, `scope["state"]["token"]`. */
const ON_REQUEST =
  /^(?:\(?(?:req|request|scope)\b(?: as [^)]+\))?(?:\W+state\b["'\]]*)?|res\.locals|\w+\.state|g)(?:\??\.|\[["']|\.get\(["'])(\w+)/;

/**
 * Each value that is put somewhere for other code to read, with a variable that stands for that place: an
 * AsyncLocalStorage, a context variable, a key of a Go context, the request, a field, or a member of a variable.
 */
export function heldValues(program: Program): [value: SourceRange, holder: Variable][] {
  const contexts = new Set(
    program.scopes.flatMap(({ assignments, calls }) => [
      ...assignments.flatMap(({ target, value }) =>
        MAKES_CONTEXT.test(value.text.slice(0, 60)) ? lastName(target.text) : [],
      ),
      ...calls.flatMap((call) =>
        call.method === "getStore" && program.callees(call).length === 0 ? lastName(objectOfCall(call)) : [],
      ),
    ]),
  );
  const holders = new Map<string, Variable>();
  const held: [SourceRange, Variable][] = [];
  const hold = (value: SourceRange | undefined, place: string | Variable | undefined) => {
    if (!value || !place) return;
    if (typeof place === "string" && !holders.has(place))
      holders.set(place, { name: place, scope: value.scope, values: [], mentions: [] });
    held.push([value, typeof place === "string" ? (holders.get(place) as Variable) : place]);
  };
  const reads: [place: string, mention: Reference | undefined][] = [];
  for (const [name, mention] of dependencies(program)) reads.push([`dependency ${name}`, mention]);
  const provided = new Set(reads.map(([place]) => place));

  for (const scope of program.scopes) {
    if (provided.has(`dependency ${scope.name}`))
      for (const value of scope.returns) hold(value, `dependency ${scope.name}`);
    for (const assignment of scope.assignments) {
      const { target, value, form } = assignment;
      hold(value, placeSetBy(assignment, program));
      const [, object = "", field] = (form === "plain" && /^(\w+)\.(\w+)$/.exec(target.text)) || [];
      const [type, other] = field ? program.classesAt({ ...target, end: target.start + object.length }) : [];
      if (type && !other) hold(value, `field ${type}.${field}`);
    }
    if (isGetter(scope)) for (const value of scope.returns) hold(value, `field ${scope.owner}.${scope.name}`);
    // FastMCP for TypeScript hands each tool what `authenticate` returned, as `session`.
    if (scope.name?.startsWith("authenticate")) for (const value of scope.returns) hold(value, "session");
    if (isVerifier(scope)) for (const value of scope.returns) hold(value, "auth info");
    for (const call of scope.calls) {
      const { method, args } = call;
      const read = (place: string) => reads.push([place, mentionsIn(call)[0]]);
      const object = objectOfCall(call);
      if (contexts.has(lastName(object))) {
        if (/^(run|enterWith|set)$/.test(method)) hold(args[0], `context ${lastName(object)}`);
        else read(`context ${lastName(object)}`);
      } else if (method === "WithValue" && args[1]) {
        hold(args[2], goKeys(args[1], program)[0]);
      } else if (method === "Value" && args[0]) {
        for (const key of goKeys(args[0], program)) read(key);
      } else if (usesRequestState(call, object) && args[0]) {
        const place = `request ${program.stringAt(args[0])}`;
        if (method.startsWith("set")) hold(args[1], place);
        else read(place);
      } else if (/^(set|Store)$/.test(method)) {
        hold(args[1], placeAt(object, scope, program));
      } else if (/^(update|push|append)$/.test(method)) {
        hold(args[0], placeAt(object, scope, program));
      }
    }
  }
  const fields = new Set([...holders.keys()].map(lastName));
  for (const mention of program.scopes.flatMap(({ mentions }) => mentions)) {
    const path = accessPathOf(mention);
    const member = ON_REQUEST.exec(path)?.[1];
    if (member) reads.push([`request ${member}`, mention]);
    if (AUTH_INFO.test(path)) reads.push(["auth info", mention]);
    const field = /^[\w$]+[?!]?\.#?([\w$]+)/.exec(path)?.[1];
    if (field && fields.has(field)) {
      const types = program.classesAt({ ...mention, end: mention.start + mention.name.length });
      for (const owner of new Set(
        types.slice(0, MAX_NAMESAKES).flatMap((type) => program.classes.lineage(type)),
      ))
        reads.push([`field ${owner}.${field}`, mention]);
    }
    const isSession = /^(context\.|ctx\.)?session\b/.test(path) && mention.scope.file.language === "script";
    if (isSession && program.variable(mention)?.values.length === 0) reads.push(["session", mention]);
  }
  for (const [place, mention] of reads) if (mention) holders.get(place)?.mentions.push(mention);
  return held;
}

/** The mentions of each parameter that FastAPI or FastMCP fills with a function's result, and that function's name. */
function* dependencies(program: Program): Generator<[name: string, mention: Reference]> {
  for (const { params, file } of program.scopes.filter(({ file }) => file.language === "python")) {
    for (const [index, param] of params.entries()) {
      const declared = file.text.slice(param.end, params[index + 1]?.start ?? param.end + 200);
      const name = /^.*?\b(?:Depends|Security)\((?:\w+\.)*(\w+)/.exec(declared)?.[1];
      if (!name) continue;
      for (const mention of program.variablesIn(param).flatMap(({ mentions }) => mentions))
        yield [name, mention];
    }
  }
}

/** Whether a holder belongs to one request. */
export const isContext = ({ name }: Variable) => /^(context|key|request) /.test(name);

/** The function that each SDK gives a bearer token to, and whose result it hands to tools. */
export const isVerifier = ({ name = "", params }: Scope) =>
  /^(verify_token|load_access_token|verifyAccessToken)$/.test(name) ||
  params.map(({ type }) => type).join() === "context.Context,string,*http.Request";

const isGetter = ({ decorators, file, start }: Scope) =>
  decorators.some(({ text }) => text.endsWith("property")) ||
  /^(\w+ )?get /.test(file.text.slice(start, start + 14));

/** FastMCP's `ctx.set_state("k", v)` and Hono's `c.set("k", v)`, and their getters. */
const usesRequestState = ({ method }: CallSite, object: string) =>
  /^[gs]et_state$/.test(method) || (object === "c" && /^[gs]et$/.test(method));

/** The key itself, then any key of its type. A key that is made from a local variable may be any. */
function goKeys({ text, scope }: SourceRange, program: Program): string[] {
  const [, type, name = ""] = /(\w+)\((.*)\)$/.exec(text.slice(-100)) ?? [];
  if (!type) return [`key ${lastName(text.replace(/\{\}$/, ""))}`];
  const isLocal = program.variable({ name, scope })?.scope.parent;
  return isLocal ? [`key ${type}()`] : [`key ${type}(${lastName(name)})`, `key ${type}()`];
}

function placeSetBy({ target, form, owner }: Assignment, program: Program): string | Variable | undefined {
  const { text, scope, kind } = target;
  if (form === "field") return `field ${owner}.${lastName(text)}`;
  if (form === "entry")
    return scope.file.language === "go" && owner ? `field ${typeName(owner)}.${text}` : undefined;
  const place = placeAt(text, scope, program);
  // A function's own variable needs no holder, unless it is a member that is set.
  const isOwn = kind === "identifier" && typeof place === "object" && place.scope === scope;
  return isOwn || (form === "variable" && kind !== "identifier") ? undefined : place;
}

function placeAt(path: string, scope: Scope, program: Program): string | Variable | undefined {
  return namedPlaceAt(path, scope) ?? program.variable({ name: /^[\w$]*/.exec(path)?.[0] ?? "", scope });
}

function namedPlaceAt(path: string, scope: Scope): string | undefined {
  const field = ownFieldIn(path, scope);
  if (field) return `field ${methodAround(scope)?.owner}.${lastName(field)}`;
  const member = ON_REQUEST.exec(path)?.[1];
  return member && `request ${member}`;
}
