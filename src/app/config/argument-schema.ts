// A tool's `arguments`: a JSON Schema, made into a check that a lenient server cannot read another way.
import { createRequire } from "node:module";
import type { Ajv2020, ErrorObject } from "ajv/dist/2020.js";
import { RE2JS } from "re2js";
import * as z from "zod";
import { inert } from "../../core/inert.js";
import {
  arrayOf,
  ExactNumber,
  isObject,
  type Json,
  type JsonObject,
  objectOf,
  stringOf,
} from "../../core/json.js";
import { messageOf } from "../../core/log.js";
import { foldKey } from "../../core/message.js";
import type { ToolPolicy } from "../../guard/policy.js";
import { compiledFrom } from "./as-written.js";
import { type ConfigPath, hintFor } from "./problems.js";

export type ArgumentCheck = NonNullable<ToolPolicy["arguments"]> & { schema: JsonObject };

const NUMBER_KEYWORD = /^(?:min|max|exclusive|multipleOf)/;
/** The keywords that JSON Schema skips for a value of any other type. */
const KEYWORDS_BY_TYPE = {
  number: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  string: ["pattern", "format", "minLength", "maxLength"],
  array: ["items", "prefixItems", "contains", "minItems", "maxItems"],
  object: ["properties", "required", "additionalProperties"],
};
/** The keywords that hold one schema, and those that hold several. */
const NESTING = {
  one: ["items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"],
  many: [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
    "allOf",
    "anyOf",
    "oneOf",
    "prefixItems",
  ],
};

export const argumentSchema = z
  .record(
    z.string(),
    z.unknown(),
    "must be a JSON Schema, such as { properties: { owner: { const: acme } } }",
  )
  .transform((written, context): ArgumentCheck => {
    const compiled = compile(structuredClone(written) as JsonObject);
    if (typeof compiled === "function") return compiledFrom(written, compiled);
    context.addIssue({ code: "custom", message: compiled.message, path: [...compiled.path] });
    return z.NEVER;
  })
  .describe("A JSON Schema that the arguments must satisfy, or the call is refused.");

function compile({ $schema: _dialect, ...schema }: JsonObject): ArgumentCheck | Problem {
  const ajv = newValidator();
  const parts = [...subschemasOf(schema)];
  for (const { part, path, isValue } of parts) {
    const problem = problemIn(part, Object.keys(ajv.RULES.keywords));
    if (problem) return { ...problem, path: [...path, ...problem.path] };
    readNumbers(part);
    if (isValue) implyType(part);
  }
  try {
    const [invalid] = ajv.validateSchema(schema) ? [] : (ajv.errors ?? []);
    if (invalid) return { path: pathOf(invalid), message: wordsFor(invalid) };
    const validate = ajv.compile(schema);
    const names = parts.flatMap(({ part }) => namesIn(part));
    const spellings = new Map(names.map((name) => [foldKey(name), name]));
    const asInSchema = (key: string) => (names.includes(key) ? key : (spellings.get(foldKey(key)) ?? key));
    const note = typeof schema.description === "string" ? ` (${schema.description})` : "";
    const check = (args: JsonObject) => {
      const readings = readingsOf(args, asInSchema);
      if (!readings) return "two of their names differ only in letter case";
      for (const reading of readings) {
        if (validate(reading)) continue;
        const error = validate.errors?.at(-1) as ErrorObject;
        return `${inert(pathOf(error).join("."), 200) || "they"} ${wordsFor(error)}${note}`;
      }
      return undefined;
    };
    return Object.assign(check, { schema });
  } catch (error) {
    return { path: [], message: `is not a usable JSON Schema: ${messageOf(error)}` };
  }
}

/** The members that a schema speaks of. */
export function namesIn({ properties, required }: JsonObject): string[] {
  return [...new Set([...Object.keys(objectOf(properties)), ...arrayOf(required).map(String)])];
}

/** Ajv is loaded only for a configuration that needs it. */
function newValidator(): Ajv2020 {
  const require = createRequire(import.meta.url);
  const { Ajv2020 } = require("ajv/dist/2020.js") as typeof import("ajv/dist/2020.js");
  const regExp = Object.assign(linearPattern, { code: "linearPattern" });
  const ajv = new Ajv2020({ strictTypes: false, strictTuples: false, ownProperties: true, code: { regExp } });
  return require("ajv-formats")(ajv);
}

