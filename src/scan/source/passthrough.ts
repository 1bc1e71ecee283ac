import type { Draft } from "../finding.js";
import type { Flows, Trace } from "./flows.js";
import type { HeaderKind } from "./header-names.js";
import { headersRead, headersSent } from "./headers.js";
import { at } from "./place.js";
import type { Program } from "./program.js";
import { accessPathOf, memberOf, objectOfCall, type Scope, type SourceRange, within } from "./syntax.js";
import { incomingTokens, traceToken } from "./tokens.js";

const CREDENTIAL = /^(\w*token|(token_?)?auth|api_?key|password|credentials?)$/i;
const CONNECTS =
  /^((?!AccessToken|AuthInfo|\w*Error$)[A-Z]|(connect|driver|login|init|configure)$|create_?\w*([cC]lient|[cC]onnection|[pP]ool)$)/;
/** `BearerAuth`, `auth.bearer`, `set_access_token`, `from_token` and their like. */
const MAKES_CREDENTIAL =
  /^(bearer|(new_?)?(bearer|token)_?auth\w*|(set|with|from|use)_?(o?auth|access|bearer|api)_?(token|key)|from_?token|create_client)$/i;
const TAKES_TOKEN =
  /^(New\w*(Client|Token|Credentials|Secret|Bearer)\w*|With(Auth|Bearer|Access)?Token|WithAPIKey|Set(Auth|Bearer)Token|setCredentials|\w*Client|Octokit|Github|Credentials)$/;
