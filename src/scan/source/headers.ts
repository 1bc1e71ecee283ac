import type { Program } from "./program.js";
import {
  accessPathOf,
  lastName,
  mentionsIn,
  objectOfCall,
  type Reference,
  type Scope,
  type SourceRange,
  within,
} from "./syntax.js";

/** `credential` is a service's own header, such as `X-Api-Key`. `configured` is one whose name the code does not give. */
export type HeaderKind = "authorization" | "credential" | "configured";

const NAMES_AUTHORIZATION = /(authorization_?header|header_?authorization|auth_?header_?name)\)?$/i;
const CREDENTIAL = /^(?!.*(csrf|xsrf|idempot|page))[\w-]*(token|api[-_]?key|access[-_]key|authorization)$/i;
const MAX_ORIGINS = 40;

/** The headers that a function reads from a request that the server was sent. */
export function headersRead(scope: Scope, program: Program): [Reference, HeaderKind][] {
  const { calls, subscripts, mentions, name } = scope;
  // A transport is given the server's own requests.
  if (/^(RoundTrip|(async_)?auth_flow|handle_(async_)?request)$/.test(name ?? "") && !servesRequest(scope))
    return [];
  const reads: [SourceRange, SourceRange | undefined][] = [
    ...calls
      .filter(
        ({ method, callee }) =>
          /^get|header|^Values$/i.test(method) && /header|^req(uest)?\.get$/i.test(callee.text.slice(-80)),
      )
      .map((call): [SourceRange, SourceRange | undefined] => [
        call,
        call.args.find((arg) => !/^(req\w*|.*headers)$/i.test(arg.text)),
      ]),
    ...subscripts
      .filter(
        ({ use, object, key }) =>
          use === "read" && (/header/i.test(object.text.slice(-80)) || /^.authorization.$/i.test(key.text)),
      )
      .map(({ object, key }): [SourceRange, SourceRange] => [object, key]),
  ];
  const found = reads.flatMap(([read, name]): [Reference, HeaderKind][] => {
    const [kind, [mention]] = [name && kindOf(name, program), mentionsIn(read)];
    return kind && mention ? [[mention, kind]] : [];
  });
  for (const mention of mentions) {
    if (mention.name === "headers" && /^headers\??\.authorization\b/.test(accessPathOf(mention)))
      found.push([mention, "authorization"]);
  }
  return found.filter(([mention]) => isIncoming(mention, program));
}

const servesRequest = ({ params }: Scope) =>
  params.some(({ text, type }) => /^(res|(call_)?next|send)$/.test(text) || type === "http.ResponseWriter");

