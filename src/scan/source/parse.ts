import { posix } from "node:path";
import { parse, type SgNode } from "@ast-grep/napi";
import { heritageIn, isRequire, moduleIn } from "./declarations.js";
import { readGoNode, readGoSignature } from "./go.js";
import { grammarFor, type Role } from "./grammars.js";
import {
  lastName,
  partsOf,
  readBranch,
  type Scope,
  type SourceFile,
  type SourceRange,
  spanOf,
} from "./syntax.js";

const MAX_NESTED_CALLS = 500;
/** Python's ways to have a function called, each with the number of arguments up to that function. */
const RUNS_FUNCTION = new Map([
  ["Depends", 1],
  ["run_sync", 1],
  ["to_thread", 1],
  ["run_in_threadpool", 1],
  ["run_in_executor", 2],
]);

export function parseCode(path: string, text: string): SourceFile {
  const { parser, language, roles, rule } = grammarFor(path);
  const unit = language === "go" ? posix.dirname(path) : path;
  const file: SourceFile = {
    path,
    text,
    language,
    unit,
    imports: new Map(),
    classes: [],
    garbled: 0,
    scopes: [],
  };
  const classes: { name?: string; end: number; scope: Scope }[] = [];
  let decorators: SourceRange[] = [];
  const openCalls: number[] = [];
  let garbledTo = 0;
  let importsTo = 0;
  let imported = { name: "", module: "", isRequired: false };
  let scope = openScope(file, undefined, 0, Number.POSITIVE_INFINITY);

  // The nodes come in document order, so the function around each is the innermost one still open.
  for (const node of parse(parser, text).root().findAll({ rule })) {
    const { start, end } = node.range();
    while (scope.parent && start.index >= scope.end) scope = scope.parent;
    while (start.index >= (classes.at(-1)?.end ?? Number.POSITIVE_INFINITY)) classes.pop();
    const owner = classes.at(-1)?.scope === scope ? classes.at(-1)?.name : undefined;
    const kind = String(node.kind());
    const role = roles.get(kind);
    if (!role && start.index >= garbledTo) {
      file.garbled += end.index - start.index;
      garbledTo = end.index;
    }
    if (role === "call") {
      while (start.index >= (openCalls.at(-1) ?? Number.POSITIVE_INFINITY)) openCalls.pop();
      if (openCalls.push(end.index) > MAX_NESTED_CALLS)
        throw new Error(`it nests or chains over ${MAX_NESTED_CALLS} calls`);
    }
    if (role === "mention") {
      const name = text.slice(start.index, end.index);
      const span = {
        kind: "identifier",
        text: name,
        start: start.index,
        end: end.index,
        line: start.line + 1,
        scope,
      };
      const isAlias = text.endsWith(" as ", start.index) && !text.endsWith("* as ", start.index);
      if (start.index >= importsTo) readMention(span, kind);
      else {
        if (!isAlias) imported = { ...imported, name };
        file.imports.set(name, imported);
      }
    } else if (
      language !== "go" &&
      (role === "import" || (role === "variable" && isRequire(text, end.index)))
    ) {
      importsTo = end.index;
      imported = {
        name: "",
        module: moduleIn(text.slice(start.index, end.index)),
        isRequired: role !== "import",
      };
    } else if (role === "branch") {
      scope.branches.push({ start: start.index, end: end.index, scope });
    } else if (role === "class") {
      const name = nameOf(node, start.index, scope) ?? "(class)";
      classes.push({ name, end: end.index, scope });
      const code = text.slice(start.index, end.index);
      // What has one of Go's function types is known by its value.
      if (!/^\w+(\[.*?\])? func\(/.test(code)) file.classes.push({ name, ...heritageIn(code, language) });
      decorators = [];
    } else if (role === "decorator") {
      decorators.push(spanOf(node, scope));
    } else if (role === "function") {
      scope = openScope(file, scope, start.index, end.index);
      readFunction(node, Object.assign(scope, { owner }));
      if (start.index >= (decorators.at(-1)?.end ?? 0)) scope.decorators = decorators.splice(0);
    } else if (role && language === "go") {
      readGoNode(node, role, scope, owner);
    } else if (role) {
      readNode(
        node,
        role === "variable" && owner !== undefined ? "field" : role,
        scope,
        owner ?? scope.owner,
      );
    }
  }
  return file;
}

function readMention(span: SourceRange, kind: string): void {
  const { scope, start, text: name } = span;
  const { text } = scope.file;
  const last = scope.assignments.at(-1);
  const isAttribute = text[start - 1] === "." && text[start - 2] !== ".";
  const isKey = last?.form === "entry" && last.target.start === start;
  if (isAttribute || isKey) return;
  scope.mentions.push({ name, start, scope });
  // `{ token }` is an entry too.
  if (kind === "shorthand_property_identifier")
    scope.assignments.push({ target: span, value: span, form: "entry" });
}

function openScope(file: SourceFile, parent: Scope | undefined, start: number, end: number): Scope {
  const lists = {
    params: [],
    mentions: [],
    calls: [],
    assignments: [],
    subscripts: [],
    conditions: [],
    returns: [],
    literals: [],
    branches: [],
    decorators: [],
  };
  const scope: Scope = { file, parent, start, end, children: [], ...lists };
  parent?.children.push(scope);
  file.scopes.push(scope);
  return scope;
}

/** What a function or class is assigned to, or else its own name. */
function nameOf(node: SgNode, start: number, around?: Scope): string | undefined {
  const given = around?.assignments.at(-1);
  return given?.value.start === start
    ? lastName(given.target.text)
    : node.field("name")?.text().replace("#", "");
}

function readFunction(node: SgNode, scope: Scope): void {
  scope.name = nameOf(node, scope.start, scope.parent);
  if (scope.file.language === "go") {
    readGoSignature(node, scope);
    return;
  }
  const single = node.field("parameter");
  for (const param of single ? [single] : partsOf(node.field("parameters"))) {
    const name =
      scope.file.language === "python"
        ? param.find({ rule: { kind: "identifier" } })
        : (param.field("pattern") ?? param.field("left"));
    const span = spanOf(name ?? param, scope);
    const written = name ? param.text() : span.text;
    if (!/^(self|cls|this)$/.test(span.text)) scope.params.push(span);
    // A default may be how the function gets its value: `user=Depends(current_user)`.
    const fallback = written.includes("=") && (param.field("value") ?? param.field("right"));
    if (fallback) scope.assignments.push({ target: span, value: spanOf(fallback, scope), form: "plain" });
    // TypeScript makes a field of a constructor's parameter that has a modifier.
    if (scope.name === "constructor" && /^(private|protected|public|readonly) /.test(written))
      scope.assignments.push({ target: span, value: span, form: "field", owner: scope.owner });
  }
  const body = node.field("body");
  if (body && !/block$/.test(String(body.kind()))) scope.returns.push(spanOf(body, scope));
}

function readNode(node: SgNode, role: Role, scope: Scope, owner?: string): void {
  const span = (part: SgNode | null | undefined) => (part ? spanOf(part, scope) : undefined);
  if (role === "call") {
    const called = span(node.field("function") ?? node.field("constructor"));
    const args = (node.field("arguments")?.namedChildren() ?? [])
      .map((arg) => spanOf(arg, scope))
      .filter(({ kind }) => kind !== "comment");
    // `asyncio.to_thread(load, user)` is a call of `load`.
    const ahead = RUNS_FUNCTION.get(lastName(called?.text ?? "")) ?? 0;
    const isNamed = /identifier|attribute/.test(args[ahead - 1]?.kind ?? "");
    const callee = isNamed ? args.splice(0, ahead).at(-1) : called;
    if (callee) scope.calls.push({ ...spanOf(node, scope), callee, method: lastName(callee.text), args });
  } else if (role === "subscript") {
    const object = span(node.field("object") ?? node.field("value"));
    const key = span(node.field("index") ?? node.field("subscript"));
    if (!object || !key) return;
    const written = scope.assignments.at(-1)?.target.end === node.range().end.index;
    const deleted = /\bdel(ete)? $/.test(scope.file.text.slice(Math.max(0, object.start - 8), object.start));
    scope.subscripts.push({ object, key, use: written ? "write" : deleted ? "delete" : "read" });
  } else if (role === "condition" || role === "return") {
    const part = span(node.field("condition") ?? partsOf(node)[node.is("conditional_expression") ? 1 : 0]);
    if (part) (role === "return" ? scope.returns : scope.conditions).push(part);
    if (part && role === "condition") readBranch(node, part);
  } else if (role === "variable" && node.is("as_pattern")) {
    const [value, target] = partsOf(node).map(span);
    if (target && value) scope.assignments.push({ target, value, form: "variable" });
  } else if (role === "variable" || role === "plain" || role === "field" || role === "entry") {
    const target = span(
      node.field("left") ?? node.field("name") ?? node.field("key") ?? node.field("property"),
    );
    // A declaration without a value still declares.
    const value =
      span(node.field("right") ?? node.field("value")) ?? (target && { ...target, text: "", end: 0 });
    const declares = role !== "variable" || !/attribute|subscript/.test(target?.kind ?? "");
    if (target && value) scope.assignments.push({ target, value, owner, form: declares ? role : "plain" });
  }
}
