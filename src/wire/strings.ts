import { isObject, type Json, type JsonObject } from "./json.js";

export type Path = readonly (string | number)[];

/**
 * Gives a string's replacement. `path` is reused between calls, so copy it to keep it. For an object's
 * key, `path` leads to the object.
 */
export type Rewrite = (text: string, path: Path, isKey: boolean) => string;

/** Rewrites every string and key in a value. Whatever did not change keeps its identity. */
export function mapStrings<T extends Json>(value: T, rewrite: Rewrite): T {
  const path: (string | number)[] = [];

  const visitChild = (step: string | number, child: Json | undefined) => {
    path.push(step);
    const next = visit(child);
    path.pop();
    return next;
  };

  const visitObject = (node: JsonObject) => {
    const entries = Object.entries(node);
    let changed = false;
    for (const entry of entries) {
      const [key, child] = entry;
      entry[0] = rewrite(key, path, true);
      entry[1] = visitChild(key, child);
      changed ||= entry[0] !== key || entry[1] !== child;
    }
    return changed ? Object.fromEntries(entries) : node;
  };

  const visit = (node: Json | undefined): Json | undefined => {
    if (typeof node === "string") return rewrite(node, path, false);
    if (isObject(node)) return visitObject(node);
    if (!Array.isArray(node)) return node;
    const items = node.map((item, index) => visitChild(index, item) as Json);
    return items.some((item, index) => item !== node[index]) ? items : node;
  };

  return visit(value) as T;
}

export function forEachString(value: Json, visit: (text: string, path: Path, isKey: boolean) => void): void {
  mapStrings(value, (text, path, isKey) => {
    visit(text, path, isKey);
    return text;
  });
}