/** Callers choose the text, so a pattern must run in linear time. Ajv tells patterns apart by `toString`. */
function linearPattern(source: string) {
  const expression = RE2JS.compile(RE2JS.translateRegExp(source));
  return { test: (text: string) => expression.test(text), toString: () => source };
}

interface Subschema {
  part: JsonObject;
  path: ConfigPath;
  /** It describes a property or an item, and narrowing it can only refuse more. */
  isValue: boolean;
}

function* subschemasOf(
  part: Json | undefined,
  via: string[] = [],
  path: ConfigPath = [],
): Generator<Subschema> {
  if (!isObject(part)) return;
  const mayInvert = via.some((keyword) => ["not", "if", "oneOf", "$defs", "definitions"].includes(keyword));
  yield { part, path, isValue: !mayInvert && ["properties", "items"].includes(via.at(-1) ?? "") };
  for (const keyword of NESTING.one)
    yield* subschemasOf(part[keyword], [...via, keyword], [...path, keyword]);
  for (const keyword of NESTING.many) {
    const children = part[keyword];
    const entries = Array.isArray(children) ? children.entries() : Object.entries(objectOf(children));
    for (const [key, child] of entries)
      yield* subschemasOf(child, [...via, keyword], [...path, keyword, key]);
  }
}

interface Problem {
  path: ConfigPath;
  message: string;
}

/** Ajv refuses these too, but does not say where they are. */
function problemIn(part: JsonObject, keywords: string[]): Problem | undefined {
  const known = keywords.filter((keyword) => keyword !== "$async");
  const unknown = Object.keys(part).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    const message = "is not a keyword of JSON Schema. An argument's name goes under `properties`.";
    return { path: [unknown], message: message + hintFor(unknown, known) };
  }
  try {
    if (typeof part.pattern === "string") linearPattern(part.pattern);
    return undefined;
  } catch (error) {
    return { path: ["pattern"], message: `is not an RE2 pattern: ${messageOf(error)}` };
  }
}

/** The configuration keeps a number such as 9.50, or one from a variable, as text. */
function readNumbers(part: JsonObject): void {
  for (const [keyword, written] of Object.entries(part))
    if (NUMBER_KEYWORD.test(keyword) && /^[-+]?\.?\d/.test(stringOf(written)))
      part[keyword] = Number(written);
}

/** Many servers take "1000" for 1000, so a value with a `maximum` has to be a number, and likewise for other types. */
function implyType(part: JsonObject): void {
  const types = Object.entries(KEYWORDS_BY_TYPE).filter(([, keywords]) =>
    keywords.some((key) => key in part),
  );
  if (types.length > 0) part.type ??= types.map(([type]) => type);
}

/**
 * The arguments as written, and as a server reads them that ignores the case of keys, as Go's do.
 * Undefined if an object then has one key twice, since the server might take either.
 */
function readingsOf(args: JsonObject, asInSchema: (key: string) => string): unknown[] | undefined {
  let isAmbiguous = false;
  const read = (value: Json | undefined, spell: (key: string) => string): unknown => {
    if (Array.isArray(value)) return value.map((item) => read(item, spell));
    // A long id must not be rounded into another one.
    if (value instanceof ExactNumber) return /^-?\d{16,}$/.test(value.digits) ? value.digits : +value.digits;
    if (!isObject(value)) return value;
    const members = Object.entries(value).map(([key, child]) => [spell(key), read(child, spell)]);
    const object = Object.fromEntries(members);
    isAmbiguous ||= Object.keys(object).length < members.length;
    return object;
  };
  const readings = [read(args, (key) => key), read(args, asInSchema)];
  return isAmbiguous ? undefined : readings;
}

function pathOf({ instancePath }: ErrorObject): ConfigPath {
  const steps = instancePath.split("/").slice(1);
  return steps.map((step) => (/^\d+$/.test(step) ? +step : step.replaceAll("~1", "/").replaceAll("~0", "~")));
}

function wordsFor({ keyword, message = "is not allowed", params }: ErrorObject): string {
  if (keyword === "const") return `must be ${JSON.stringify(params.allowedValue)}`;
  if (keyword === "enum") return `must be one of ${inert(JSON.stringify(params.allowedValues), 400)}`;
  if (keyword === "additionalProperties") return `must not include ${inert(params.additionalProperty, 200)}`;
  return keyword === "false schema" ? "must be left out" : message;
}
