import { typeName } from "./go.js";
import { membersOf, namesState } from "./ids.js";
import type { Program } from "./program.js";
import { reachable, startup } from "./reachable.js";
import {
  addTo,
  type CallSite,
  lastName,
  methodAround,
  objectOfCall,
  ownFieldIn,
  type Scope,
  type SourceRange,
  within,
} from "./syntax.js";
import type { Variable } from "./variables.js";

export interface Access {
  use: "read" | "write" | "delete";
  key: SourceRange;
}

/** A map or a list in the server's memory. */
export interface MemoryStore {
  name: string;
  declaration: SourceRange;
  /** One for the whole process: at module level, or in an object that is. */
  global: boolean;
  /** Of a type that drops old entries by itself. */
  evicts: boolean;
  accesses: Access[];
}

const EMPTY =
  /^(?:\/\*.*?\*\/\s*)?(?:new (?:Map|\w*(?:LRU|TTL|Cache)\w*)\b(?!\(\[)|\{\s*\}|\[\s*\]$|Object\.create\(null\)|(?:\w+\.)?(?:dict\(\)|[fF]ield\(default_factory=dict|defaultdict\(|OrderedDict\(|WeakValueDictionary\(|(?:TTL|LRU)Cache\())/;
const EMPTY_IN_GO = /^(make\(map\[|[&*]?sync\.Map\b|map\[[^{]*(\{\})*$)/;
/** Maps of what the server is made of, of its accounts, or of answers that are the same for everyone. */
const NOT_STATE =
  /tool|handler|listener|callback|route|schema|prompt|memo(?!r)|loader|plugin|limit|metric|count|header|pagina|stats|timer|timeout|interval|timestamp|config|factor|locks?$|inflight/i;

const PATH = /^(\w+=)?[\w$#.]{1,120}(\(\w*\))?$/;
const MAX_ALIASES = 4;
const OWN_FIELD = /^(this|self)\.#?\w+$/;

const USES = new Map<string, Access["use"]>([
  ["get", "read"],
  ["set", "write"],
  ["setdefault", "write"],
  ["delete", "delete"],
  ["pop", "delete"],
  ["push", "write"],
  ["find", "read"],
  ["findIndex", "read"],
  ["Load", "read"],
  ["Store", "write"],
  ["LoadOrStore", "write"],
  ["Delete", "delete"],
  ["LoadAndDelete", "delete"],
]);

export function findStores(program: Program, entries: Set<Scope>): MemoryStore[] {
  const once = startup(program);
  const singletons = new Set([...classesMadeOnce(program, once), ...structsMadeOnce(program, entries)]);
  const stores: MemoryStore[] = [];
  const fields = new Map<string, MemoryStore>();
  const variables = new Map<Variable, MemoryStore>();
  const exported = new Map<string, MemoryStore[]>();

  for (const scope of program.scopes) {
    for (const { target, value, form, owner } of scope.assignments) {
      const isField = form === "field" || form === "entry" || OWN_FIELD.test(target.text);
      const name = lastName(target.text);
      if (!isField && form !== "variable") continue;
      const empty = scope.file.language === "go" ? EMPTY_IN_GO : EMPTY;
      // A data class's field is filled by whoever makes the object, as a server's lifespan does.
      const isDeclared =
        form === "field" &&
        !value.text &&
        namesState(`${name}Id`) &&
        /^: *[dD]ict\[/.test(scope.file.text.slice(target.end, target.end + 12));
      if (
        !(isDeclared || empty.test(value.text.slice(0, 200))) ||
        (NOT_STATE.test(name) && !namesState(`${name}Id`))
      )
        continue;

      // A Go field with a tag is part of a message.
      if (/^[ \t]+`/.test(scope.file.text.slice(value.end, value.end + 80))) continue;
      if (form === "entry" && (!once.has(scope) || scope.file.language === "go")) continue;

      const global = owner !== undefined && isField ? singletons.has(owner) : once.has(scope);
      const store = {
        name,
        declaration: target,
        global,
        evicts: /ttl|maxAge/i.test(value.text),
        accesses: [],
      };
      stores.push(store);
      const { unit } = scope.file;
      if (isField)
        for (const key of [`${name} ${unit}`, `${name} ${unit} ${owner}`, `${owner}.${name}`])
          fields.set(key, store);
      else for (const variable of program.variablesIn(target)) variables.set(variable, store);
      if (isField || !scope.parent) addTo(exported, name, store);
    }
  }

  /** A map goes by other names where it is assigned, returned, or given to a function or a constructor. */
  const storeAmong = (values: SourceRange[], depth: number) => {
    const paths = depth < MAX_ALIASES ? values.slice(0, 2).filter(({ text }) => PATH.test(text)) : [];
    return paths.map((path) => storeAt(path.text.replace(/^\w+=/, ""), path, depth + 1)).find(Boolean);
  };
  const storeAt = (object: string, span: SourceRange, depth = 0): MemoryStore | undefined => {
    const { scope } = span;
    if (object.endsWith(")")) {
      const call = within(scope.calls, span).find(({ text }) => text === object);
      return call && storeAmong(program.callees(call)[0]?.returns ?? [], depth);
    }
    const name = lastName(object);
    const isField = name !== object;
    const local = isField ? undefined : program.variable({ name, scope });
    if (local && !local.member) {
      return (
        variables.get(local) ??
        storeAmong(local.values, depth) ??
        storeAmong(program.argumentsFor(local), depth)
      );
    }
    const owner =
      ownFieldIn(object, scope)?.replace("#", "") === name ? methodAround(scope)?.owner : undefined;
    const lineage = owner ? program.classes.lineage(owner) : [];
    const own = lineage
      .map((type) => fields.get(`${name} ${scope.file.unit} ${type}`) ?? fields.get(`${type}.${name}`))
      .find(Boolean);
    if (owner)
      return (
        own ??
        storeAmong(
          lineage.flatMap((type) => program.members.named(name, type)).map(({ value }) => value),
          depth,
        )
      );
    if (!isField && scope.file.language === "go") return undefined;
    const [only, other] = exported.get(name) ?? [];
    return (isField ? fields.get(`${name} ${scope.file.unit}`) : undefined) ?? (other ? undefined : only);
  };
  for (const scope of program.scopes) {
    for (const { object, key, use } of scope.subscripts)
      storeAt(object.text, object)?.accesses.push({ use, key });
    for (const call of scope.calls) {
      const [use, key] = [USES.get(call.method), keyOf(call)];
      if (!use || !key) continue;
      storeAt(objectOfCall(call), call.callee)?.accesses.push({
        use,
        key,
      });
    }
  }
  return stores;
}

/** In a list, an item's key is its `id`, and a lookup's key is the test that it passes. */
function keyOf({ method, args: [first], scope }: CallSite): SourceRange | undefined {
  if (method === "push") return membersOf(scope).get("id")?.[0] ?? first;
  if (!first || !method.startsWith("find")) return first;
  return within(scope.children, first)[0]?.returns.find(({ text }) =>
    /id ===?|==.*id$/i.test(text.slice(0, 200)),
  );
}

/** Classes that are made as the program starts, kept in a module's variable, or as a member of one that is. */
function classesMadeOnce(program: Program, once: Set<Scope>): Set<string> {
  const made = new Set<string>();
  const members = new Map<string, string[]>();
  for (const scope of program.scopes) {
    const { calls, name = "", assignments, file } = scope;
    const classesIn = (some: CallSite[]) => some.flatMap((call) => program.classMadeBy(call) ?? []);
    // What a constructor makes is a member, and is as shared as its object.
    if ((once.has(scope) && !/^(constructor|__init__)$/.test(name)) || /^get_?instance$/i.test(name))
      for (const type of classesIn(calls)) made.add(type);
    for (const { target, value, form, owner } of assignments) {
      // Python's `global` is not read, so there a module's name is enough.
      const from = file.language === "python" ? (file.scopes[0] ?? scope) : scope;
      const variable = form === "entry" ? undefined : program.variable({ name: target.text, scope: from });
      const isMember = owner && (form === "field" || OWN_FIELD.test(target.text));
      if (!isMember && (!variable || variable.scope.parent)) continue;
      for (const type of classesIn(within(calls, value))) {
        if (isMember) addTo(members, owner, type);
        else made.add(type);
      }
    }
  }
  for (const owner of made)
    for (const type of [...program.classes.ancestry(owner), ...(members.get(owner) ?? [])]) made.add(type);
  return made;
}

/** Go's structs that are made by code that does not run for one call, request or connection. */
function structsMadeOnce(program: Program, entries: Set<Scope>): string[] {
  const makers = program.scopes.filter(({ literals }) => literals.length > 0);
  if (makers.length === 0) return [];
  const servesOne = ({ params }: Scope) =>
    params.some(({ type = "" }) => /^\*http\.Request$|(Client|Server)Session$/.test(type));
  const forOne = reachable([...entries, ...program.scopes.filter(servesOne)], program);
  return makers
    .filter((scope) => !forOne.has(scope))
    .flatMap(({ literals }) => literals.map(({ type }) => typeName(type)));
}
