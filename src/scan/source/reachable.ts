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
