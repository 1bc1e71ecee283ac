// A kind is a zod schema. On the wire and through the SDK's validation it is a string.
import { z } from "zod";
import type { KindDefinition } from "./kind.js";

/** Longer than the longest sealed handle. */
const MAX_HANDLE_LENGTH = 8192;

export type Schema = z.core.$ZodType;
type Definition = z.core.$ZodTypes["_zod"]["def"];

/** By the input side of each kind's pipe, which `describe` and `refine` leave as it is. */
const kinds = new WeakMap<Schema, KindDefinition>();
const kindsWithin = new WeakMap<Schema, KindDefinition[]>();

/** A pipe, so that an input's JSON Schema declares a use and an output's declares a mint. */
export function kindSchema(kind: KindDefinition): z.ZodType {
  const input = handleString(kind);
  kinds.set(input, kind);
  return input.pipe(handleString(kind, true));
}

export function handleString({ name }: KindDefinition, mint = false) {
  const description = `A ${name} handle, to be copied exactly.`;
  const declaration = mint ? { kind: name, mint } : { kind: name };
  return z.string().max(MAX_HANDLE_LENGTH).meta({ description, "x-mcp-handle": declaration });
}

/** The kind that `schema` itself is. */
export function kindAt(schema: Schema): KindDefinition | undefined {
  const def = definitionOf(schema);
  return def.type === "pipe" ? kinds.get(def.in) : undefined;
}

/** The kind that `schema` is, also if it is optional or the like. */
export function kindOf(schema: unknown): KindDefinition | undefined {
  if (!isZod(schema)) return undefined;
  const def = definitionOf(schema);
  return "innerType" in def ? kindOf(def.innerType) : kindAt(schema);
}

/** The kinds at any depth of a schema. */
export function kindsIn(schema: unknown): KindDefinition[] {
  if (!isZod(schema)) return [];
  let found = kindsWithin.get(schema);
  if (!found) {
    found = [...new Set(subschemasOf(schema).flatMap((part) => kindAt(part) ?? []))];
    kindsWithin.set(schema, found);
  }
  return found;
}

/** Throws for a kind that stands where its value could not be found again after validation. */
export function rejectHiddenKinds(schema: Schema): void {
  if (kindsIn(schema).length === 0) return;
  for (const part of subschemasOf(schema)) {
    const [kind] = kindsIn(part);
    const place = kind && hidingPlace(part);
    if (place) throw new TypeError(`The kind "${kind.name}" cannot be checked inside ${place}.`);
  }
}

/** Of a schema that holds a kind. */
function hidingPlace(schema: Schema): string | undefined {
  const def = definitionOf(schema);
  switch (def.type) {
    case "pipe":
      return kindsIn(def.in).length > 0 ? "a transform" : undefined;
    case "record":
      return kindsIn(def.keyType).length > 0 ? "a record's key" : undefined;
    case "union": {
      // Which option was taken is told by parsing the result again.
      const transforms = (part: Schema) => /^(pipe|transform)$/.test(part._zod.def.type) && !kindAt(part);
      const isUnclear = !("discriminator" in def) && subschemasOf(schema).some(transforms);
      return isUnclear ? "a union that has a transform, unless that is a z.discriminatedUnion" : undefined;
    }
    default:
      return /^(map|set|promise|catch|template_literal)$/.test(def.type) ? `a ${def.type}` : undefined;
  }
}

/** A schema and every schema within it, each once. */
export function subschemasOf(schema: Schema): Schema[] {
  const parts = new Set([schema]);
  for (const part of parts) {
    const def = definitionOf(part);
    const members = def.type === "lazy" ? [lazyTarget(part)] : Object.values(def).flat();
    if (def.type === "object") members.push(...Object.values(def.shape));
    for (const member of members) if (isZod(member)) parts.add(member);
  }
  return [...parts];
}

export function isZod(value: unknown): value is Schema {
  return typeof value === "object" && value !== null && "_zod" in value;
}

export function definitionOf(schema: Schema): Definition {
  return schema._zod.def as Definition;
}

export function lazyTarget(schema: Schema): Schema {
  return (schema as z.core.$ZodLazy)._zod.innerType;
}