/** Asking the issuer about a token is how an opaque one is verified. */
const VERIFIES = /verif|validat|introspect|user_?info|exchange|revoke|^authenticate/i;
const ISSUER_ENDPOINT = /user_?info|introspect|token_?(info|url|endpoint)|\/token["'`]/i;
const ALL_HEADERS =
  /\b(req|request|requestInfo|get_http_request\(\))[?!]?\.headers(\.(items|entries)\(\))?$|^(r|req|request)(\.Extra)?\.Header(\.Clone\(\))?$/;
const SENDS = /^(fetch|get|post|put|patch|delete|request|stream|\w*Client|ClientSession|Do|NewRequest\w*)$/;

/** Follows the client's token to the requests that the server makes. */
export function* checkPassthrough(program: Program, flows: Flows): Generator<Draft> {
  const reads = program.scopes.flatMap((scope) => headersRead(scope, program));
  const readAs = (kind: HeaderKind) => reads.flatMap(([mention, read]) => (read === kind ? mention : []));
  const token = traceToken([...incomingTokens(program), ...readAs("authorization")], program, flows);
  const credential = traceToken(readAs("credential"), program, flows);
  const configured = traceToken(readAs("configured"), program, flows);
  const everything = traceAllHeaders(program, flows);

  for (const file of program.files) {
    const scopes = file.scopes.filter((scope) => !verifies(scope, program));
    const sent = scopes.flatMap((scope) => headersSent(scope, program));
    const named = sent.flatMap(([value, kind]) => (kind === "configured" ? [] : value));
    const unnamed = sent.flatMap(([value, kind]) => (kind === "configured" ? value : []));
    const first = (values: SourceRange[], trace: Trace) => values.find((value) => trace.in(value).length > 0);

    const certain = named.filter((value) => token.in(value).length > 0);
    for (const value of certain) {
      const isKept = onlyPrepares(value.scope);
      const message = isKept
        ? "Middleware keeps the client's own token among headers, which may be sent on later."
        : "The client's own token is put into a header of another request.";
      yield { rule: "token-passthrough", ...(isKept && { severity: "medium" }), message, ...at(value) };
    }
    const inUrl = first(
      scopes.flatMap((scope) => queryTokens(scope, program)),
      token,
    );
    if (inUrl) {
      const message = "The client's own token is put into the URL of another request.";
      yield { rule: "token-passthrough", message, ...at(inUrl) };
    }
    if (certain.length > 0) continue;

    const handed = scopes.flatMap((scope) => libraryCredentials(scope, program));
    // A file that names the header most likely takes it out.
    const copied = /["']authorization["']/i.test(file.text)
      ? []
      : scopes.flatMap((scope) => headerSets(scope, program));
    const likely = [
      [first(handed, token), "The client's own token is handed to a library, which may send it on."],
      [first(unnamed, token), "The client's own token is put into a header that a setting names."],
      [
        first([...named, ...handed], credential),
        "A key that the client sends in a header is passed on to another service.",
      ],
      [
        first([...named, ...unnamed], configured),
        "The client's headers that a setting names are passed on, and its token may be in one.",
      ],
      [first(copied, everything), "All of the client's headers are passed on, and its token with them."],
    ] as const;
    const [value, message] = likely.find(([found]) => found) ?? [];
    if (value && message) yield { rule: "token-passthrough", severity: "medium", message, ...at(value) };
  }
}

/** Middleware that makes no request, and no client, only leaves headers for the code after it. */
function onlyPrepares({ params, calls }: Scope): boolean {
  return (
    params.some(({ text }) => /^(call_)?next$/.test(text)) &&
    !calls.some(({ callee }) =>
      /fetch|axios|got\b|http|client|proxy|forward|send|requests\.|\b(post|request)$/i.test(
        callee.text.slice(-60),
      ),
    )
  );
}

function verifies({ name, parent, calls }: Scope, program: Program): boolean {
  const withValues = (arg: SourceRange) => [
    arg,
    ...(arg.kind === "identifier" ? (program.variablesIn(arg)[0]?.values.slice(0, 2) ?? []) : []),
  ];
  return (
    VERIFIES.test(name ?? parent?.name ?? "") ||
    calls.some(
      ({ method, args }) =>
        /^(fetch|get|post|NewRequest\w*)$/.test(method) &&
        args
          .flatMap(withValues)
          .some(
            ({ kind, text }) => !/object|dictionary/.test(kind) && ISSUER_ENDPOINT.test(text.slice(0, 200)),
          ),
    )
  );
}

/** The request's headers as a whole, until one is picked from them. */
function traceAllHeaders(program: Program, flows: Flows): Trace {
  const starts = new Set(program.mentionsLike(ALL_HEADERS));
  return flows.trace({
    starts,
    consumes: (call) =>
      program.callees(call).length === 0 &&
      !/^(dict|items|entries|fromEntries|copy|Clone|Headers)$/.test(call.method),
    skips: (mention) => {
      const path = accessPathOf(mention);
      const isPicked = /^(\[|\.[gG]et\(|\()/.test(
        mention.scope.file.text.slice(mention.start + path.length, mention.start + path.length + 5),
      );
      return isPicked || (!starts.has(mention) && !/^(headers?)?$/i.test(memberOf(mention) ?? ""));
    },
  });
}

/** What a request is given for its headers, as a whole or in a loop. */
function headerSets(scope: Scope, program: Program): SourceRange[] {
  const sends = scope.calls.filter((call) => SENDS.test(call.method) && program.callees(call).length === 0);
  const given = scope.assignments.filter(({ target }) => /^headers$|\.Header$/.test(target.text));
  const options = given.flatMap(({ form, value }) => (form === "entry" ? value : []));
  const oneByOne = sends.some(({ method }) => /^(fetch|Do|NewRequest\w*)$/.test(method))
    ? headersSent(scope, program)
    : [];
  return [
    ...given.flatMap(({ target, value }) => (target.text === "headers" ? [] : value)),
    ...sends.flatMap((call) => within(options, call)),
    ...oneByOne.flatMap(([value, kind]) => (kind === "configured" ? value : [])),
  ];
}

/** RFC 6750's `access_token` parameter, in a string or set by name. */
function queryTokens({ assignments, calls }: Scope, program: Program): SourceRange[] {
  const written = assignments.flatMap(({ value }) => {
    const found = /string/.test(value.kind) && /[?&]access_token=\$?\{[^}]*\}/.exec(value.text);
    return found
      ? { ...value, start: value.start + found.index, end: value.start + found.index + found[0].length }
      : [];
  });
  const set = calls.filter(
    (call) =>
      /^(set|append|add)$/i.test(call.method) &&
      /searchParams$|query/i.test(objectOfCall(call)) &&
      call.args[0] &&
      program.stringAt(call.args[0]) === "access_token",
  );
  return [...written, ...set.flatMap(({ args }) => args[1] ?? [])];
}

/** The arguments of a library's client, and the credentials in the options of one of its types. */
function libraryCredentials({ calls, assignments, file }: Scope, program: Program): SourceRange[] {
  const foreign = calls.filter((call) => program.callees(call).length === 0 && !program.classMadeBy(call));
  const entries = assignments.filter(({ form, target }) => form === "entry" && CREDENTIAL.test(target.text));
  const values = entries.map(({ value }) => value);
  const options =
    file.language === "go"
      ? entries
          .filter(({ owner = "" }) => /^\w+\.(Config|Token|\w*Options)$/.test(owner))
          .map(({ value }) => value)
      : foreign.filter(({ method }) => CONNECTS.test(method)).flatMap((call) => within(values, call));
  return [
    ...foreign.flatMap(({ method, args }) =>
      TAKES_TOKEN.test(method) || MAKES_CREDENTIAL.test(method) ? args : [],
    ),
    ...options,
  ];
}
