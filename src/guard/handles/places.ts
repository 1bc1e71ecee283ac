import { arrayOf, isObject, type Json, type JsonObject, objectOf } from "../../core/json.js";
import { jsonIn, mapJsonIn } from "../../core/json-in-text.js";
import { foldKey } from "../../core/message.js";
import { forEachString, mapStrings, replaceSpans } from "../../core/strings.js";
import type { HandleKind, KeyPath, Place } from "../../handles/kind.js";
import type { Pattern } from "../../handles/pattern.js";
import { hasPrefix, likeValue, mapItems, mapMembers, textOf, textsAt } from "../../handles/values.js";
import { WITHHELD } from "./replace.js";

/** `"key": "text"` or `"key": 27`, from every quotation mark, since planted ones upset their pairing. */
const MEMBER = /"(?=([^"\n]{1,256})"\s*:[\s[]*(?:"([^"\n]{1,256})"|(-?\d+)))/g;

/**
 * What a result holds at a declared place. It is `ambiguous` when the text offers several candidates,
 * since any of them could have been planted.
 */
export function valuesAt(
  result: JsonObject,
  { field, match, prefix }: Place,
): { values: string[]; ambiguous: boolean } {
  if (field) {
    const structured = textsAt(result.structuredContent, field);
    const { values, ambiguous } =
      structured.length > 0
        ? { values: [...new Set(structured)], ambiguous: false }
        : valuesInText(textBlocks(result), field);
    return { values: values.filter((value) => hasPrefix(value, prefix)), ambiguous };
  }
  const values = match ? hitsIn([result.content ?? null, result.structuredContent ?? null], match) : [];
  return { values, ambiguous: values.length > 1 };
}

function valuesInText(texts: string[], field: KeyPath): { values: string[]; ambiguous: boolean } {
  const offers: string[][] = [];
  const strays: string[] = [];
  for (const text of texts) {
    const documents = [...jsonIn(text)];
    for (const { value } of documents) offers.push(textsAt(value, field));
    // Planted brackets can keep the server's own document from being read, and leave only a planted one.
    for (const [, key = "", quoted, number] of replaceSpans(text, documents, () => " ").matchAll(MEMBER))
      if (foldKey(key) === foldKey(field.at(-1) ?? "")) strays.push(quoted ?? number ?? "");
  }
  const values = new Set(offers.flat());
  const disagree = new Set(offers.map(String).filter(Boolean)).size > 1;
  const ambiguous = disagree || strays.some((value) => !values.has(value));
  return { values: [...new Set([...values, ...strays])], ambiguous };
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
export function declaredKeys(kind: HandleKind): Set<string> {
  const paths = [...kind.arguments, ...[...kind.mints, ...kind.lists].map(({ field }) => field)];
  return new Set(paths.flatMap((path) => path?.slice(-1) ?? []).map(foldKey));
}

/** Replaces a kind's values wherever its rules declare them: under its keys, and where its patterns hit. */
export function replaceDeclared(
  payload: JsonObject,
  kind: HandleKind,
  replace: (value: string) => string | undefined,
  keys = declaredKeys(kind),
): JsonObject {
  const places = [...kind.mints, ...kind.lists].map(({ match }) => match);
  const patterns = new Set([...places, kind.uri, kind.prefixed].filter((match) => match !== undefined));

  const underKeys = (node: Json, declared = false): Json => {
    if (Array.isArray(node)) return mapItems(node, (item) => underKeys(item, declared));
    if (isObject(node)) return mapMembers(node, (value, key) => underKeys(value, keys.has(foldKey(key))));
    const replacement = declared ? replace(textOf(node) ?? "") : undefined;
    if (replacement === undefined) return node;
    // A schema may ask for a number here, and the client would reject the whole result over a note.
    return likeValue(node, replacement === WITHHELD && typeof node !== "string" ? "0" : replacement);
  };

  return mapStrings(objectOf(underKeys(payload)), (text, _path, isKey) => {
    if (isKey) return text;
    const replaceHits = (done: string, match: Pattern) =>
      replaceSpans(done, match(done), ({ value }) => replace(value));
    return [...patterns].reduce(replaceHits, mapJsonIn(text, underKeys));
  });
}
