import type { Classes } from "./classes.js";
import type { Members, MemberValue } from "./members.js";
import { type Operand, operandsIn } from "./operands.js";
import {
  addTo,
  type CallSite,
  type Extent,
  methodAround,
  type Reference,
  type Scope,
  type SourceFile,
} from "./syntax.js";
import type { Variable, Variables } from "./variables.js";

/** A function, or a class or its instance by the class's name. A list or a table counts as all that is in it. */
export type Value = Scope | string;

export const isFunction = (value: Value): value is Scope => typeof value !== "string";
export const isClass = (value: Value): value is string => typeof value === "string";

/** A name that more functions than this have says too little about which is meant. */
export const MAX_NAMESAKES = 3;
/** These two keep the time linear and the stack small. */
const MAX_VALUES = 200;
const MAX_DEPTH = 60;

/** Methods of built-in types. A function of the program with such a name is meant only where the object says so. */
const BUILT_IN =
  /^(get|set|has|add|delete|push|pop|map|find|filter|then|parse|test|join|split|write|on|emit|send|log|error|append|update|call|apply|bind|Get|Set|Add|Del|Load|Store|Delete|Range|Value|String|Error|Close|Read|Write|Do|Run|Start|Wait|Parse|Decode|Encode|Info|Debug|Warn|Query|Exec|Send|Next|Len)$/;
/** Types that are never a function or an object of the program. */
const PLAIN_TYPE =
  /^(\[\])?(str|string|int\d*|number|float\d*|bool|boolean|byte|error|context\.Context|\*http\.Request) ?$/;
/** Of a library's functions, those that give back their object or something in it, and those that do so for an argument. */
const PICKS = /^(bind|get|find|filter|values|entries|items|concat|flat|Load)$/;
const COLLECTS = /^(Map|values|entries|from|freeze|assign|append|list|dict|partial|cast|HandlerFunc)$/;

/** Which functions and classes an expression may stand for, without regard to order or to who called. */
export class Values {
  /** What each parameter is known to be given. */
  readonly arguments = new Map<Variable, Extent[]>();
  readonly #variables: Variables;
  readonly #classes: Classes;
  readonly #members: Members;
  /** Methods, and functions that are members of some object. */
  readonly #methods = new Map<string, Scope[]>();
  /** By name in lower case: an object that is handed in is mostly named after its class. */
  readonly #classesByName = new Map<string, string>();
  /** Answers that are final, and those that rest on what parameters are given. */
  readonly #settled = new Map<object | string, Value[]>();
  readonly #open = new Map<object | string, Value[]>();
  #openReads = 0;
  #depth = 0;