/** Headers that the function made itself are those of its own request, or of the answer to it. */
function isIncoming(mention: Reference, program: Program): boolean {
  if (/^(resp?|response)$/.test(mention.name)) return false;
  const variable = program.variable(mention);
  if (!variable) return /^(get_|getHeader|req)|request/i.test(accessPathOf(mention));
  return variable.values
    .slice(0, 8)
    .every(
      ({ text }) =>
        /^(None|undefined)?$|req|scope|get_http|get_context|headers?$|\.WithContext\(/i.test(
          text.slice(0, 80),
        ) && !/^(http\.New|\{|await )|\.Clone\(/.test(text),
    );
}

/** The values that a function puts into the headers of a request. */
export function headersSent(scope: Scope, program: Program): [SourceRange, HeaderKind][] {
  const { assignments, calls, subscripts, params } = scope;
  // Middleware may rewrite the headers of the request that it was given, or set those of its answer.
  const isServed = (object: string) =>
    servesRequest(scope) && params.some(({ text }) => object.startsWith(`${text}.`) || object === text);
  const keys = new Map(subscripts.map(({ object, key }) => [object.start, key]));
  const sent: [value: SourceRange | undefined, kind: HeaderKind | undefined][] = [];
  const inHeaders = (object: string, name: SourceRange) => {
    if (/header/i.test(object.slice(-80))) return kindOf(name, program);
    return /^authorization$/i.test(program.stringAt(name) ?? "") ? "authorization" : undefined;
  };

  for (const { target, value, form, owner } of assignments) {
    if (form === "variable" || form === "field" || isServed(target.text)) continue;
    const key = form === "plain" && keys.get(target.start);
    if (key) sent.push([value, inHeaders(target.text, key)]);
    else if (form === "plain" && /headers?\b.*\.authorization$/i.test(target.text))
      sent.push([value, "authorization"]);
    else if (form === "entry" && (scope.file.language !== "go" || /map|Header/.test(owner ?? "")))
      sent.push([value, kindOfEntry(target, value, program)]);
  }
  for (const call of calls) {
    const [name, value] = call.args;
    if (
      name &&
      /^(set|append|add|setHeader|add_header|setdefault|SetHeaderParam)$/i.test(call.method) &&
      !isServed(objectOfCall(call))
    )
      sent.push([value, inHeaders(call.callee.text, name)]);
  }
  return sent.flatMap(([value, kind]) => (value && kind ? [[value, kind]] : []));
}

/** Any object may have a `token`. Only headers have names such as `X-Api-Key`. */
function kindOfEntry(target: SourceRange, value: SourceRange, program: Program): HeaderKind | undefined {
  const { kind, text, scope, end } = target;
  const isComputed =
    kind === "computed_property_name" ||
    (scope.file.language !== "script" && kind !== "string" && scope.file.text[end] === ":");
  if (isComputed) {
    if (value.text.includes("Bearer ")) return "authorization";
    const found = kindOf({ ...target, text: text.replace(/^\[|\]$/g, "") }, program);
    return found === "authorization" || /header/i.test(text) ? found : undefined;
  }
  // `{ authorization }` and `authorization=…` are as often a function's options.
  if (target === value || scope.file.text[end] === "=") return undefined;
  const name = lastName(text);
  return /^authorization$|-/i.test(name) ? kindOfName(name) : undefined;
}

const kindOfName = (name: string) =>
  /^authorization$/i.test(name) ? "authorization" : CREDENTIAL.test(name) ? "credential" : undefined;

function kindOf(name: SourceRange, program: Program): HeaderKind | undefined {
  const constant = program.stringAt(name);
  if (constant) return kindOfName(constant);
  // Where a library's constant names the header, the constant's own name decides.
  if (NAMES_AUTHORIZATION.test(name.text.slice(-60))) return "authorization";
  const head = /^[\w$]+/.exec(name.text)?.[0] ?? "";
  if (
    /string/.test(name.kind) ||
    (name.text.includes(".") &&
      !/^(this|self)$/.test(head) &&
      !program.variable({ ...name, name: head }) &&
      /^\w+\.[A-Z]/.test(name.text) &&
      program.members.named(lastName(name.text)).length === 0)
  )
    return undefined;
  const names = possibleNames(name, program);
  const kinds = names.map(kindOfName);
  if (kinds.includes("authorization")) return "authorization";
  if (kinds.includes("credential")) return "credential";
  return names.length > 0 ? undefined : "configured";
}

/** The headers' names among the strings that a value may come from: defaults, lists and arguments. */
function possibleNames(name: SourceRange, program: Program): string[] {
  const origins = new Set([name]);
  const add = (spans: SourceRange[]) => {
    for (const span of spans.slice(0, MAX_ORIGINS))
      if (origins.size < MAX_ORIGINS && span.text.length < 300) origins.add(span);
  };
  for (const { text, scope, ...span } of origins) {
    const paths =
      text
        .replace(/(["']).*?\1/g, "")
        .replace(/\.?[\w$]+\(/g, " ")
        .match(/[\w$.?]+/g) ?? [];
    for (const path of paths) {
      const last = lastName(path);
      const variable =
        last === path ? program.variable({ name: last, scope }) : program.variables.named(last)[0];
      const member = last === path ? variable?.member : last;
      if (member)
        add(
          program.members
            .named(member)
            .slice(0, MAX_ORIGINS)
            .map(({ value }) => value),
        );
      else if (variable) add(program.argumentsFor(variable));
      add(variable?.values ?? []);
    }
    for (const call of within(scope.calls, { ...span, scope }))
      add(program.callees(call).flatMap(({ returns }) => returns));
  }
  const strings = [...origins].flatMap(({ text }) => [...text.matchAll(/["'`]([A-Za-z][A-Za-z-]+)["'`]/g)]);
  return strings
    .map(([, string = ""]) => string)
    .filter((string) => /-|^[A-Z][a-z]|^authorization$/.test(string));
}
