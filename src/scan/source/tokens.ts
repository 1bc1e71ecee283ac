import { splitWords } from "../infer/words.js";
import type { Flows, Trace } from "./flows.js";
import { isVerifier } from "./held.js";
import type { Program } from "./program.js";
import {
  accessPathOf,
  type CallSite,
  lastName,
  memberOf,
  mentionsIn,
  type Reference,
  type Scope,
  type SourceRange,
} from "./syntax.js";

const INCOMING_TOKEN =
  /\b(auth_?info|(req|request)\.auth|get_access_token\(\)|access_?token)[?!]?\.token\b|^(req|request|ctx|context|extra|c|get_http_\w+)\b.*header.*\bauthorization\b/i;
const HOLDS_TOKEN =
  /^(await )?(get_access_token|CurrentAccessToken)\(\)$|\bauth_?info$|^(req|request)\.auth$/i;
const HOLDS_HEADERS =
  /\b(req|request|requestInfo|scope|get_http_request\(\))\W.{0,8}headers\b|\bget_http_headers\(|^Header\(/;
const TRANSFORMS_TOKEN = /exchange|behalf|obo|verify|validate|introspect|sign|mint|lookup|hash|redact|mask/i;
/** Of a library's functions, those whose result still holds what went in. */
const KEEPS_TOKEN =
  /^(replace|slice|substring|substr|split|trim\w*|[lr]?strip|removeprefix|r?partition|match|exec|group|sub|decode|encode|toString|str|string|format|join|concat|at|pop|dict|items|entries|fromEntries|append|copy|Clone|assign|freeze|resolve|getattr|get|getStore|get_state|get_secret_value|header|Values?|Load|Sprintf|Split\w*|Cut\w*|Find(String)?Submatch|ReplaceAll(String)?|Fields|get_access_token|get_http_\w+|get_context|Context|GetExtra|TokenInfoFromContext)$/i;
const MAY_HOLD_TOKEN =
  /token|auth|bearer|key|jwt|credential|header|value|config|context|session|state|option|extra|^pat$|groups/i;
/** With FastMCP's OAuth proxies, `get_access_token()` gives the other service's token and not the client's. */
const SWAPS_TOKEN = /^(OAuthProxy|OIDCProxy|(GitHub|Google|Azure|Auth0|WorkOS|Discord)Provider)$/;

/** Where the client's token is taken from the SDK's auth info, or from the request as a member. */
export function incomingTokens(program: Program): Reference[] {
  const swapped = program.scopes.some(({ calls }) => calls.some(({ method }) => SWAPS_TOKEN.test(method)));
  return program.scopes.flatMap((scope) => [
    ...scope.mentions.filter((mention) => isIncomingToken(mention, program, swapped)),
    ...keptByVerifier(scope),
  ]);
}

/** A verifier may put the token into the auth info under a name of its own. What else it does with it is verifying. */
function keptByVerifier(scope: Scope): Reference[] {
  const token = isVerifier(scope) && scope.params.find(({ text }) => /token/i.test(text));
  const kept = token
    ? scope.assignments.filter(({ form, value }) => form === "entry" && value.text === token.text)
    : [];
  return kept.flatMap(({ value }) => mentionsIn(value));
}

function isIncomingToken(mention: Reference, program: Program, swapped: boolean): boolean {
  const path = accessPathOf(mention);
  // FastAPI's bearer scheme.
  if (path.endsWith(".credentials"))
    return /HTTPAuthorizationCredentials/.test(program.variable(mention)?.type ?? "");
  if (!/token|authorization/i.test(path) || (swapped && !/authorization/i.test(path))) return false;
  if (INCOMING_TOKEN.test(path)) return mention.scope.file.language !== "go";
  // Through a variable, or taken apart: `const { authorization } = req.headers`.
  const holder = /(^|\.)token\b/.test(path) ? HOLDS_TOKEN : /\bauthorization\b/i.test(path) && HOLDS_HEADERS;
  const values = holder ? (program.variable(mention)?.values.slice(0, 8) ?? []) : [];
  return !!holder && values.some(({ text }) => holder.test(text.slice(0, 80)));
}

/** Follows a token itself, and not what is looked up or obtained with it. */
export function traceToken(mentions: Reference[], program: Program, flows: Flows): Trace {
  const sources = new Set(flows.withResults(mentions));
  const trace = (allows: (member: string) => boolean) =>
    flows.trace({
      starts: sources,
      cleans: ({ method }) => transforms(method),
      consumes: (call) => program.callees(call).length === 0 && !keepsToken(call),
      skips: (mention) => {
        const member = sources.has(mention)
          ? undefined
          : (memberOf(mention) ?? program.variable(mention)?.member);
        return !!member && !allows(member);
      },
      held: "anywhere",
    });
  const broad = trace((member) => MAY_HOLD_TOKEN.test(member));
  if (sources.size === 0) return broad;
  // An object may hold the client's token beside another. So the names that it goes by are learnt first.
  const holds = (value: SourceRange) => broad.in(value).length > 0;
  const members = new Set(
    program.scopes.flatMap(({ name, assignments, returns }) => [
      ...assignments
        .filter(({ form, value }) => form !== "variable" && holds(value))
        .map(({ target }) => lastName(target.text.replace(/\]$/, ""))),
      // A getter.
      ...(name && returns.some(holds) ? [name] : []),
    ]),
  );
  const variables = new Set(
    program.scopes.flatMap(({ mentions }) =>
      mentions.filter((one) => broad.holds(one) && !program.variable(one)?.member).map(({ name }) => name),
    ),
  );
  return trace(
    (member) =>
      members.has(member) ||
      (/(token|key)$/i.test(member) ? variables.has(member) : MAY_HOLD_TOKEN.test(member)),
  );
}

/** By the start of a word, which `assign` is not. A function with `and` in its name does something else as well. */
function transforms(name: string): boolean {
  const words = TRANSFORMS_TOKEN.test(name) ? splitWords(name) : [];
  return words.some((word) => word.search(TRANSFORMS_TOKEN) === 0) && !words.includes("and");
}

/** An object that is built around it holds it too. */
function keepsToken({ method, args, scope }: CallSite): boolean {
  if (/^get$/i.test(method)) return !args.some(({ kind }) => /object|keyword_argument/.test(kind));
  return KEEPS_TOKEN.test(method) || (scope.file.language !== "go" && /^[A-Z]/.test(method));
}
