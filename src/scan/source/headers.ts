import { type HeaderKind, kindOfHeader, kindOfHeaderAt } from "./header-names.js";
import type { Program } from "./program.js";
import {
  type Assignment,
  accessPathOf,
  lastName,
  mentionsIn,
  objectOfCall,
  type Reference,
  type Scope,
  type SourceRange,
} from "./syntax.js";

/** A client's transport is given the server's own requests. */
const IN_TRANSPORT = /^(RoundTrip|(async_)?auth_flow|handle_(async_)?request)$/;
const FROM_REQUEST = /req|scope|get_http|get_context|headers?$|\.WithContext\(/i;
const MADE_HERE = /^(http\.New|await )|^\{(?!.* for )|\.Clone\(/s;
const GETS = /^(get|getlist|Values|header|get_?header)$/i;
const GETS_HEADER = /^(?!set|add|with|del|remove|append|has)\w*header(_?value)?$/i;
const SETS = /^(set|append|add|setHeader|add_header|setdefault|SetHeaderParam)$/i;

const hasHeaders = (path: string) => /header|^req(uest)?\.get$/i.test(path.slice(-80));

const isRequest = ({ text }: SourceRange) => /^(r|c|ctx|req\w*|.*headers|\w+\.Header)$/.test(text.slice(-80));

const servesRequest = ({ params }: Scope) =>
  params.some(({ text, type }) => /^(res|(call_)?next|send)$/.test(text) || type === "http.ResponseWriter");

/** The headers that a function reads from a request that the server was sent. */
export function headersRead(scope: Scope, program: Program): [Reference, HeaderKind][] {
  const { calls, subscripts, mentions, params, name = "" } = scope;
  if (IN_TRANSPORT.test(name) && !servesRequest(scope)) return [];
  const found: [Reference, HeaderKind][] = [];
  const read = (mention: Reference | undefined, kind: HeaderKind | undefined) => {
    if (mention && kind && isIncoming(mention, program)) found.push([mention, kind]);
  };
  const readBy = (span: SourceRange, key: SourceRange | undefined) => {
    // A helper that reads any header counts where it is called.
    const isHelper = hasHeaders(name) && params.some(({ text }) => key?.text.split(".")[0] === text);
    if (key && !isHelper) read(mentionsIn(span)[0], kindOfHeaderAt(key, program));
  };

  for (const call of calls) {
    const { method, callee, args } = call;
    if (GETS.test(method) && hasHeaders(callee.text))
      readBy(
        call,
        args.find((arg) => !isRequest(arg)),
      );
    else if (GETS_HEADER.test(method))
      readBy(
        call,
        args.find((arg) => program.stringAt(arg)),
      );
  }
  for (const { use, object, key } of subscripts) {
    if (use === "read" && (hasHeaders(object.text) || /^.authorization.$/i.test(key.text)))
      readBy(object, key);
  }
  for (const mention of mentions) {
    if (/\bheaders[?!]?\.authorization\b/i.test(accessPathOf(mention))) read(mention, "authorization");
  }
  for (const mention of pickedInLoop(scope, program)) found.push([mention, "authorization"]);
  return found;
}

/** `value` after `if name == b"authorization":`, in `for name, value in scope["headers"]`. */
function pickedInLoop(scope: Scope, program: Program): Reference[] {
  return scope.conditions.flatMap((test) => {
    if (!/===? *b?["']authorization["']\)?$/i.test(test.text)) return [];
    const [name] = program.variablesIn(test);
    const [list] = name?.values ?? [];
    if (!list || !FROM_REQUEST.test(list.text.slice(0, 80))) return [];
    const [nextLine = ""] = /^.*\n?.*/.exec(scope.file.text.slice(test.end, test.end + 200)) ?? [];
    return mentionsIn({ scope, start: test.end, end: test.end + nextLine.length }).filter((mention) => {
      const variable = program.variable(mention);
      return variable !== name && variable?.values[0] === list;
    });
  });
}

/** Headers that the function made itself are those of its own request, or of the answer to it. */
function isIncoming(mention: Reference, program: Program): boolean {
  if (/^(resp?|response)$/.test(mention.name)) return false;
  const variable = program.variable(mention);
  if (!variable) return /^(get_|getHeader|req)|request/i.test(accessPathOf(mention));
  const values = variable.values.slice(0, 8).map(({ text }) => text.slice(0, 120));
  if (variable.isParameter || values.length === 0) return !values.some((text) => text.startsWith("http.New"));
  return values.some((text) => FROM_REQUEST.test(text) && !MADE_HERE.test(text));
}

/** The values that a function puts into the headers of a request. */
export function headersSent(scope: Scope, program: Program): [SourceRange, HeaderKind][] {
  const { assignments, calls, subscripts, params } = scope;
  // Middleware may rewrite the headers of the request that it was given, or set those of its answer.
  const served = servesRequest(scope) ? params.map(({ text }) => text) : [];
  const isServed = (path: string) => served.includes(path.split(".", 1)[0] ?? "");
  const keys = new Map(subscripts.map(({ object, key }) => [object.start, key]));
  const found: [SourceRange, HeaderKind][] = [];
  const send = (value: SourceRange | undefined, kind: HeaderKind | undefined) => {
    if (value && kind) found.push([value, kind]);
  };
  const sendIn = (object: string, key: SourceRange, value: SourceRange | undefined) => {
    if (hasHeaders(object)) send(value, kindOfHeaderAt(key, program));
    else if (program.stringAt(key) === "Authorization") send(value, "authorization");
  };

  for (const assignment of assignments) {
    const { target, value, form } = assignment;
    if (form === "entry") send(value, kindOfEntry(assignment, program));
    if (form !== "plain" || isServed(target.text)) continue;
    const key = keys.get(target.start);
    if (key) sendIn(target.text, key, value);
    else if (/headers?\b.*\.authorization$/i.test(target.text)) send(value, "authorization");
  }
  for (const call of calls) {
    const [key, value] = call.args;
    // Node's `setHeader` is mostly for answers.
    const isAnswer = call.method === "setHeader" && key?.kind !== "string";
    if (key && SETS.test(call.method) && !isAnswer && !isServed(objectOfCall(call)))
      sendIn(call.callee.text, key, value);
  }
  return found;
}

/** Any object may have a `token` or an `authorization`. Only headers have `Authorization` or `X-Api-Key`. */
function kindOfEntry({ target, value, owner = "" }: Assignment, program: Program): HeaderKind | undefined {
  const { kind, text, scope, start, end } = target;
  const { language, text: code } = scope.file;
  const isKeyword = target === value || code[end] === "=";
  if (isKeyword || (language === "go" && !/map|Header/.test(owner))) return undefined;
  const isBearer = value.text.includes("Bearer ");
  if (kind === "computed_property_name" || (language !== "script" && kind !== "string")) {
    const found = isBearer
      ? "authorization"
      : kindOfHeaderAt({ ...target, text: text.replace(/^\[|\]$/g, "") }, program);
    return found === "authorization" || hasHeaders(text) ? found : undefined;
  }
  const name = lastName(text);
  if (name === "Authorization" || name.includes("-")) return kindOfHeader(name);
  const isInHeaders = /headers?\w*["']?\s*(: [^=]*)?[:=(][^{}]*\{[^{}]*$/i.test(
    code.slice(Math.max(0, start - 200), start),
  );
  return name === "authorization" && (isBearer || isInHeaders || hasHeaders(scope.name ?? ""))
    ? name
    : undefined;
}
