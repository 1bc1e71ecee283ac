import { membersOf, namesState } from "./ids.js";
import type { Program } from "./program.js";
import { classesMadeOnce, startup, structsMadeOnce } from "./singletons.js";
import {
  type Assignment,
  addTo,
  type CallSite,
  isOwnField,
  lastName,
  methodAround,
  objectOfCall,
  ownFieldIn,
  type Scope,
  type SourceRange,
  typeAfter,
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
  /^(?:\/\*.*?\*\/\s*)?(?:new (?:Map|\w*(?:LRU|TTL|Cache)\w*)\b(?!(?:<.*>)?\(\[)|\{\s*\}|\[\s*\]$|Object\.create\(null\)|(?:\w+\.)?(?:dict\(\)|[fF]ield\(default_factory=dict|defaultdict\(|OrderedDict\(|WeakValueDictionary\(|(?:TTL|LRU)Cache\())/;
const EMPTY_IN_GO = /^(make\(map\[|[&*]?sync\.Map\b|map\[[^{]*(\{\})*$)/;
/** Maps of what the server is made of, of its accounts, or of answers that are the same for everyone. */
const NOT_STATE =
  /tool|handler|listener|callback|route|schema|prompt|memo(?!r)|loader|plugin|limit|metric|count|header|pagina|stats|timer|timeout|interval|timestamp|config|factor|locks?$|inflight/i;

const PATH = /^(\w+=)?[\w$#.]{1,120}(\(\w*\))?$/;
const MAX_ALIASES = 4;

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
  const names = new StoreNames(program);
  for (const assignment of program.scopes.flatMap(({ assignments }) => assignments)) {
    const { target, value, form, owner } = assignment;
    const isField = form === "field" || form === "entry" || isOwnField(target);
    // A member of a literal is state only in an object that is made once.
    const isKept =
      form === "entry"
        ? once.has(target.scope) && target.scope.file.language !== "go"
        : isField || form === "variable";
    if (!isKept || !makesStore(assignment)) continue;
    const store = {
      name: lastName(target.text),
      declaration: target,
      global: owner !== undefined && isField ? singletons.has(owner) : once.has(target.scope),
      evicts: /ttl|maxAge/i.test(value.text),
      accesses: [],
    };
    stores.push(store);
    if (isField) names.addField(store, owner);
    else names.addVariable(store);
  }

  for (const { subscripts, calls } of program.scopes) {
    for (const { object, key, use } of subscripts) names.at(object.text, object)?.accesses.push({ use, key });
    for (const call of calls) {
      const [use, key] = [USES.get(call.method), keyOf(call)];
      if (use && key) names.at(objectOfCall(call), call.callee)?.accesses.push({ use, key });
    }
  }
  return stores;
}

function makesStore({ target, value, form }: Assignment): boolean {
  const { language, text } = target.scope.file;
  // A Go field with a tag is part of a message.
  const isEmpty =
    language === "go"
      ? EMPTY_IN_GO.test(value.text.slice(0, 200)) && !/^[ \t]+`/.test(text.slice(value.end, value.end + 80))
      : EMPTY.test(value.text.slice(0, 200));
  // A data class's field is filled by whoever makes the object, as a server's lifespan does.
  const isDeclared = form === "field" && !value.text && /^[dD]ict\[/.test(typeAfter(target) ?? "");
  if (!isEmpty && !isDeclared) return false;
  const name = lastName(target.text);
  // The last word says what is kept: `toolSessions`. A table of locks holds nothing.
  return (namesState(`${name}Id`) && !/locks?$/i.test(name)) || (isEmpty && !NOT_STATE.test(name));
}

/** Which store an expression means. A map goes by other names where it is assigned, returned or passed. */
class StoreNames {
  readonly #program: Program;
  readonly #variables = new Map<Variable, MemoryStore>();
  /** By `name unit`, by `name unit Class` and by `Class.name`. */
  readonly #fields = new Map<string, MemoryStore>();
  /** Those that other files can get at. */
  readonly #byName = new Map<string, MemoryStore[]>();

  constructor(program: Program) {
    this.#program = program;
  }

  addVariable(store: MemoryStore): void {
    for (const variable of this.#program.variablesIn(store.declaration)) this.#variables.set(variable, store);
    if (!store.declaration.scope.parent) addTo(this.#byName, store.name, store);
  }

  addField(store: MemoryStore, owner?: string): void {
    const { name } = store;
    const { unit } = store.declaration.scope.file;
    for (const key of [`${name} ${unit}`, `${name} ${unit} ${owner}`, `${owner}.${name}`])
      this.#fields.set(key, store);
    addTo(this.#byName, name, store);
  }

  /** `path` is the start of the span. */
  at(path: string, span: SourceRange, depth = 0): MemoryStore | undefined {
    const program = this.#program;
    const { scope } = span;
    const { unit, language } = scope.file;
    const among = (values: SourceRange[]) =>
      (depth < MAX_ALIASES ? values.slice(0, 2) : [])
        .filter(({ text }) => PATH.test(text))
        .map((alias) => this.at(alias.text.replace(/^\w+=/, ""), alias, depth + 1))
        .find(Boolean);
    if (path.endsWith(")")) {
      const call = within(scope.calls, span).find(({ text }) => text === path);
      return call && among(program.callees(call)[0]?.returns ?? []);
    }

    const name = lastName(path);
    const variable = name === path ? program.variable({ name, scope }) : undefined;
    if (variable && !variable.member)
      return this.#variables.get(variable) ?? among(variable.values) ?? among(program.argumentsFor(variable));

    const owner = ownFieldIn(path, scope)?.replace("#", "") === name && methodAround(scope)?.owner;
    for (const type of owner ? program.classes.lineage(owner) : []) {
      const given = program.members.named(name, type).slice(0, 2);
      const field = this.#fields.get(`${name} ${unit} ${type}`) ?? this.#fields.get(`${type}.${name}`);
      const found = field ?? among(given.map(({ value }) => value));
      if (found) return found;
    }
    if (owner || (name === path && language === "go")) return undefined;
    const [only, other] = this.#byName.get(name) ?? [];
    return (name === path ? undefined : this.#fields.get(`${name} ${unit}`)) ?? (other ? undefined : only);
  }
}

/** In a list, an item's key is its `id`, and a lookup's key is the test that it passes. */
function keyOf({ method, args: [first], scope }: CallSite): SourceRange | undefined {
  if (method === "push") return membersOf(scope).get("id")?.[0] ?? first;
  if (!first || !method.startsWith("find")) return first;
  return within(scope.children, first)[0]?.returns.find(({ text }) =>
    /id ===?|==.*id$/i.test(text.slice(0, 200)),
  );
}
