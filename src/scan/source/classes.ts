import { addTo, type Scope, type SourceFile } from "./syntax.js";
import { moduleOf } from "./variables.js";

/** The program's classes and Go's types, by name. */
export class Classes {
  readonly #bases = new Map<string, string[]>();
  readonly #derived = new Map<string, string[]>();
  readonly #interfaces = new Set<string>();
  /** By `Class.name`, and by class. */
  readonly #methods = new Map<string, Scope[]>();
  readonly #modules: Set<string>;

  constructor(files: readonly SourceFile[]) {
    this.#modules = new Set(files.map(moduleOf));
    const owners = new Map<string | undefined, string[]>();
    for (const { classes, scopes } of files) {
      for (const { name, bases } of classes) {
        if (!this.#bases.has(name)) this.#bases.set(name, bases);
        for (const base of bases) addTo(this.#derived, base, name);
      }
      for (const scope of scopes) {
        if (!scope.owner) continue;
        for (const key of [scope.owner, `${scope.owner}.${scope.name}`]) addTo(this.#methods, key, scope);
        if (!this.has(scope.owner)) this.#bases.set(scope.owner, []);
        addTo(owners, scope.name, scope.owner);
      }
    }
    // In Go, a type implements an interface by having its methods.
    for (const { name, requires } of files.flatMap(({ classes }) => classes)) {
      if (requires.length > 0) this.#interfaces.add(name);
      for (const type of new Set(owners.get(requires[0] ?? "")?.slice(0, MAX_RELATIVES))) {
        if (requires.every((method) => this.inherited(type, method).length > 0))
          addTo(this.#derived, name, type);
      }
    }
  }

  /** Whether the program defines it, or has classes that implement it. */
  has(name: string): boolean {
    return this.#bases.has(name) || this.#derived.has(name);
  }

  /** The program's classes in a type as written. `http.Client` is not the program's `Client`. */
  namedIn(type: string | undefined, { imports, language }: SourceFile): string[] {
    if (!type || /\bfunc\b|=>|Callable/.test(type)) return [];
    return [...type.slice(0, 100).matchAll(/(?:(\w+)\.)?(\w+)/g)].flatMap(([, module, written = ""]) => {
      const name = (language !== "go" && imports.get(written)?.name) || written;
      const isOwn = !module || this.#modules.has(imports.get(module)?.module ?? module);
      return isOwn && this.has(name) ? name : [];
    });
  }

  /** A class, then those that it is derived from. */
  ancestry(name: string): string[] {
    return closure(name, this.#bases);
  }

  /** The classes whose members an object of this type may have. */
  lineage(name: string): string[] {
    return [...this.ancestry(name), ...closure(name, this.#derived).slice(1)];
  }

  /** The nearest definition at or above a class. */
  inherited(type: string, name: string): Scope[] {
    const found = this.ancestry(type).map((owner) => this.#methods.get(`${owner}.${name}`));
    return found.find(Boolean) ?? [];
  }

  /** That definition, and those that override it. */
  methods(type: string, name: string): Scope[] {
    const below = closure(type, this.#derived).slice(1);
    const found = [
      ...this.inherited(type, name),
      ...below.flatMap((one) => this.#methods.get(`${one}.${name}`) ?? []),
    ];
    if (found.length > 0 || this.#interfaces.has(type)) return found;
    // A Go struct may embed an interface.
    return this.ancestry(type)
      .slice(1)
      .flatMap((base) => (this.#interfaces.has(base) ? this.methods(base, name) : []));
  }

  allMethods(type: string): Scope[] {
    return this.ancestry(type).flatMap((owner) => this.#methods.get(owner) ?? []);
  }

  constructors(type: string): Scope[] {
    return [...this.inherited(type, "constructor"), ...this.inherited(type, "__init__")];
  }
}

/** Keeps the time linear, however large a family of classes is. */
const MAX_RELATIVES = 200;

function closure(first: string, next: Map<string, string[]>): string[] {
  const found = new Set([first]);
  for (const name of found) {
    for (const other of next.get(name) ?? []) {
      if (found.add(other).size > MAX_RELATIVES) return [...found];
    }
  }
  return [...found];
}
