import type { SgNode } from "@ast-grep/napi";
import { type Form, SCRIPT_KINDS } from "./grammars.js";

/** A stretch of code within one function. */
export interface SourceRange {
  kind: string;
  text: string;
  start: number;
  end: number;
  line: number;
  scope: Scope;
}

export type Extent = Pick<SourceRange, "start" | "end" | "scope">;

/** One appearance of a variable. */
export interface Reference {
  name: string;
  start: number;
  scope: Scope;
  /** Where the call ends, for a nameless one that stands for a call's result. */
  end?: number;
  /** Kept by `accessPathOf`. */
  path?: string;
}

export interface CallSite extends SourceRange {
  callee: SourceRange;
  /** The callee's last name: `get` in `this.baskets.get(id)`. */
  method: string;
  args: SourceRange[];
}

export interface Parameter extends SourceRange {
  /** In Go, as written. */
  type?: string;
}

export interface Assignment {
  target: SourceRange;
  value: SourceRange;
  form: Form;
  /** The class in which it is made. For an entry in Go, the type of its literal. */
  owner?: string;
}

/** A function or a file, reduced to what the rules ask about. The same for every language. */
export interface Scope {
  file: SourceFile;
  parent?: Scope;
  children: Scope[];
  start: number;
  end: number;
  name?: string;
  /** The class that it is a method of. */
  owner?: string;
  /** In Go, what the method calls its object. */
  receiver?: string;
  decorators: SourceRange[];
  params: Parameter[];
  mentions: Reference[];
  calls: CallSite[];
  assignments: Assignment[];
  subscripts: { object: SourceRange; key: SourceRange; use: "read" | "write" | "delete" }[];
  conditions: SourceRange[];
  returns: SourceRange[];
  /** The cases of a `switch`, and of an `if` that compares with a name: where one function serves several tools. */
  branches: Extent[];
  /** Go's composite literals, each with its type as written. */
  literals: (SourceRange & { type: string })[];
}

export interface SourceFile {
  path: string;
  text: string;
  language: "script" | "python" | "go";
  /** Within what its top-level names are seen without an import: the file, or in Go its folder. */
  unit: string;
  /** The names that it imports, or in Go gives to packages. `module` is the last part of the path. */
  imports: Map<string, { name: string; module: string; isRequired?: boolean }>;
  /** In Go, its types: a struct's bases are what it embeds, and an interface `requires` methods. */
  classes: { name: string; bases: string[]; requires: string[] }[];
  /** How many characters the parser could make no sense of. */
  garbled: number;
  /** The file's own scope comes first. */
  scopes: Scope[];
}

export function spanOf(node: SgNode, scope: Scope): SourceRange {
  const { start, end } = node.range();
  const text = scope.file.text.slice(start.index, end.index);
  const own = String(node.kind());
  const kind = SCRIPT_KINDS.get(own) ?? own;
  return { kind, text, start: start.index, end: end.index, line: start.line + 1, scope };
}

export const partsOf = (node: SgNode | null) =>
  node?.namedChildren().filter((child) => !child.is("comment")) ?? [];

/** Notes the body of `if (name === "search")`. */
export function readBranch(statement: SgNode, { text, scope }: SourceRange): void {
  const body = /(name|tool|action|operation) ===? ["'A-Z]/i.test(text) && statement.field("consequence");
  if (body) scope.branches.push(spanOf(body, scope));
}

/** Whether a function is another, or is written in it. */
export const encloses = (outer: Scope, inner: Scope) =>
  inner.file === outer.file && inner.start >= outer.start && inner.end <= outer.end;

/** The method that a function is, or is written in. */
export function methodAround(scope: Scope | undefined): Scope | undefined {
  return !scope || scope.owner ? scope : methodAround(scope.parent);
}

/** `items` in `this.items.size`, in `self.items`, and in `s.items` in a Go method whose receiver is `s`. */
export function ownFieldIn(path: string, scope: Scope): string | undefined {
  const [, object, field] = /^(\w+)\.(#?\w+)/.exec(path) ?? [];
  return object === "this" || object === "self" || object === methodAround(scope)?.receiver
    ? field
    : undefined;
}

/** `this.items` or `self.items`, and nothing more. */
export const isOwnField = ({ text }: SourceRange) => /^(this|self)\.#?\w+$/.test(text);

/** `a.b` in `a.b.c()`. Empty for a plain function. */
export const objectOfCall = ({ callee, method }: CallSite) =>
  callee.text.slice(-120, -method.length).replace(/[?!]?\.\s*$/, "");

/** `c` in `a.b.c` and in `"c"`. Empty if the text does not end in a name. */
export function lastName(text: string): string {
  return /(?<![\w$-])([\w$-]*)["'`]?$/.exec(text.slice(-80))?.[1] ?? "";
}

/** The type that TypeScript or Python declares for a name, as written. */
export function typeAfter({ scope, end }: Extent): string | undefined {
  const { text, language } = scope.file;
  if (language === "go" || !/[:?!]/.test(text[end] ?? "")) return undefined;
  return /^[?!]?: *((?:[\w.| "]|[<[][^=;\n]*?[>\]])+)/.exec(text.slice(end, end + 100))?.[1];
}

/** The items, sorted by `start`, that begin within a span. */
export function within<T extends { start: number }>(items: readonly T[], { start, end }: Extent): T[] {
  const firstAt = (position: number) => {
    let [low, high] = [0, items.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((items[middle]?.start ?? 0) < position) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return items.slice(firstAt(start), firstAt(end));
}

export const mentionsIn = (span: Extent) => within(span.scope.mentions, span);

const PATH = /[\w$]+(?:\(\))?(?:[?!]?\.[\w$#]+(?:\(\))?|(?:\?\.)?[[(]\s*["'][\w-]+["'][\])]?){0,8}/y;

/** A mention with the members after it: `req.headers["authorization"]`. `getattr(a, "b")` is `a.b`. */
export function accessPathOf(mention: Reference): string {
  if (mention.path !== undefined) return mention.path;
  const { scope, start, name } = mention;
  const { text } = scope.file;
  PATH.lastIndex = start;
  const path = PATH.exec(text)?.[0] ?? name;
  const end = start + path.length;
  const member = text.endsWith("getattr(", start) && /^, *["'](\w+)["']/.exec(text.slice(end, end + 80))?.[1];
  mention.path = member ? `${path}.${member}` : path;
  return mention.path;
}

/** The last member of a mention's path that is data, and not a method. */
export function memberOf(mention: Reference): string | undefined {
  const { end, scope } = mention;
  if (end) return /^[?!]?\.(\w+)\b(?!\()/.exec(scope.file.text.slice(end, end + 80))?.[1];
  const path = accessPathOf(mention);
  const isCalled = scope.file.text[mention.start + path.length] === "(";
  const data = (isCalled ? path.replace(/\.\w+$/, "") : path)
    .replace(/\.get\((?=["'])/, "[")
    .replace(/\.\w+\(.*?(\)|$)/g, "");
  // An object's own field is a variable of a kind.
  return data
    .match(/[\w$-]+/g)
    ?.slice(ownFieldIn(path, scope) ? 2 : 1)
    .at(-1);
}

export function addTo<K, V>(map: Map<K, V[]>, key: K, value: V): void {
  const list = map.get(key);
  if (list) list.push(value);
  else map.set(key, [value]);
}
