import { type Json, type JsonObject, objectOf } from "../../core/json.js";
import { foldKey, type Invocation } from "../../core/message.js";
import { Refusal } from "../../core/refusal.js";
import { mapStrings, percentDecoded, replaceSpans } from "../../core/strings.js";
import type { HandleKind, Held, KeyPath } from "../../handles/kind.js";
import { TASK } from "../../handles/kind.js";
import { unknownHandle } from "../../handles/lifetime.js";
import { hasPrefix, likeValue, mapAt, textOf } from "../../handles/values.js";
import type { Mention } from "./mentions.js";
import type { ToolRules } from "./rulebook.js";
import { isIndexed } from "./scope.js";
import { taskPaths } from "./tasks.js";

/** A value that a call gives where a handle is due. */
export interface Use {
  kind: HandleKind;
  shown: string;
}

/** Gives a value's replacement, if it has one. `shown` is undefined for what cannot be a handle, such as an object. */
type HandleReplacer = (kind: HandleKind, shown: string | undefined) => string | undefined;

const ARGUMENTS: Record<string, KeyPath | undefined> = {
  "tools/call": ["arguments"],
  "prompts/get": ["arguments"],
  "completion/complete": ["context", "arguments"],
};

const MAX_USES = 10_000;

/** The values that a request gives where handles are declared to stand. */
export function declaredUses(request: Invocation, rules: ToolRules, kinds: readonly HandleKind[]): Use[] {
  const uses = new Map<string, Use>();
  mapUses(request, rules, kinds, (kind, shown) => {
    if (shown === undefined) throw unknownHandle(kind).because("not a string or number");
    if (!kind.public.includes(shown)) uses.set(`${kind.name} ${shown}`, { kind, shown });
    if (uses.size > MAX_USES) throw tooMany();
    return undefined;
  });
  return [...uses.values()];
}

/** Servers build resource URIs from their handles, with or without a rule that says how. */
export function usesInUris(
  { method, params = {} }: Invocation,
  kinds: readonly HandleKind[],
  own: Mention[],
): Use[] {
  const uses: Use[] = [];
  mapUris(method, params, (uri) => {
    for (const { binding, value } of leavesServer(uri) ? [] : own) {
      const kind = kinds.find(({ name }) => name === binding.kind);
      if (kind && uri.includes(value)) uses.push({ kind, shown: value });
    }
    return uri;
  });
  return uses;
}

/** The names that a call asks the server to give to new handles. */
export function chosenNames({ params }: Invocation, rules: ToolRules): Use[] {
  const names: Use[] = [];
  for (const { kind, mint } of rules.mints) {
    if (!mint.argument) continue;
    mapArgument(params?.arguments ?? null, kind, mint.argument, (value) => {
      const shown = textOf(value);
      // A server that trims the name would take it for another one.
      if (!shown || shown !== shown.trim()) {
        throw new Refusal(
          "policy_denied",
          `The name of a ${kind.name} must be text without spaces around it.`,
        );
      }
      if (!kind.public.includes(shown) && names.push({ kind, shown }) > MAX_USES) throw tooMany();
      return value;
    });
  }
  return names;
}

export function withAliasesRestored(
  request: Invocation,
  rules: ToolRules,
  kinds: readonly HandleKind[],
  held: Held[],
): Invocation {
  const aliased = held.filter(({ kind }) => kind.alias);
  if (aliased.length === 0) return request;
  const values = new Map(aliased.map(({ kind, shown, value }) => [`${kind.name} ${shown}`, value]));
  const declared = mapUses(request, rules, kinds, (kind, shown) => values.get(`${kind.name} ${shown}`));
  const distinctive = aliased.filter(({ kind, shown }) => isIndexed(kind, shown));
  const restore = (uri: string) =>
    distinctive.reduce((done, { shown, value }) => done.replaceAll(shown, () => value), uri);
  return {
    ...request,
    params: mapUris(request.method, declared, (uri) => (leavesServer(uri) ? uri : restore(uri))),
  };
}

