// Puts the library's checks around the handlers of an `McpServer`, of SDK 2 or 1.x.
import type { z } from "zod";
import type { ToolContext } from "./api.js";
import type { SdkContext } from "./caller.js";
import type { HandleServer } from "./handle-server.js";
import type { KindDefinition } from "./kind.js";
import type { SdkTransport } from "./reply.js";
import { isZod, kindsIn } from "./schema.js";
import { convertedOnce } from "./sdk-schema.js";
import { defineTool, type ToolDefinition, type ToolFields, type ToolHandler, toolError } from "./tool.js";

/** On a handler that has the checks around it, and on a `registerTool` that adds them. */
const CHECKED = Symbol("handleguard");
const NO_FIELDS = {};

type Schemas = { inputSchema?: object; outputSchema?: object; annotations?: { readOnlyHint?: boolean } };
type SdkHandler = ((...args: never[]) => unknown) & { [CHECKED]?: ToolDefinition };
type SdkTool = Schemas & { handler?: SdkHandler; update(changes: ToolFields): void };

export interface SdkServer {
  registerTool: ((name: string, config: Schemas, handler: SdkHandler) => SdkTool) & { [CHECKED]?: true };
  server?: { transport?: SdkTransport };
  /** The SDK has no public way to list them. */
  _registeredTools?: Record<string, SdkTool>;
}

/** On the SDK's context, for `kind.mint`. A WeakMap would keep each whole request alive until a full collection. */
const TOOL_CONTEXT = Symbol("handleguard context");
/** By a schema of each, because a factory registers the same tools for every request. */
const defined = new WeakMap<object, { config: Schemas; tool: ToolDefinition }>();

/** Adds the declared tools, and makes `mcp.registerTool` check the kinds in its schemas from here on. */
export function registerTools(server: HandleServer, mcp: SdkServer): void {
  for (const [name, tool] of Object.entries(mcp._registeredTools ?? {})) {
    if (!tool.handler?.[CHECKED] && kindsOf(tool).some((kind) => server.owns(kind)))
      throw toolError(name, "has a kind, so it must be registered after `handles.register(server)`");
  }
  const { registerTool } = mcp;
  const add = (tool: ToolDefinition, handlerFor: (context: SdkContext) => ToolHandler) => {
    const checked = (args: ToolFields, context: SdkContext) =>
      server.answer(tool, handlerFor(context), args, context, mcp);
    return registerTool.call(mcp, tool.name, tool.config, Object.assign(checked, { [CHECKED]: tool }));
  };
  for (const tool of server.tools.values()) add(tool, () => tool.handler);

  mcp.registerTool = (name, config, handler) => {
    const tool = handler[CHECKED] ? undefined : definedOnce(name, config);
    // An earlier `register`, of another handleguard(), checks its own kinds.
    if (!tool || (registerTool[CHECKED] && !kindsOf(config).some((kind) => server.owns(kind))))
      return registerTool.call(mcp, name, config, handler);
    server.adopt(tool);
    const run = handler as (...args: unknown[]) => unknown;
    const registered = add(tool, (sdkContext) => (args, context) => {
      if (tool.mints.length > 0) Object.assign(sdkContext, { [TOOL_CONTEXT]: context });
      return config.inputSchema ? run(args, sdkContext) : run(sdkContext);
    });
    const { update } = registered;
    registered.update = (changes) => {
      if (evadesChecks(tool, changes)) {
        const parts = "name, handler, schemas or readOnlyHint";
        throw toolError(name, `has a kind, so to change its ${parts}, remove it and register it again`);
      }
      update(changes);
    };
    return registered;
  };
  mcp.registerTool[CHECKED] = true;
}

/** The checks were built for the tool as it was registered. The SDK removes a tool by giving it the name `null`. */
function evadesChecks({ name, readOnly }: ToolDefinition, changes: ToolFields & Schemas): boolean {
  const isRenamed = (changes.name ?? name) !== name;
  const changesHint = changes.annotations && (changes.annotations.readOnlyHint === true) !== readOnly;
  return Boolean(
    isRenamed || changesHint || changes.callback || changes.paramsSchema || changes.outputSchema,
  );
}

/** The tool that `mcp` has under a name, if it is the library's or has a kind. */
export function registeredTool(mcp: object, name: string): ToolDefinition | undefined {
  return (mcp as SdkServer)._registeredTools?.[name]?.handler?.[CHECKED];
}

/** The library's context for a handler that has only the SDK's. */
export function toolContextOf(sdkContext: object, kind: KindDefinition): ToolContext {
  const context = (sdkContext as { [TOOL_CONTEXT]?: ToolContext } | undefined)?.[TOOL_CONTEXT];
  if (context) return context;
  throw new TypeError(
    `To mint a ${kind.name}, pass the context of a tool that has it in its \`outputSchema\`, on a server that went through \`handles.register\`.`,
  );
}

/** Undefined for a tool without a kind. */
function definedOnce(name: string, config: Schemas): ToolDefinition | undefined {
  const key = config.inputSchema ?? config.outputSchema ?? NO_FIELDS;
  const known = defined.get(key);
  if (known?.tool.name === name && agreesWith(known.config, config) && agreesWith(config, known.config))
    return known.tool;
  if (kindsOf(config).length === 0) return undefined;
  const tool = sdkTool(name, config);
  defined.set(key, { config: { ...config }, tool });
  return tool;
}

/** Whether `other` has each option of `one`. Annotations that are written inside a factory are new objects each time. */
function agreesWith(one: ToolFields, other: ToolFields): boolean {
  for (const option in one) {
    const [was, is] = [one[option], other[option]];
    if (was !== is && (option !== "annotations" || JSON.stringify(was) !== JSON.stringify(is))) return false;
  }
  return true;
}

function sdkTool(name: string, { inputSchema = NO_FIELDS, outputSchema, ...rest }: Schemas): ToolDefinition {
  // A schema of another library holds no kind, and is used as it is.
  const prepared = (schema: object) =>
    isZod(schema) || !("~standard" in schema) ? convertedOnce(schema as z.ZodType) : (schema as z.ZodType);
  const config = {
    ...rest,
    inputSchema: prepared(inputSchema),
    outputSchema: outputSchema && prepared(outputSchema),
  };
  const tool = defineTool(name, config, rest.annotations?.readOnlyHint === true);
  const live = tool.takes.find((kind) => kind.dispose);
  // The process that holds the object has neither this request's handler nor its context.
  if (live)
    throw toolError(name, `takes the live kind "${live.name}", so it must be declared with \`handles.tool\``);
  return tool;
}

/** The SDK takes each schema whole, or as a plain object of fields. */
function kindsOf({ inputSchema = NO_FIELDS, outputSchema = NO_FIELDS }: Schemas): KindDefinition[] {
  return [inputSchema, outputSchema]
    .flatMap((schema) => ("~standard" in schema ? [schema] : Object.values(schema)))
    .flatMap(kindsIn);
}
