import { type Json, type JsonObject, objectOf } from "../wire/json.js";
import type { Invocation } from "../wire/message.js";
import { mapStrings, percentDecoded, replaceSpans } from "../wire/strings.js";
import type { KeyPath, Kind } from "./kind.js";
import type { ToolRules } from "./rulebook.js";
import { TASK, taskPaths } from "./tasks.js";
import { likeValue, mapAt, textOf } from "./values.js";

/** Gives a value's replacement, if it has one. `shown` is undefined for what cannot be a handle, such as an object. */
type Visit = (kind: Kind, shown: string | undefined) => string | undefined;

const ARGUMENTS: Record<string, KeyPath | undefined> = {
  "tools/call": ["arguments"],
  "prompts/get": ["arguments"],
  "completion/complete": ["context", "arguments"],
};

/** Visits every place in a request where a handle is declared to stand. */
export function mapUses(
  { method, params = {} }: Invocation,
  rules: ToolRules,
  kinds: readonly Kind[],
  visit: Visit,
) {
  const at = (node: Json, kind: Kind, path: KeyPath) =>
    mapAt(node, path, (value) => {
      const replacement = visit(kind, textOf(value));
      return replacement === undefined ? value : likeValue(value, replacement);
    });

  const inArguments = (args: Json) => {
    const declared = rules.uses.reduce((node, { kind, path }) => at(node, kind, path), args);
    if (rules.prefixed.length === 0) return declared;
    const chosen = rules.mints.map(({ mint }) => mint.argument?.join("."));
    return mapStrings(declared, (text, path, isKey) => {
      const kind = isKey ? undefined : longestPrefix(rules.prefixed, text);
      return kind && !chosen.includes(path.join(".")) ? (visit(kind, text) ?? text) : text;
    });
  };

  const inUri = (uri: string, kind: Kind) => {
    // The server may resolve `..` and escapes first, so both readings must pass.
    const resolved = percentDecoded(URL.canParse(uri) ? new URL(uri).href : uri);
    for (const { value } of kind.uri?.(resolved) ?? []) visit(kind, value);
    return replaceSpans(uri, kind.uri?.(uri) ?? [], ({ value }) => visit(kind, percentDecoded(value)));
  };

  const argumentsPath = Object.hasOwn(ARGUMENTS, method) ? ARGUMENTS[method] : undefined;
  let node = argumentsPath ? mapAt(params, argumentsPath, inArguments) : params;
  node = taskPaths(method).reduce((done, path) => at(done, TASK, path), node);
  return mapUris(method, objectOf(node), (uri) => kinds.reduce(inUri, uri));
}

export function mapUris(method: string, params: JsonObject, rewrite: (uri: string) => string): JsonObject {
  const listens = method === "subscriptions/listen";
  if (!listens && !method.startsWith("resources/")) return params;
  const path = listens ? ["notifications", "resourceSubscriptions"] : ["uri"];
  return objectOf(mapAt(params, path, (uri) => (typeof uri === "string" ? rewrite(uri) : uri)));
}

/** Servers trim values and ignore case, so those spellings count. */
function longestPrefix(kinds: Kind[], text: string): Kind | undefined {
  const start = text.trimStart();
  const matching = kinds.filter(
    ({ prefix = "" }) => start.slice(0, prefix.length).toLowerCase() === prefix.toLowerCase(),
  );
  return matching.sort((a, b) => (b.prefix?.length ?? 0) - (a.prefix?.length ?? 0))[0];
}
