import { ExactNumber, isObject, type Json, type JsonObject } from "../core/json.js";
import { foldKey } from "../core/message.js";
import type { KeyPath } from "./kind.js";

/** A handle as text, the same for `27`, `27.0` and `"27"`. Undefined for what cannot be a handle. */
export function textOf(value: Json | undefined): string | undefined {
  if (typeof value === "string") return value;
  if (typeof value === "number") return String(value);
  if (!(value instanceof ExactNumber)) return undefined;
  // 26.99999999999999999 is 27 as a double, and 26 to a server that cuts the fraction off.
  const significant = /[1-9](?:[\d.]*[1-9])?/.exec(value.digits.split(/e/i)[0] ?? "")?.[0] ?? "";
  const isWhole = significant.length <= 15 && Number.isSafeInteger(Number(value.digits));
  return isWhole ? String(Number(value.digits)) : value.digits;
}

/** Servers trim values and ignore case, so those spellings count. */
export function hasPrefix(text: string, prefix = ""): boolean {
  return text.trimStart().slice(0, prefix.length).toLowerCase() === prefix.toLowerCase();
}

/** `text` in the JSON type of `original`. */
export function likeValue(original: Json, text: string): Json {
  return typeof original !== "string" && /^-?(?:0|[1-9]\d*)$/.test(text) ? new ExactNumber(text) : text;
}

/** Rewrites an object's members. If none changes, the object keeps its identity. */
export function mapMembers(node: JsonObject, rewrite: (value: Json, key: string) => Json): JsonObject {
  let changed: JsonObject | undefined;
  for (const key of Object.keys(node)) {
    const value = node[key];
    const next = value === undefined ? value : rewrite(value, key);
    if (next === value) continue;
    changed ??= { ...node };
    changed[key] = next;
  }
  return changed ?? node;
}

export function mapItems(node: Json[], rewrite: (value: Json) => Json): Json[] {
  const items = node.map((item) => rewrite(item));
  return items.some((item, index) => item !== node[index]) ? items : node;
}

/**
 * Rewrites what stands at a path, in every array on the way and under every spelling of a key. Null is
 * skipped. `onText` hears of text that stands where the path goes on, and of the step that was next.
 */
export function mapAt(
  node: Json,
  path: KeyPath,
  rewrite: (value: Json) => Json,
  onText?: (text: string, step: string) => void,
): Json {
  if (Array.isArray(node)) return mapItems(node, (item) => mapAt(item, path, rewrite, onText));
  const step = path[0];
  if (step === undefined) return node === null ? node : rewrite(node);
  if (typeof node === "string") onText?.(node, step);
  if (!isObject(node)) return node;
  const wanted = foldKey(step);
  // Folding makes no key shorter.
  const isWanted = (key: string) => key === step || (key.length <= wanted.length && foldKey(key) === wanted);
  return mapMembers(node, (value, key) =>
    step === "*" || isWanted(key) ? mapAt(value, path.slice(1), rewrite, onText) : value,
  );
}

export function textsAt(node: Json | undefined, path: KeyPath): string[] {
  const found: string[] = [];
  mapAt(node ?? null, path, (value) => {
    const text = textOf(value);
    if (text) found.push(text);
    return value;
  });
  return found;
}