/** An alias in such a URI stays one, or the server would carry its own value to any host. */
function leavesServer(uri: string): boolean {
  return /^\s*(?:https?|wss?|ftps?):/i.test(uri);
}

function tooMany(): Refusal {
  return new Refusal("policy_denied", `A call may carry at most ${MAX_USES} handles.`);
}

/** Visits every place in a request where a handle is declared to stand. */
function mapUses(
  { method, params = {} }: Invocation,
  rules: ToolRules,
  kinds: readonly HandleKind[],
  replace: HandleReplacer,
) {
  const at = (node: Json, kind: HandleKind, path: KeyPath, prefix?: string) =>
    mapArgument(node, kind, path, (value) => {
      if (prefix && !hasPrefix(textOf(value) ?? "", prefix)) {
        if (typeof value === "string") refuseJsonAsText(value, kind, prefix);
        return value;
      }
      const replacement = replace(kind, textOf(value));
      return replacement === undefined ? value : likeValue(value, replacement);
    });

  const inArguments = (args: Json) => {
    const declared = rules.uses.reduce((node, { kind, path, prefix }) => at(node, kind, path, prefix), args);
    if (rules.prefixed.length === 0) return declared;
    const chosen = rules.mints.map(({ mint }) => mint.argument?.join("."));
    return mapStrings(declared, (text, path, isKey) => {
      if (isKey) return text;
      if (path.length === 1 && rules.nonText.has(foldKey(String(path[0]))))
        for (const kind of rules.prefixed) refuseJsonAsText(text, kind, kind.prefix);
      const kind = longestPrefix(rules.prefixed, text);
      return kind && !chosen.includes(path.join(".")) ? (replace(kind, text) ?? text) : text;
    });
  };

  const inUri = (uri: string, kind: HandleKind) => {
    // The server may resolve `..` and escapes first, so both readings must pass.
    const resolved = percentDecoded(URL.canParse(uri) ? new URL(uri).href : uri);
    for (const { value } of kind.uri?.(resolved) ?? []) replace(kind, value);
    return replaceSpans(uri, kind.uri?.(uri) ?? [], ({ value }) => replace(kind, percentDecoded(value)));
  };

  const argumentsPath = Object.hasOwn(ARGUMENTS, method) ? ARGUMENTS[method] : undefined;
  let node = argumentsPath ? mapAt(params, argumentsPath, inArguments) : params;
  node = taskPaths(method).reduce((done, path) => at(done, TASK, path), node);
  return mapUris(method, objectOf(node), (uri) => kinds.reduce(inUri, uri));
}

function mapArgument(args: Json, kind: HandleKind, path: KeyPath, rewrite: (value: Json) => Json): Json {
  return mapAt(args, path, rewrite, (text, step) => refuseJsonAsText(text, kind, step === "*" ? "" : step));
}

/**
 * Some servers, such as Python's, parse text that stands where they expect an object or a list, and would
 * find a handle in it that was never checked. `sign` is what such a text must hold, unless it is escaped.
 */
function refuseJsonAsText(text: string, kind: HandleKind, sign = ""): void {
  if (!/^\s*[[{]/.test(text) || !(foldKey(text).includes(foldKey(sign)) || /\\[u/]/.test(text))) return;
  const message = `An argument that can hold a ${kind.name} is JSON written as text. Send the object or list itself.`;
  throw new Refusal("policy_denied", message, { kind: kind.name }).because("JSON as text");
}

function mapUris(method: string, params: JsonObject, rewrite: (uri: string) => string): JsonObject {
  const listens = method === "subscriptions/listen";
  if (!listens && !method.startsWith("resources/")) return params;
  const path = listens ? ["notifications", "resourceSubscriptions"] : ["uri"];
  return objectOf(mapAt(params, path, (uri) => (typeof uri === "string" ? rewrite(uri) : uri)));
}

function longestPrefix(kinds: HandleKind[], text: string): HandleKind | undefined {
  const matching = kinds.filter(({ prefix }) => hasPrefix(text, prefix));
  return matching.sort((a, b) => (b.prefix?.length ?? 0) - (a.prefix?.length ?? 0))[0];
}
