import { type DefaultTreeAdapterTypes, parse } from "parse5";
import type { Draft } from "../finding.js";
import { Flows, type TraceOptions } from "./flows.js";
import { parseCode } from "./parse.js";
import { at } from "./place.js";
import { Program } from "./program.js";
import {
  accessPathOf,
  type CallSite,
  lastName,
  type Reference,
  type Scope,
  type SourceRange,
} from "./syntax.js";

/** Code without any of these words gets no tool data. */
const RECEIVES_TOOL_DATA =
  /ontool(result|input)|callServerTool|ui\/notifications\/tool-|openai\??\.tool|["'`]tool(result|input)["'`]/;

const HANDLER = /^ontool(result|input|inputpartial)$/;
const TOOL_DATA = /\.(callServerTool|structuredContent)\b|\bopenai\??\.tool(Output|Input)\b/;
const CLEANS = /escape|saniti[sz]e|purify|encode|^(Number|parseInt|parseFloat|toFixed|round|floor)$/i;
const HTML_PROPERTY = /^(innerHTML|outerHTML|srcdoc|__html)$/;

/** Follows tool data to the places where a page parses text as HTML. */
export function* checkSinks(program: Program, flows: Flows): Generator<Draft> {
  if (!program.files.some(receives)) return;
  const receivers = program.scopes.flatMap((scope) => receiversIn(scope, program));
  const escapes = new Map<Scope, boolean>();
  const escaping = (scope: Scope) => {
    if (!escapes.has(scope)) escapes.set(scope, isEscaper(scope) || returnsNumber(scope));
    return escapes.get(scope);
  };
  const options: TraceOptions = {
    starts: receivers
      .flatMap(({ params }) => params.slice(0, 1).flatMap((param) => program.variablesIn(param)))
      .flatMap(({ mentions }) => mentions)
      .concat(program.mentionsLike(TOOL_DATA)),
    cleans: (call) => CLEANS.test(call.method) || program.callees(call).some(escaping),
  };
  const fromTool = flows.trace(options);
  // An object counts as a whole, so a helper's result may hold only its harmless members.
  const directly = flows.trace({ ...options, consumes: (call) => program.callees(call).length > 0 });
  const isText = (mention: Reference) => !/\.(length|size|innerHTML)$/.test(accessPathOf(mention));

  for (const { assignments, calls, file } of program.scopes) {
    if (!receives(file)) continue;
    const sinks: [name: string, place: SourceRange, value: SourceRange | undefined][] = [
      ...assignments
        .filter(({ target }) => HTML_PROPERTY.test(lastName(target.text)))
        .map(({ target, value }): [string, SourceRange, SourceRange] => [
          lastName(target.text),
          target,
          value,
        ]),
      ...calls
        .filter(parsesHtml)
        .map((call): [string, SourceRange, SourceRange | undefined] => [call.method, call, call.args.at(-1)]),
    ];
    for (const [name, place, value] of sinks) {
      if (!value || !fromTool.in(value).some(isText)) continue;
      const certain = directly.in(value).some(isText);
      const message = certain
        ? `Tool data reaches ${name} without being escaped.`
        : `Tool data may reach ${name} through a function's result. Check that it is escaped.`;
      yield { rule: "app-html-sink", severity: certain ? "high" : "medium", message, ...at(place) };
    }
  }
}

const receiving = new WeakMap<Scope["file"], boolean>();

function receives(file: Scope["file"]): boolean {
  if (!receiving.has(file)) receiving.set(file, RECEIVES_TOOL_DATA.test(file.text));
  return receiving.get(file) === true;
}

function receiversIn({ assignments, calls, file }: Scope, program: Program): Scope[] {
  const functions = (span: SourceRange | undefined) => (span ? program.functionsAt(span) : []);
  const assigned = assignments.filter(({ target }) => HANDLER.test(lastName(target.text)));
  const listeners = calls.filter(({ method }) => method === "addEventListener");
  const hearing = (event: RegExp) =>
    listeners.filter(({ args }) => event.test(args[0]?.text ?? "")).flatMap(({ args }) => functions(args[1]));
  // A page without the SDK reads the host's messages itself.
  const raw = hearing(/^.message.$/).filter(({ start, end }) =>
    file.text.slice(start, end).includes("ui/notifications/tool-"),
  );
  return [...assigned.flatMap(({ value }) => functions(value)), ...hearing(/^.tool(result|input)/), ...raw];
}

/** A minifier takes an escaping function's name, and leaves what it does. */
function isEscaper({ file, start, end }: Scope): boolean {
  return (
    end - start < 600 &&
    /&lt;|&#|textContent\s*=[\s\S]*(return|,)\s*[\w$]+\.innerHTML\s*[;}]/.test(file.text.slice(start, end))
  );
}

function returnsNumber({ returns }: Scope): boolean {
  const isArithmetic = ({ kind, text }: SourceRange) =>
    kind === "number" ||
    (/[*/]/.test(text) && !/["'`<]\D|[\w$]\(/.test(text.replace(/Math\.\w+|<=?(?=[\w$])/g, "")));
  return returns.length > 0 && returns.every(isArithmetic);
}

function parsesHtml({ method, callee }: CallSite): boolean {
  return (
    /^(insertAdjacentHTML|createContextualFragment|setHTMLUnsafe)$/.test(method) ||
    /^document\.write(ln)?$/.test(callee.text)
  );
}

/** The page's inline scripts as one program, each on the lines that it has in the page. */
function scriptsOf(html: string): string {
  let code = "";
  let lines = 1;
  const stack: DefaultTreeAdapterTypes.Node[] = [parse(html, { sourceCodeLocationInfo: true })];
  for (let node = stack.pop(); node; node = stack.pop()) {
    if (!("childNodes" in node)) continue;
    const [text] = node.childNodes;
    const isData =
      "attrs" in node &&
      node.attrs.some(({ name, value }) => name === "type" && !/script|module|^$/.test(value));
    if (node.nodeName === "script" && !isData && text && "value" in text && text.sourceCodeLocation) {
      const { startLine, endLine } = text.sourceCodeLocation;
      code += `${"\n".repeat(Math.max(0, startLine - lines))};${text.value}`;
      lines = endLine;
    }
    for (const child of node.childNodes.toReversed()) stack.push(child);
  }
  return code;
}

export function checkPage(uri: string, html: string): Draft[] {
  if (!RECEIVES_TOOL_DATA.test(html)) return [];
  const program = new Program([parseCode(uri, scriptsOf(html))]);
  return [...checkSinks(program, new Flows(program))];
}
