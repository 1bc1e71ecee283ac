import { z } from "zod";
import { DAY, HOUR, MINUTE, SECOND } from "../core/duration.js";
import type { InputShape, OutputShape, ToolContext, ToolOptions } from "./api.js";
import { handlesIn } from "./handles-in.js";
import type { KindDefinition } from "./kind.js";
import { isZod, kindOf, kindSchema, kindsIn, rejectHiddenKinds } from "./schema.js";
import { convertedOnce, describingOnly } from "./sdk-schema.js";

export type ToolFields = Record<string, unknown>;
export type ToolHandler = (args: ToolFields, context: ToolContext) => unknown;

/** What the SDK's `registerTool` takes. */
export interface SdkToolConfig {
  description?: string;
  inputSchema: z.ZodType;
  outputSchema?: z.ZodType;
  annotations?: { readOnlyHint?: boolean };
}

export interface ToolDefinition {
  name: string;
  readOnly: boolean;
  takes: KindDefinition[];
  mints: KindDefinition[];
  /** Of those, the ones that it cannot succeed without minting. */
  alwaysMints: KindDefinition[];
  /** The fields of the input whose successors are added to the output. */
  successors: string[];
  /** Validates a result. The one in `config` only describes it. */
  outputSchema?: z.ZodType;
  config: SdkToolConfig;
  /** The handles that a result hands to the caller on purpose. */
  issued(output: ToolFields): unknown[];
}

/** A tool of `handles.tool`, whose handler every process has. */
export interface DeclaredTool extends ToolDefinition {
  handler: ToolHandler;
}

export function declareTool(
  name: string,
  options: ToolOptions<InputShape, OutputShape | undefined, boolean>,
  handler: ToolHandler,
  onlyCloses = false,
): DeclaredTool {
  const { input = {}, output, readOnly = false, ...passed } = options;
  if ("inputSchema" in passed || "outputSchema" in passed || "_zod" in input || (output && "_zod" in output))
    throw toolError(name, "needs its fields as plain objects, `input: { … }` and `output: { … }`");
  for (const [field, value] of [...Object.entries(input), ...Object.entries(output ?? {})]) {
    if (!(value instanceof z.ZodType)) throw toolError(name, `needs a kind or a zod 4 schema as ${field}`);
  }
  const config = {
    ...passed,
    annotations: readOnly ? { readOnlyHint: true, ...passed.annotations } : passed.annotations,
    inputSchema: convertedOnce(input),
    outputSchema: output && convertedOnce(output),
  };
  return {
    ...defineTool(name, config, readOnly, onlyCloses),
    handler: async (args, context) => asResult(name, output, await handler(args, context)),
  };
}

/** Finds a tool's kinds, and tells the model of their lifetimes and successors. */
export function defineTool(
  name: string,
  given: SdkToolConfig,
  readOnly: boolean,
  onlyCloses = false,
): ToolDefinition {
  const takes = kindsIn(given.inputSchema);
  const mints = kindsIn(given.outputSchema);
  for (const schema of [given.inputSchema, given.outputSchema]) if (isZod(schema)) rejectHiddenKinds(schema);
  const forbidden = !onlyCloses && takes.find(({ tools }) => tools && !tools.includes(name));
  if (forbidden) throw toolError(name, `is not among the \`tools\` of the kind "${forbidden.name}"`);
  const replaced = readOnly || onlyCloses ? [] : takes.filter(({ rotate, sealed }) => rotate || sealed);
  if (replaced[0] && !given.outputSchema)
    throw toolError(
      name,
      `returns the ${replaced[0].name}'s successor, so it needs an \`output\`, if only {}`,
    );

  const [inputs, outputs] = [kindFields(given.inputSchema), kindFields(given.outputSchema)];
  const renewed = inputs.filter(({ kind }) => replaced.includes(kind));
  const successors = renewed.filter(({ field }) => shapeOf(given.outputSchema)?.[field] === undefined);
  let { outputSchema } = given;
  if (successors.length > 0 && outputSchema instanceof z.ZodObject) {
    const added = successors.map(({ field, kind }) => [
      field,
      kindSchema(kind).describe(`Replaces the ${field} that was passed.`).optional(),
    ]);
    outputSchema = convertedOnce(outputSchema.safeExtend(Object.fromEntries(added)));
  }

  const description = [
    given.description,
    ...mints.map((kind) => describeLifetime(kind, outputs.find((output) => output.kind === kind)?.field)),
    ...renewed.map(({ field }) => `If the result has a new ${field}, use that one from then on.`),
  ];
  return {
    name,
    readOnly,
    takes,
    mints,
    alwaysMints: outputs.flatMap(({ kind, isRequired }) =>
      isRequired && !takes.includes(kind) ? [kind] : [],
    ),
    successors: successors.map(({ field }) => field),
    outputSchema,
    config: {
      ...given,
      description: description.filter(Boolean).join(" ") || undefined,
      outputSchema: outputSchema && describingOnly(outputSchema),
    },
    issued: (output) =>
      mints.length + replaced.length > 0 && outputSchema?.safeParse(output).success
        ? handlesIn(outputSchema, output).map(({ value }) => value)
        : [],
  };
}

export function toolError(name: string, problem: string): TypeError {
  return new TypeError(`The tool "${name}" ${problem}.`);
}

/** A handler of `handles.tool` may give its text, or the fields of its `output`, in place of a result. */
function asResult(name: string, output: OutputShape | undefined, answer: unknown): unknown {
  const fields = (answer ?? {}) as ToolFields;
  const has = (key: string) => fields[key] && !(output && key in output);
  if (fields.resultType === "input_required" || has("isError") || has("structuredContent")) return answer;
  if (output) return { structuredContent: fields };
  if (typeof answer === "string") return { content: [{ type: "text", text: answer }] };
  if (Array.isArray(fields.content)) return answer;
  throw new TypeError(`${name} has no \`output\`, so it must return a text or a result with \`content\`.`);
}

function shapeOf(schema?: z.ZodType): z.ZodRawShape | undefined {
  return schema instanceof z.ZodObject ? schema.shape : undefined;
}

/** The fields that are kinds themselves. */
function kindFields(schema?: z.ZodType) {
  return Object.entries(shapeOf(schema) ?? {}).flatMap(([field, part]) => {
    const kind = kindOf(part);
    return kind ? [{ field, kind, isRequired: part._zod.def.type === "pipe" }] : [];
  });
}

function describeLifetime(kind: KindDefinition, field = `a ${kind.name}`): string {
  const idle = `${inWords(kind.ttlMs)} without ${kind.sealed ? "a change" : "use"}`;
  const uses = kind.uses ? ` It is good for ${kind.uses} ${kind.uses === 1 ? "call" : "calls"}.` : "";
  return `Returns ${field}, which expires after ${idle}, and after ${inWords(kind.maxAgeMs)} at the latest.${uses}`;
}

/** A model might take `10m` for months. */
function inWords(ms: number): string {
  const units = Object.entries({ day: DAY, hour: HOUR, minute: MINUTE });
  const [unit, size] = units.find(([, size]) => ms % size === 0) ?? ["second", SECOND];
  return `${ms / size} ${unit}${ms === size ? "" : "s"}`;
}
