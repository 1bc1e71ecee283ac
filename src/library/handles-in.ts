// Finds the handles in data that has passed a schema, where they are still strings.
import { z } from "zod";
import { canonicalJson } from "../core/json.js";
import { resembles } from "./format.js";
import type { KindDefinition } from "./kind.js";
import { type Refinement, refinementsOf, unrefined } from "./refinements.js";
import { definitionOf, kindAt, kindsIn, lazyTarget, type Schema } from "./schema.js";

/** A handle as it stands in arguments or in a result, unchecked. */
export interface HandleValue {
  kind: KindDefinition;
  value: string;
}

export function handlesIn(schema: Schema, data: unknown): HandleValue[] {
  const found: HandleValue[] = [];
  replaceHandles(schema, data, (handle) => {
    found.push(handle);
    return handle.value;
  });
  return found;
}

/** A copy of `data` with each handle replaced, and the refinements that are to see that copy, innermost first. */
export function replaceHandles(
  root: Schema,
  data: unknown,
  replace: (handle: HandleValue) => unknown,
): { replaced: unknown; refinements: Refinement[] } {
  const refinements: Refinement[] = [];
  const path: Refinement["path"] = [];
  const visit: Visit = (schema, data, step) => {
    if (!schema || kindsIn(schema).length === 0) return data;
    if (step !== undefined) path.push(step);
    const kind = kindAt(schema);
    let value = data;
    if (kind) value = typeof data === "string" ? replace({ kind, value: data }) : data;
    else if (data !== undefined && data !== null) value = visitParts(schema, data, visit);
    const checks = refinementsOf(schema);
    if (checks?.length) refinements.push({ checks, value, path: [...path] });
    if (step !== undefined) path.pop();
    return value;
  };
  return { replaced: visit(root, data), refinements };
}

type Visit = (schema: Schema | null | undefined, data: unknown, step?: string | number) => unknown;

function visitParts(schema: Schema, data: object, visit: Visit): unknown {
  const members = (partFor: (key: string) => Schema | undefined) =>
    Object.fromEntries(Object.entries(data).map(([key, value]) => [key, visit(partFor(key), value, key)]));
  const def = definitionOf(schema);
  switch (def.type) {
    case "object":
      return members((key) => (Object.hasOwn(def.shape, key) ? def.shape[key] : def.catchall));
    case "record":
      return members((key) =>
        def.mode !== "loose" || isKeyOf(def.keyType, key) ? def.valueType : undefined,
      );
    case "array":
      return (data as unknown[]).map((item, index) => visit(def.element, item, index));
    case "tuple":
      return (data as unknown[]).map((item, index) => visit(def.items[index] ?? def.rest, item, index));
    case "union":
      return visit(discriminatedOption(def, data) ?? bestOption(def.options, data), data);
    case "intersection":
      return visit(def.right, visit(def.left, data));
    case "pipe":
      return visit(def.out, data);
    case "lazy":
      return visit(lazyTarget(schema), data);
    default:
      return visit((def as z.core.$ZodOptionalDef).innerType, data);
  }
}

function isKeyOf(keys: Schema, key: string): boolean {
  return z.safeParse(keys, key).success || z.safeParse(keys, Number(key)).success;
}

function discriminatedOption(union: z.core.$ZodUnionDef, data: object): Schema | undefined {
  const { options, discriminator } = union as z.core.$ZodDiscriminatedUnionDef;
  if (discriminator === undefined) return undefined;
  const tag = (data as Record<string, z.core.util.Primitive>)[discriminator];
  return options.find((option) => option._zod.propValues?.[discriminator]?.has(tag));
}

/**
 * Every kind accepts any string, so that a miscopy gets its own refusal, and zod takes the first option that fits. Of the
 * options that read the data as that one does, the best has handles that all resemble their kinds; the next has none.
 */
function bestOption(options: readonly Schema[], data: unknown): Schema | undefined {
  const fitting = options.flatMap((option) => {
    const parsed = parseNow(unrefined(option), data);
    return parsed.success ? [{ option, reading: identityOf(parsed.data) }] : [];
  });
  if (fitting.length === 0) throw unionError("cannot change its values");
  const alike = fitting.filter(({ reading }) => reading === fitting[0]?.reading).map(({ option }) => option);
  if (alike.length === 1) return alike[0];
  const found = alike.map((option) => ({ option, handles: handlesIn(option, data) }));
  const isLikely = ({ kind, value }: HandleValue) => resembles(kind.prefix, value);
  const best =
    found.find(({ handles }) => handles.length > 0 && handles.every(isLikely)) ??
    found.find(({ handles }) => handles.length === 0);
  return best?.option ?? alike[0];
}

function parseNow(schema: Schema, data: unknown) {
  try {
    return z.safeParse(schema, data);
  } catch (error) {
    throw error instanceof z.core.$ZodAsyncError
      ? unionError("cannot refine its other values asynchronously")
      : error;
  }
}

function unionError(problem: string): TypeError {
  return new TypeError(`A union that holds a kind ${problem}, unless it is a z.discriminatedUnion.`);
}

/** The same text for the same data. A schema may have made dates, sets or big integers of it. */
export function identityOf(data: unknown): string {
  const plain = (_: string, value: unknown) =>
    typeof value === "bigint"
      ? `${value}`
      : value instanceof Set || value instanceof Map
        ? [...value]
        : value;
  return canonicalJson(JSON.parse(JSON.stringify(data, plain)));
}
