import { posix } from "node:path";
import {
  type Assignment,
  addTo,
  mentionsIn,
  type Parameter,
  type Reference,
  type Scope,
  type SourceFile,
  type SourceRange,
  typeAfter,
} from "./syntax.js";

export interface Variable {
  name: string;
  scope: Scope;
  /** What is assigned to it. */
  values: SourceRange[];
  /** The function that it names, if it names one. */
  body?: Scope;
  mentions: Reference[];
  isParameter?: boolean;
  /** As written. */
  type?: string;
  /** The member that it takes from an object: `token` for `bearer` in `{ token: bearer } = auth`. */
  member?: string;
}

/** Which variable a name means. Across files it goes by the name and the last part of its module's path. */
export class Variables {
  readonly #declared = new Map<Scope, Map<string, Variable>>();
  /** By name, by `name unit` and by `module.name`. */
  readonly #topLevel = new Map<string, Variable[]>();
  /** The names that some file passes on as others: `export { TokenVault as Vault }`. */
  readonly #renamed = new Map<string, string>();

  constructor(files: readonly SourceFile[]) {
    for (const file of files) {
      for (const scope of file.scopes) this.#declare(scope);
      for (const [alias, { name }] of file.imports) if (alias !== name) this.#renamed.set(alias, name);
    }
    for (const { mentions, assignments } of files.flatMap(({ scopes }) => scopes)) {
      for (const mention of mentions) this.at(mention)?.mentions.push(mention);
      for (const assignment of assignments) {
        for (const { values } of this.assigned(assignment)) values.push(assignment.value);
      }
    }
  }

  at({ name, scope }: Pick<Reference, "name" | "scope">): Variable | undefined {
    for (let around: Scope | undefined = scope; around; around = around.parent) {
      const found = this.#declared.get(around)?.get(name);
      if (found) return found;
    }
    const { file } = scope;
    if (file.language === "go") return this.#topLevel.get(`${name} ${file.unit}`)?.[0];
    const imported = file.imports.get(name);
    if (!imported) return undefined;
    const inModule = this.#topLevel.get(`${imported.module}.${imported.name}`);
    const namesakes = inModule ?? this.named(imported.name);
    // It is not the one of that name in this file, which may wrap it.
    const [only, other] = namesakes.slice(0, 3).filter((variable) => variable.scope.file !== file);
    return other ? undefined : only;
  }

  in(span: SourceRange): Variable[] {
    return mentionsIn(span).flatMap((mention) => this.at(mention) ?? []);
  }

  /** The variables that an assignment sets. */
  assigned({ target, form }: Assignment): Variable[] {
    const isMember = form === "entry" || form === "field" || /member|attribute|subscript/.test(target.kind);
    return isMember ? [] : this.in(target);
  }

  /** The top-level ones of every file. */
  named(name: string): Variable[] {
    return this.#topLevel.get(name) ?? this.#topLevel.get(this.originalOf(name)) ?? [];
  }

  /** What `tools.query` means, if `tools` is a module or a package of the program. */
  inModule(alias: string, name: string, { imports }: SourceFile): Variable[] | undefined {
    const imported = imports.get(alias);
    const modules = [imported?.name, imported?.module, alias];
    return modules.map((module) => this.#topLevel.get(`${module}.${name}`)).find(Boolean);
  }

  originalOf(name: string): string {
    return this.#renamed.get(name) ?? name;
  }

  #declare(scope: Scope): void {
    const variables = new Map<string, Variable>();
    this.#declared.set(scope, variables);
    const declare = (name: string) => {
      const variable: Variable = variables.get(name) ?? { name, scope, values: [], mentions: [] };
      variables.set(name, variable);
      return variable;
    };
    const targets = scope.assignments.filter(({ form }) => form === "variable").map(({ target }) => target);
    for (const [index, target] of [...scope.params, ...targets].entries()) {
      for (const mention of mentionsIn(target)) {
        const type = (target as Parameter).type ?? typeAfter(target);
        const member = target.kind === "object_pattern" ? memberTakenBy(mention) : undefined;
        const variable = declare(mention.name);
        variable.member ??= member;
        variable.type ??= member ? undefined : type;
        variable.isParameter ??= index < scope.params.length;
      }
    }
    const members = new Set(
      scope.assignments.filter(({ form }) => form !== "variable").map(({ value }) => value.start),
    );
    for (const body of scope.children) {
      if (body.name && body.owner === undefined && !members.has(body.start)) declare(body.name).body = body;
    }
    if (scope.parent) return;
    const module = moduleOf(scope.file);
    for (const [name, variable] of variables) {
      for (const key of [name, `${name} ${scope.file.unit}`, `${module}.${name}`])
        addTo(this.#topLevel, key, variable);
    }
  }
}

/** What other files import it as: its name, or its folder's where the folder is the module. */
export function moduleOf({ path, language }: SourceFile): string {
  const { dir, name } = posix.parse(path);
  return language === "go" || name === "index" || name === "__init__" ? posix.basename(dir) : name;
}

function memberTakenBy({ name, start, scope }: Reference): string | undefined {
  const before = scope.file.text.slice(Math.max(0, start - 60), start);
  return before.endsWith("...") ? undefined : (/([\w$]+):\s*$/.exec(before)?.[1] ?? name);
}
