import { z } from "zod";
import { objectOf } from "../core/json.js";
import { unrefined } from "./refinements.js";
import { definitionOf, isZod, kindsIn, type Schema, subschemasOf } from "./schema.js";

const copies = new WeakMap<object, z.ZodType>();

/**
 * The copy of a tool's schema that the SDK gets. Over HTTP the SDK converts schemas to JSON Schema again for every call;
 * this one does so once. It validates without the refinements that must wait for the handles.
 */
export function convertedOnce(given: z.ZodType | z.ZodRawShape): z.ZodType {
  const known = copies.get(given);
  if (known) return known;
  const source = isZod(given) ? (given as z.ZodType) : z.object(given as z.ZodRawShape);
  const schema = source.clone();
  schema._zod.run = (payload, context) => unrefined(source)._zod.run(payload, context);

  const standard = schema["~standard"];
  const once = (convert: typeof standard.jsonSchema.input): typeof convert => {
    const byTarget: Record<string, Record<string, unknown>> = {};
    return (options) =>
      (byTarget[options.target] ??= convert({ ...options, libraryOptions: prefixesFor(source) }));
  };
  const jsonSchema = { input: once(standard.jsonSchema.input), output: once(standard.jsonSchema.output) };
  Object.defineProperty(schema, "~standard", { value: { ...standard, jsonSchema } });
  copies.set(given, schema);
  return schema;
}

/** For an output that the library has parsed already. Parsing it again could fail, with the call committed. */
export function describingOnly(converted: z.ZodType): z.ZodType {
  const schema = converted.clone();
  schema._zod.run = (payload) => payload;
  const standard = { ...schema["~standard"], jsonSchema: converted["~standard"].jsonSchema };
  return Object.defineProperty(schema, "~standard", { value: standard });
}

/** Where a handle shares its place with other values, a guard needs its prefix to tell them apart. */
function prefixesFor(schema: Schema): Pick<z.core.ToJSONSchemaParams, "override"> {
  if (!subschemasOf(schema).some((part) => mixesValues(part) && kindsIn(part).length > 0)) return {};
  return {
    override({ jsonSchema }) {
      const declaration = objectOf(jsonSchema["x-mcp-handle"] as never);
      const kind = kindsIn(schema).find(({ name }) => name === declaration.kind);
      if (kind) jsonSchema["x-mcp-handle"] = { ...declaration, prefix: `${kind.prefix}_` };
    },
  };
}

function mixesValues(schema: Schema): boolean {
  const def = definitionOf(schema);
  if (def.type === "object") return kindsIn(def.catchall).length > 0;
  return def.type === "union" || def.type === "tuple" || (def.type === "record" && def.mode === "loose");
}
