import type { Entries } from "./handlers.js";
import type { Program } from "./program.js";
import { reachable } from "./reachable.js";
import { type CallSite, type Extent, type Scope, type SourceRange, within } from "./syntax.js";
import { MAX_NAMESAKES } from "./values.js";

/** What a rule takes for a check of the caller. */
export interface CallerCheck {
  /** Whether a value is the one that needs checking, or comes from it. */
  isSubject(span: Extent): boolean;
  isCaller(span: Extent): boolean;
  /** Whether a call passes the subject on. */
  carries(call: CallSite): boolean;
  /** A function's checks that are of some other kind. */
  others(scope: Scope): Extent[];
}

const CHECKS =
  /^_?([aA]ssert|[cC]heck|[vV]erify|[eE]nsure|[rR]equire|[vV]alidate|guard|[aA]uthori[sz]e|(can|is)[A-Z_])/;
const COMPARES = /[!=]=|\b(in|is)\b|\w\(.*\)/s;
const JOINS = /&&|\|\||\b(and|or)\b/g;

/** Tells whether a tool call can get to some code without the subject being compared with the caller. */
export function traceUnchecked(
  { handlers, middleware, all }: Entries,
  program: Program,
  { isSubject, isCaller, carries, others }: CallerCheck,
): (span: Extent) => boolean {
  const joins = ({ callee, args }: CallSite) => [callee, ...args].some(isSubject) && args.some(isCaller);
  const compares = (test: SourceRange) =>
    termsOf(test).some((term) => COMPARES.test(term.text) && isSubject(term) && isCaller(term)) ||
    within(test.scope.calls, test).some(joins);
  const ownChecks = memoized((scope) => [
    ...[...scope.conditions, ...scope.returns.filter(isTest)].filter(compares),
    ...others(scope),
  ]);
  const isCheck = (call: CallSite) =>
    (CHECKS.test(call.method) && joins(call)) ||
    (program.callees(call).some((callee) => !all.has(callee) && ownChecks(callee).length > 0) &&
      program.callees(call).length <= MAX_NAMESAKES &&
      call.args.some(isSubject));
  /** A check in one case of a `switch` is for that case alone. */
  const checkedParts = memoized((scope) => {
    const parts = [...ownChecks(scope), ...scope.calls.filter(isCheck)].map(
      (check) => scope.branches.findLast((branch) => covers(branch, check.start)) ?? scope,
    );
    return [...new Set(parts)];
  });
  const isChecked = ({ scope, start }: Pick<Extent, "scope" | "start">) =>
    checkedParts(scope).some((part) => covers(part, start));
  const checksAll = (scope: Scope) => checkedParts(scope).includes(scope);

  if (middleware.some(checksAll)) return () => false;
  const isGuarded = (scope: Scope) => {
    const handler = handlers.get(scope);
    if (handler?.wrappers.some(checksAll)) return true;
    const callers = handler && !handler.registered ? program.callers(scope) : [];
    if (callers.length > 0 && callers.every(isChecked)) return true;
    return !!scope.parent && !handler && isChecked({ scope: scope.parent, start: scope.start });
  };
  const reached = reachable(
    all,
    program,
    (call) => !isChecked(call) && carries(call),
    (scope) => !checksAll(scope) && !isGuarded(scope),
  );
  return (span) => reached.has(span.scope) && !isChecked(span);
}

const covers = ({ start, end }: Pick<Extent, "start" | "end">, position: number) =>
  start <= position && position < end;

const isTest = ({ kind, text }: SourceRange) =>
  /binary_expression|comparison|boolean/.test(kind) && /[!=]=|\bin\b/.test(text.slice(0, 300));

/** `a && b` tests two things, and compares neither with the other. */
function termsOf(test: SourceRange): SourceRange[] {
  const ends = [...test.text.matchAll(JOINS)].map(({ index }) => index);
  return [...ends, test.text.length].map((end, index) => {
    const start = ends[index - 1] ?? 0;
    return {
      ...test,
      text: test.text.slice(start, end).slice(0, 300),
      start: test.start + start,
      end: test.start + end,
    };
  });
}

function memoized<T>(compute: (scope: Scope) => T): (scope: Scope) => T {
  const known = new Map<Scope, T>();
  return (scope) => {
    if (!known.has(scope)) known.set(scope, compute(scope));
    return known.get(scope) as T;
  };
}
