import type { SgNode } from "@ast-grep/napi";
import type { Form, Role } from "./grammars.js";
import { lastName, partsOf, readBranch, type Scope, type SourceRange, spanOf } from "./syntax.js";

/** What a call returns beside its value, to say whether it has one. */
const STATUS = /^(_|ok|exists?|found|nil|true|false|err\w*|\w+Err)$|^(fmt\.Errorf|errors\.\w+)\(/;
/** Calls that fill a variable through its address. */
const FILLS = /^(Bind|Unmarshal|Decode|Scan)/;

/** `Pool` in `*conn.Pool[T]`. */
export const typeName = (type: string) => lastName(type.replace(/\[.*\]$/, ""));

export function readGoSignature(node: SgNode, scope: Scope): void {
  const [receiver] = partsOf(node.field("receiver"));
  scope.receiver = receiver?.field("name")?.text();
  scope.owner = receiver && typeName(receiver.field("type")?.text() ?? "");
  for (const param of partsOf(node.field("parameters"))) {
    const type = param.field("type")?.text();
    const names = param.fieldChildren("name").filter((name) => name.isNamed());
    for (const name of names.length > 0 ? names : [param])
      scope.params.push({ ...spanOf(name, scope), type });
  }
  const results = node.field("result");
  // Named results are variables, and a bare `return` returns them.
  for (const result of results?.is("parameter_list") ? partsOf(results) : []) {
    readAssignment(result, "variable", scope);
    const name = result.field("name");
    if (name && !STATUS.test(name.text())) scope.returns.push(spanOf(name, scope));
  }
}

/** Puts a node into the shapes that the other languages have. */
export function readGoNode(node: SgNode, role: Role, scope: Scope, struct?: string): void {
  const span = (part: SgNode | null | undefined) => (part ? spanOf(part, scope) : undefined);
  if (role === "import") {
    const alias = node.field("name");
    const module = alias ? lastName(node.text()) : "";
    if (alias) scope.file.imports.set(alias.text(), { name: module, module });
  } else if (role === "literal") {
    scope.literals.push({ ...spanOf(node, scope), type: node.field("type")?.text() ?? "" });
  } else if (role === "call") {
    readCall(node, scope);
  } else if (role === "subscript") {
    const [object, key] = [span(node.field("operand")), span(node.field("index"))];
    const { end } = node.range();
    const written = scope.assignments.slice(-4).some(({ target }) => target.end === end.index);
    if (object && key) scope.subscripts.push({ object, key, use: written ? "write" : "read" });
  } else if (role === "condition") {
    const condition = span(node.field("condition"));
    if (!condition) return;
    scope.conditions.push(condition);
    readBranch(node, condition);
  } else if (role === "return") {
    const values = listOf(partsOf(node)[0], scope);
    scope.returns.push(...values.filter(({ text }) => !STATUS.test(text)));
  } else if (role === "entry") {
    const [target, value] = partsOf(node).map((element) => span(partsOf(element)[0]));
    const owner = node.parent()?.parent()?.field("type")?.text();
    if (target && value) scope.assignments.push({ target, value, form: "entry", owner });
  } else if (role === "variable" || role === "plain" || role === "field") {
    readAssignment(node, role, scope, struct);
  }
}

function readCall(node: SgNode, scope: Scope): void {
  const called = node.field("function");
  if (!called) return;
  // With two arguments or more, `f[T](…)` is parsed as a call of an element.
  const callee = spanOf((called.is("index_expression") && called.field("operand")) || called, scope);
  const args = partsOf(node.field("arguments")).map((arg) => spanOf(arg, scope));
  const call = { ...spanOf(node, scope), callee, method: lastName(callee.text), args };
  scope.calls.push(call);
  const [object, key] = args;
  if (callee.text === "delete" && object && key) scope.subscripts.push({ object, key, use: "delete" });
  for (const target of FILLS.test(call.method) ? args : []) {
    if (/^&\w+$/.test(target.text)) scope.assignments.push({ target, value: call, form: "plain" });
  }
  if (callee.text === "rand.Read" && object)
    scope.assignments.push({ target: object, value: call, form: "plain" });
}

function readAssignment(node: SgNode, form: Form, scope: Scope, owner?: string): void {
  if (node.is("inc_statement")) {
    const [target] = listOf(partsOf(node)[0], scope);
    if (target) scope.assignments.push({ target, value: spanOf(node, scope), form });
    return;
  }
  const names = node.fieldChildren("name").filter((name) => name.isNamed());
  const targets =
    names.length > 0 ? names.map((name) => spanOf(name, scope)) : listOf(node.field("left"), scope);
  // A declaration without a value stands for its type's zero value.
  const values = listOf(node.field("right") ?? node.field("value") ?? node.field("type"), scope);
  if (form === "field" && targets.length === 0)
    scope.file.classes
      .at(-1)
      ?.bases.push(...values.filter(({ text }) => !text.includes(".")).map(({ text }) => typeName(text)));
  for (const [index, target] of targets.entries()) {
    const value = values[index] ?? (STATUS.test(target.text) ? { ...target, text: "", end: 0 } : values[0]);
    if (value) scope.assignments.push({ target, value, form, owner });
  }
}

function listOf(node: SgNode | null | undefined, scope: Scope): SourceRange[] {
  const parts = node?.is("expression_list") ? partsOf(node) : node ? [node] : [];
  return parts.map((part) => {
    const span = spanOf(part, scope);
    return /^&[\w.]+\{/.test(span.text.slice(0, 80)) ? { ...span, kind: "object" } : span;
  });
}