  constructor(scopes: readonly Scope[], variables: Variables, classes: Classes, members: Members) {
    [this.#variables, this.#classes, this.#members] = [variables, classes, members];
    for (const scope of scopes) {
      const { name, owner, parent } = scope;
      if (owner) this.#classesByName.set(owner.toLowerCase(), owner);
      if (name && parent && (owner || variables.at({ name, scope: parent })?.body !== scope))
        addTo(this.#methods, name, scope);
    }
  }

  /** To be called when `arguments` has grown. */
  forget(): void {
    this.#open.clear();
  }

  of(span: Extent): Value[] {
    const isStruct = (type: string) =>
      !/^(map)?\[/.test(type) && this.#named(type, span.scope.file).length > 0;
    return union(operandsIn(span, isStruct), (operand) => this.#ofOperand(operand, span.scope.file));
  }

  returnedBy(scope: Scope): Value[] {
    return this.#once(scope, () => union(scope.returns, (value) => this.of(value)));
  }

  /** Most calls are of a library, and their names tell that at once. */
  mayKnow({ callee, method }: CallSite): boolean {
    return (
      !/member|attribute/.test(callee.kind) ||
      this.#methods.has(method) ||
      this.#classes.has(method) ||
      this.#members.named(method).length + this.#variables.named(method).length > 0
    );
  }

  calledBy(call: CallSite): Value[] {
    return this.mayKnow(call) ? this.#once(call.callee, () => this.of(call.callee)) : [];
  }

  /** A question that leads back to itself adds nothing. */
  #once(key: object | string, compute: () => Value[]): Value[] {
    const settled = this.#settled.get(key);
    if (settled) return settled;
    const open = this.#open.get(key);
    if (open || this.#depth > MAX_DEPTH) {
      this.#openReads++;
      return open ?? [];
    }
    const before = this.#openReads;
    this.#open.set(key, []);
    this.#depth++;
    const values = compute();
    this.#depth--;
    (this.#openReads === before ? this.#settled : this.#open).set(key, values);
    return values;
  }

  #named(type: string | undefined, file: SourceFile): string[] {
    return this.#classes.namedIn(type, file);
  }

  #ofOperand(operand: Operand, file: SourceFile): Value[] {
    switch (operand.is) {
      case "function":
        return [operand.body];
      case "literal":
        return this.#named(operand.type, file).slice(0, 1);
      case "name":
        return this.#ofName(operand.mention);
      case "element":
        return this.#ofOperand(operand.of, file);
      case "member":
        return this.#ofMember(operand.of, operand.name, file);
      case "call":
        return this.#once(operand.call, () => this.#ofResult(operand.call, operand.of, file));
    }
  }

  #ofName({ name, scope }: Reference): Value[] {
    const variable = this.#variables.at({ name, scope });
    if (variable) return this.#ofVariable(variable);
    const method = methodAround(scope);
    if (method?.owner && (/^(this|self|cls)$/.test(name) || name === method.receiver)) return [method.owner];
    if (method?.owner && name === "super") return this.#classes.ancestry(method.owner).slice(1, 2);
    const { imports, language } = scope.file;
    if (language === "go") return this.#classes.has(name) ? [name] : [];
    const original = imports.get(name)?.name ?? name;
    const type = [original, this.#variables.originalOf(original)].find((one) => this.#classes.has(one));
    if (type) return [type];
    // A CommonJS module's exports are members of an object.
    const exported = imports.get(name)?.isRequired ? this.#inAnyObject(original) : [];
    return exported.length > 0 ? exported : few(this.#functionsNamed(original));
  }

  #functionsNamed(name: string): Scope[] {
    const namesakes = this.#variables.named(name).slice(0, MAX_NAMESAKES + 1);
    return namesakes.length > 0
      ? namesakes.flatMap(({ body }) => body ?? [])
      : (this.#methods.get(name)?.slice(0, MAX_NAMESAKES + 1) ?? []).filter(({ owner }) => !owner);
  }

  #ofVariable(variable: Variable): Value[] {
    const { body, values, type, member, scope, isParameter } = variable;
    if (body) return [body];
    if (type && PLAIN_TYPE.test(type)) return [];
    return this.#once(variable, () => {
      const declared = this.#named(type, scope.file);
      if (declared.length > 0 && scope.file.language === "go") return declared;
      if (isParameter) this.#openReads++;
      const given = [values, this.arguments.get(variable) ?? [], this.#members.elementsOf(variable)];
      const held = union(given.flat(), (value) => this.of(value));
      if (member) return this.#inObjects(held, member) ?? few(this.#inAnyObject(member));
      return union([held, declared], (some) => some);
    });
  }

  #ofMember(object: Operand, name: string, file: SourceFile): Value[] {
    const objects = this.#ofOperand(object, file);
    const [type] = objects;
    // Through `super` or the class itself, no override is meant.
    const named = object.is === "call" ? object.call.method : object.is === "name" && object.mention.name;
    if (type && isClass(type) && (named === "super" || named === type)) {
      const inherited = this.#classes.inherited(type, name);
      if (inherited.length > 0 || named === "super") return inherited;
    }
    const found = this.#inObjects(objects, name);
    if (found) return found;
    if (object.is === "name" && objects.length === 0 && !this.#variables.at(object.mention)) {
      const alias = object.mention.name;
      const inModule = this.#variables.inModule(alias, name, file);
      if (inModule) return union(few(inModule), (variable) => this.#ofVariable(variable));
      const types = this.#named(`${alias}.${name}`, file);
      if (types.length > 0 || file.language === "go") return types;
    }

    // Nothing is known of the object, so names decide.
    const objectName = object.is === "name" ? object.mention.name : object.is === "member" ? object.name : "";
    const namesake = this.#classesByName.get(objectName.toLowerCase().replace(/[_#]/g, ""));
    const methods = namesake && file.language !== "go" ? this.#classes.methods(namesake, name) : [];
    if (methods.length > 0) return methods;
    if (BUILT_IN.test(name) && !/(manager|service|store)$/i.test(objectName)) return [];
    const namesakes = this.#inAnyObject(name);
    if (namesakes.length === 0) return file.language === "go" ? [] : few(this.#functionsNamed(name));
    const near = namesakes.filter((value) => isFunction(value) && value.file === file);
    return few(namesakes.length > MAX_NAMESAKES ? near : namesakes);
  }

  /** Nothing if none of them is known to have such a member. */
  #inObjects(objects: Value[], name: string): Value[] | undefined {
    if (objects.length === 0) return undefined;
    const inClasses = union(objects, (type) => (isFunction(type) ? [] : this.#inClass(type, name)));
    if (inClasses.length > 0) return inClasses;
    // An object literal counts as all its members, so the one that is meant is among them.
    const namesakes = new Set(this.#inAnyObject(name));
    const inLiterals = objects.filter((value) => namesakes.has(value));
    return inLiterals.length > 0 ? inLiterals : undefined;
  }

  #inClass(type: string, name: string): Value[] {
    return this.#once(`${type}.${name}`, () => {
      const methods = this.#classes.methods(type, name.replace("#", ""));
      if (methods.length > 0) return methods;
      return this.#given(this.#classes.lineage(type).flatMap((owner) => this.#members.named(name, owner)));
    });
  }

  #inAnyObject(name: string): Value[] {
    return this.#once(name, () =>
      union([this.#methods.get(name) ?? [], this.#given(this.#members.named(name))], (some) => some),
    );
  }

  #given(values: MemberValue[]): Value[] {
    return union(values, ({ value, type }) => [...this.of(value), ...this.#named(type, value.scope.file)]);
  }

  #ofResult(call: CallSite, callee: Operand, file: SourceFile): Value[] {
    const called = this.calledBy(call);
    if (called.length > 0) return union(called, (one) => (isFunction(one) ? this.returnedBy(one) : [one]));
    const { method, args } = call;
    if (method === "getattr") return this.#ofGetattr(call);
    const picked = PICKS.test(method) && callee.is === "member" ? this.#ofOperand(callee.of, file) : [];
    return picked.length > 0 || !COLLECTS.test(method) ? picked : union(args, (arg) => this.of(arg));
  }

  /** Python's `getattr(tools, f"tool_{name}")` is any method whose name starts so. */
  #ofGetattr({ args: [object, name] }: CallSite): Value[] {
    const prefix = /^f?["'](\w*)/.exec(name?.text ?? "")?.[1] ?? "";
    const types = object ? this.of(object).filter(isClass) : [];
    return union(types, (type) =>
      this.#classes.allMethods(type).filter(({ name = "" }) => name.startsWith(prefix)),
    );
  }
}

const few = <T>(values: T[]) => (values.length <= MAX_NAMESAKES ? values : []);

function union<T>(items: readonly T[], valuesOf: (item: T) => Value[]): Value[] {
  if (items.length === 1) return valuesOf(items[0] as T).slice(0, MAX_VALUES);
  const all = new Set<Value>();
  for (const item of items) {
    for (const value of valuesOf(item)) if (all.add(value).size >= MAX_VALUES) return [...all];
  }
  return [...all];
}
