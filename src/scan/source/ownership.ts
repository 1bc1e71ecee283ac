import { traceUnchecked } from "./checks.js";
import type { Flows } from "./flows.js";
import { argumentsOf, type Entries } from "./handlers.js";
import type { Program } from "./program.js";
import { accessPathOf, type CallSite, type Extent, type Reference, type SourceRange } from "./syntax.js";

const PRINCIPAL =
  /principal|owner|auth_?info|\bauth\b|user(?!_?agent)|subject|\bsub\b|tenant|caller|claims|access_?token|TokenInfo|identity/i;
const CHECKS_OWNER = /owne[dr]|owns|authori[sz]|belongs/i;
const KEEPS_VALUE =
  /parse|valid|normali[sz]e|arg|param|key|^(String|Number|str|int|trim|strip|lower|toLowerCase|toString|join|format|Sprintf|Trim\w*|ToLower|Unmarshal|Marshal|Decode|model_dump|dict|cast|UUID|(Require|Get)(String|Int|Float))$/i;
/** The parts of a Go request that the model does not write. */
const NOT_ARGUMENTS = /^\w+\.(Extra|Session|Header|GetExtra|GetSession)\b/;

export type Ownership = ReturnType<typeof traceOwnership>;

/** Tells which values the model wrote, and where one is used with no regard to who is calling. */
export function traceOwnership(entries: Entries, program: Program, flows: Flows) {
  const fromModel = {
    starts: argumentsOf(entries, program),
    skips: (mention: Reference) =>
      mention.scope.file.language === "go" && NOT_ARGUMENTS.test(accessPathOf(mention)),
  };
  const written = flows.trace({ ...fromModel, consumes: (call) => !keepsValue(call, program) });
  // This includes what was looked up or computed with an argument.
  const derived = flows.trace(fromModel);
  // A user id that the model passes as an argument is not a principal.
  const fromAuth = flows.trace({
    starts: program.mentionsLike(PRINCIPAL).filter((mention) => !derived.holds(mention)),
    held: "context",
  });

  const isDerived = (span: Extent) => derived.in(span).length > 0;
  const carries = (call: CallSite) => call.args.some(isDerived);
  const isUnchecked = traceUnchecked(entries, program, {
    isSubject: isDerived,
    isCaller: (span) => fromAuth.in(span).some((mention) => !derived.holds(mention)),
    carries,
    others: ({ calls }) => calls.filter((call) => CHECKS_OWNER.test(call.method) && carries(call)),
  });
  return {
    isWritten: written.holds,
    isDerived: derived.holds,
    fromModel: written.in,
    isUnchecked: (key: SourceRange) => isUnchecked(key) && fromAuth.in(key).length === 0,
  };
}

/**
 * Parsing, converting as in Go's `BasketID(text)`, and Python's `arguments.get("id")` and `Input(**arguments)`.
 * A function of the program is judged by what it returns.
 */
export function keepsValue(call: CallSite, program: Program): boolean {
  const { method, args } = call;
  return (
    KEEPS_VALUE.test(method) ||
    /^(?!New|Get)[A-Z]\w*ID$/.test(method) ||
    (method === "get" && !args.some(({ kind }) => /object|keyword_argument/.test(kind))) ||
    args[0]?.kind === "dictionary_splat" ||
    (program.callees(call).length > 0 && !program.classMadeBy(call))
  );
}
