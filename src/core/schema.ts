import { arrayOf, isObject, type Json, type JsonObject, objectOf } from "./json.js";

/** A place in the values that a schema describes. Arrays add no step to the path; `*` is any key. */
export interface Property {
  path: string[];
  schema: JsonObject;
}

/** Schemas that refer to each other can describe exponentially many places. */
const MAX_PROPERTIES = 10_000;
const MAX_NESTING = 64;

/** Every subschema with its place, through unions, arrays and local references. Recursion is entered once. */
export function propertiesOf(root: Json | undefined): Property[] {
  const found: Property[] = [];
  const entered = new Set<JsonObject>();

  const visit = (schema: Json | undefined, path: string[]) => {
    if (!isObject(schema) || entered.has(schema)) return;
    if (found.length >= MAX_PROPERTIES || entered.size >= MAX_NESTING) return;
    entered.add(schema);
    found.push({ path, schema });
    for (const [name, child] of Object.entries(objectOf(schema.properties))) visit(child, [...path, name]);
    for (const child of [schema.additionalProperties, ...Object.values(objectOf(schema.patternProperties))])
      visit(child, [...path, "*"]);
    const samePlace = [schema.anyOf, schema.oneOf, schema.allOf, schema.prefixItems, schema.items];
    for (const child of samePlace.flatMap((part) => (isObject(part) ? [part] : arrayOf(part))))
      visit(child, path);
    for (const child of [schema.then, schema.else, resolve(root, schema.$ref)]) visit(child, path);
    entered.delete(schema);
  };

  visit(root, []);
  return found;
}

/** What a schema says with `x-mcp-handle`. */
export function declarationIn(
  schema: JsonObject,
): { kind: string; mint: boolean; prefix?: string } | undefined {
  const { kind, mint, prefix } = objectOf(schema["x-mcp-handle"]);
  if (typeof kind !== "string" || !kind) return undefined;
  return { kind, mint: mint === true, prefix: typeof prefix === "string" && prefix ? prefix : undefined };
}

function resolve(root: Json | undefined, reference: Json | undefined): Json | undefined {
  if (typeof reference !== "string" || !reference.startsWith("#")) return undefined;
  const steps = reference.split("/").slice(1);
  return steps.reduce<Json | undefined>((node, step) => {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    return Array.isArray(node) ? node[Number(key)] : objectOf(node)[key];
  }, root);
}
