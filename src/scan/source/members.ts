import {
  addTo,
  lastName,
  methodAround,
  objectOfCall,
  ownFieldIn,
  type Scope,
  type SourceRange,
  typeAfter,
} from "./syntax.js";
import type { Variable, Variables } from "./variables.js";

/** A value that a member is given, or the type that it is declared with. */
export interface MemberValue {
  value: SourceRange;
  type?: string;
}

const ADDS = /^(set|push|append|add|Store)$/;

/** What the program puts into members of objects, and into its lists and tables. */
export class Members {
  /** By `Class.name` where the class is known, and by name. */
  readonly #values = new Map<string, MemberValue[]>();
  readonly #elements = new Map<Variable, SourceRange[]>();

  constructor(scopes: readonly Scope[], variables: Variables) {
    const put = (path: string, given: MemberValue) => {
      const { scope } = given.value;
      const variable = /^[\w$]+$/.test(path) && variables.at({ name: path, scope });
      if (variable) addTo(this.#elements, variable, given.value);
      else this.#add(lastName(path), ownFieldIn(path, scope) && methodAround(scope)?.owner, given);
    };
    for (const scope of scopes) {
      for (const { target, value, form, owner } of scope.assignments) {
        if (form === "field" || form === "entry") {
          const isGo = scope.file.language === "go";
          const type = form === "entry" ? undefined : isGo ? value.text : typeAfter(target);
          this.#add(lastName(target.text), form === "field" || isGo ? owner : undefined, { value, type });
        } else if (/member|attribute|subscript/.test(target.kind)) {
          put(target.text.slice(-120).replace(/\[.*\]$/, ""), { value, type: typeAfter(target) });
        }
      }
      for (const call of scope.calls) {
        const value = call.args.at(-1);
        if (value && ADDS.test(call.method)) put(objectOfCall(call), { value });
      }
    }
  }

  /** Of one class, or of any object. */
  named(name: string, owner?: string): MemberValue[] {
    const bare = name.replace("#", "");
    return this.#values.get(owner ? `${owner}.${bare}` : bare) ?? [];
  }

  elementsOf(variable: Variable): SourceRange[] {
    return this.#elements.get(variable) ?? [];
  }

  #add(name: string, owner: string | undefined, given: MemberValue): void {
    addTo(this.#values, name, given);
    if (owner) addTo(this.#values, `${lastName(owner)}.${name}`, given);
  }
}
