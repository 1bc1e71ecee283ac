import type { Program } from "./program.js";
import type { CallSite, Scope } from "./syntax.js";

/** The functions that run below some roots. `follows` can leave calls out, and `enters` functions. */
export function reachable(
  roots: Iterable<Scope>,
  program: Program,
  follows: (call: CallSite) => boolean = () => true,
  enters: (scope: Scope) => boolean = () => true,
): Set<Scope> {
  const seen = new Set(roots);
  const reached = new Set<Scope>();
  for (const scope of seen) {
    if (!enters(scope)) continue;
    reached.add(scope);
    for (const child of scope.children) seen.add(child);
    for (const call of scope.calls) {
      const callees = program.callees(call);
      if (callees.length > 0 && follows(call)) for (const callee of callees) seen.add(callee);
    }
  }
  return reached;
}

/** The code that runs only as the program starts: each file's own, `main`, and what nothing else calls. */
export function startup(program: Program): Set<Scope> {
  const once = new Set(program.scopes.filter(({ parent, name }) => !parent || name === "main"));
  const waiting = new Map<Scope, number>();
  for (const { calls } of once) {
    for (const callee of calls.flatMap((call) => program.callees(call))) {
      const left = (waiting.get(callee) ?? program.callers(callee).length) - 1;
      waiting.set(callee, left);
      if (left === 0) once.add(callee);
    }
  }
  return once;
}
