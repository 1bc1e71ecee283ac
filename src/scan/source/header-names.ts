import type { Program } from "./program.js";
import { lastName, type Scope, type SourceRange, within } from "./syntax.js";

/** `credential` is a service's own header, such as `X-Api-Key`. `configured` is one whose name the code does not give. */
export type HeaderKind = "authorization" | "credential" | "configured";

const NAMES_AUTHORIZATION = /(authorization_?header|header_?authorization|auth_?header_?name)\)?$/i;
const CREDENTIAL = /^(?!.*(csrf|xsrf|idempot|page))[\w-]*(token|api[-_]?key|access[-_]key|authorization)$/i;
const HEADER_NAME = /["'`](authorization|[A-Z][a-z]+|[A-Za-z]+(?:-[A-Za-z]+)+)["'`]/g;
const MAX_ORIGINS = 40;

export function kindOfHeader(name: string): HeaderKind | undefined {
  if (/^authorization$/i.test(name)) return "authorization";
  return CREDENTIAL.test(name) ? "credential" : undefined;
}

/** Of the header that an expression names. Nothing if that cannot hold a token. */
export function kindOfHeaderAt(name: SourceRange, program: Program): HeaderKind | undefined {
  const constant = program.stringAt(name);
  if (constant) return kindOfHeader(constant);
  // Where a library's constant names the header, the constant's own name decides.
  if (NAMES_AUTHORIZATION.test(name.text.slice(-60))) return "authorization";
  const origins = originsOf(name, program);
  if (/string/.test(name.kind) || (origins.length === 1 && /^\w+\.[A-Z]\w*$/.test(name.text)))
    return undefined;

  const names = origins.flatMap(({ text }) => [...text.matchAll(HEADER_NAME)]);
  const kinds = names.map(([, one = ""]) => kindOfHeader(one));
  if (kinds.includes("authorization")) return "authorization";
  if (kinds.includes("credential")) return "credential";
  return names.length > 0 ? undefined : "configured";
}

/** The short expressions that a value may come from: defaults, lists, arguments and what helpers return. */
function originsOf(value: SourceRange, program: Program): SourceRange[] {
  const origins = new Set([value]);
  for (const span of origins) {
    const paths = span.text.replace(/(["']).*?\1|\.?[\w$]+\(/g, " ").match(/[\w$.?]+/g) ?? [];
    const earlier = [
      ...paths.flatMap((path) => givenTo(path, span.scope, program)),
      ...within(span.scope.calls, span).flatMap((call) => program.callees(call)[0]?.returns ?? []),
    ];
    for (const origin of earlier) {
      if (origins.size < MAX_ORIGINS && origin.text.length < 300) origins.add(origin);
    }
  }
  return [...origins];
}

function givenTo(path: string, scope: Scope, program: Program): SourceRange[] {
  const name = lastName(path);
  const variable = name === path ? program.variable({ name, scope }) : program.variables.named(name)[0];
  const member = name === path ? variable?.member : name;
  const members = member ? program.members.named(member).slice(0, MAX_ORIGINS) : [];
  const passed = variable && !member ? program.argumentsFor(variable) : [];
  return [...members.map(({ value }) => value), ...passed.slice(0, MAX_ORIGINS), ...(variable?.values ?? [])];
}
