import { type CallSite, type Extent, type Reference, type Scope, within } from "./syntax.js";

/** One part of an expression that has a value, with what that value is taken from. */
export type Operand =
  | { is: "function"; body: Scope }
  | { is: "name"; mention: Reference }
  | { is: "literal"; type: string }
  | { is: "member"; of: Operand; name: string }
  | { is: "element"; of: Operand }
  | { is: "call"; of: Operand; call: CallSite };

const MEMBER = /\s*[?!]?\.\s*(#?[\w$]+)/y;

/** A function's calls and subscripts, by where the expression that they apply to ends. */
const suffixes = new WeakMap<Scope, Map<number, CallSite | number>>();

function suffixesIn(scope: Scope): Map<number, CallSite | number> {
  const known = suffixes.get(scope);
  if (known) return known;
  const found = new Map<number, CallSite | number>([
    ...scope.subscripts.map(({ object, key }) => [object.end, key.end + 1] as const),
    // `new Date` has no brackets to step over.
    ...scope.calls
      .filter(({ end, callee }) => end > callee.end)
      .map((call) => [call.callee.end, call] as const),
  ]);
  suffixes.set(scope, found);
  return found;
}

/**
 * The outermost operands: `a.b()` and `c` in `a.b(x) ?? c`, or in `[a.b(x), c]`.
 * A Go literal is one operand if `isClass` knows its type, and otherwise a list of what is in it.
 */
export function operandsIn(span: Extent, isClass: (type: string) => boolean): Operand[] {
  const { scope } = span;
  const heads = [
    ...within(scope.literals, span)
      .filter(({ type }) => isClass(type))
      .map(({ start, end, type }) => ({ start, end, operand: { is: "literal", type } as Operand })),
    ...within(scope.children, span).map((body) => ({
      start: body.start,
      end: body.end,
      operand: { is: "function", body } as Operand,
    })),
    ...within(scope.mentions, span).map((mention) => ({
      start: mention.start,
      end: mention.start + mention.name.length,
      operand: { is: "name", mention } as Operand,
    })),
  ].sort((a, b) => a.start - b.start);
  const operands: Operand[] = [];
  let position = span.start;
  for (const head of heads) {
    if (head.start < position) continue;
    let { operand } = head;
    for (position = head.end; position < span.end; ) {
      const suffix = suffixesIn(scope).get(position);
      MEMBER.lastIndex = position;
      const name = suffix ? undefined : MEMBER.exec(scope.file.text)?.[1];
      if (name) [operand, position] = [{ is: "member", of: operand, name }, MEMBER.lastIndex];
      else if (typeof suffix === "number") [operand, position] = [{ is: "element", of: operand }, suffix];
      else if (suffix) [operand, position] = [{ is: "call", of: operand, call: suffix }, suffix.end];
      else break;
    }
    operands.push(operand);
  }
  return operands;
}
