import { arrayOf, isObject, type Json, type JsonObject, objectOf } from "../wire/json.js";
import { jsonIn, mapJsonIn } from "../wire/json-in-text.js";
import { foldKey } from "../wire/message.js";
import { forEachString, mapStrings, replaceSpans } from "../wire/strings.js";
import type { Kind, Place } from "./kind.js";
import type { Pattern } from "./pattern.js";
import { likeValue, mapItems, mapMembers, textOf, textsAt } from "./values.js";

/**
 * What a result holds at a declared place. It is `ambiguous` when the text offers several candidates,
 * since any of them could have been planted.
 */
export function valuesAt(
  result: JsonObject,
  { field, match }: Place,
): { values: string[]; ambiguous: boolean } {
  if (field) {
    const structured = textsAt(result.structuredContent, field);
    if (structured.length > 0) return { values: [...new Set(structured)], ambiguous: false };
    const documents = textBlocks(result).flatMap((text) => [...jsonIn(text)]);
    const offers = documents.map(({ value }) => textsAt(value, field)).filter((values) => values.length > 0);
    return { values: [...new Set(offers.flat())], ambiguous: new Set(offers.map(String)).size > 1 };
  }
  const values = match ? hitsIn([result.content ?? null, result.structuredContent ?? null], match) : [];
  return { values, ambiguous: values.length > 1 };
}

/** The distinct hits of a pattern in all the strings of a value. */
export function hitsIn(node: Json, match: Pattern): string[] {
  const values = new Set<string>();
  forEachString(node, (text, path, isKey) => {
    if (isKey || path.at(-1) === "data" || path.at(-1) === "blob") return;
    for (const { value } of match(text)) values.add(value);
  });
  return [...values];
}

function textBlocks(result: JsonObject): string[] {
  return arrayOf(result.content).flatMap((block) => {
    const text = objectOf(block).text ?? objectOf(objectOf(block).resource).text;
    return typeof text === "string" ? [text] : [];
  });
}

/** The keys, folded, under which a kind's values are declared to stand. */
export function keysOf(kind: Kind): Set<string> {
  const paths = [...kind.arguments, ...[...kind.mints, ...kind.lists].map(({ field }) => field)];
  return new Set(paths.flatMap((path) => path?.slice(-1) ?? []).map(foldKey));
}

/** Replaces a kind's values wherever its rules declare them: under its keys, and where its patterns hit. */
export function replaceDeclared(
  payload: JsonObject,
  kind: Kind,
  replacements: Map<string, string>,
): JsonObject {
  const keys = keysOf(kind);
  const patterns = [...kind.mints, ...kind.lists].flatMap(({ match }) => match ?? []).concat(kind.uri ?? []);

  const underKeys = (node: Json, declared = false): Json => {
    if (Array.isArray(node)) return mapItems(node, (item) => underKeys(item, declared));
    if (isObject(node)) return mapMembers(node, (value, key) => underKeys(value, keys.has(foldKey(key))));
    const replacement = declared ? replacements.get(textOf(node) ?? "") : undefined;
    return replacement === undefined ? node : likeValue(node, replacement);
  };

  return mapStrings(objectOf(underKeys(payload)), (text, _path, isKey) => {
    if (isKey) return text;
    const replaceHits = (done: string, match: Pattern) =>
      replaceSpans(done, match(done), ({ value }) => replacements.get(value));
    return patterns.reduce(replaceHits, mapJsonIn(text, underKeys));
  });
}
