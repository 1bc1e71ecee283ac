import type { CallToolResult, InputRequiredResult } from "@modelcontextprotocol/server";
import { replaceHandles } from "./handles-in.js";
import { firstIssue } from "./kind.js";
import type { OpenHandle } from "./open-handle.js";
import { firstFailure } from "./refinements.js";
import { kindsIn } from "./schema.js";
import type { ToolDefinition, ToolFields } from "./tool.js";

export type HandlerResult = CallToolResult | InputRequiredResult;

/** Not an error, and not a request for input, after which the call comes again. Only a success saves anything. */
export function isSuccess(result: HandlerResult): result is CallToolResult {
  return result.resultType !== "input_required" && !result.isError;
}

/**
 * Puts each handle's value in its place, and marks it as returned. The output is validated here, because the SDK
 * would do so only after the commit.
 */
export async function finishResult(
  { name, outputSchema, successors }: ToolDefinition,
  args: ToolFields,
  result: CallToolResult,
  handles: OpenHandle[],
): Promise<CallToolResult> {
  if (!outputSchema) return result;
  const issued = handles.filter((open) => !open.closed && open.value() !== open.presented);
  let output = result.structuredContent;
  if (kindsIn(outputSchema).length > 0) {
    const fields: ToolFields = JSON.parse(JSON.stringify(output ?? {}));
    for (const field of successors) {
      const open = issued.find(({ presented }) => presented !== undefined && presented === args[field]);
      if (open) fields[field] = open.value();
    }
    output = fields;
  }
  const misfit = (why: string) => new TypeError(`${name} returned what does not fit its \`output\`: ${why}`);
  const checked = await outputSchema["~standard"].validate(output);
  if (checked.issues) throw misfit(firstIssue(checked));

  const { refinements } = replaceHandles(outputSchema, checked.value, ({ kind, value }) => {
    const open = handles.find((open) => open.kind === kind && open.value() === value);
    if (!open || (open.closed && open.presented === undefined))
      throw new TypeError(
        `${name} must return a ${kind.name} that it was given, or an open one from \`await mint()\`.`,
      );
    open.returned = true;
    return open.handle;
  });
  const failure = refinements.length > 0 && (await firstFailure(refinements));
  if (failure) throw misfit(failure);
  const dropped = issued.find((open) => open.presented !== undefined && !open.returned);
  if (dropped)
    throw new TypeError(
      `${name} must return each ${dropped.kind.name} that it takes, since each gets a successor.`,
    );

  // Some clients show the model only the blocks, so those must carry each new value too.
  const { content = [] } = result;
  const isShown = (open: OpenHandle) =>
    content.some((block) => block.type === "text" && block.text.includes(open.value()));
  const isComplete = content.length > 0 && issued.every((open) => !open.returned || isShown(open));
  const json = isComplete ? [] : [{ type: "text" as const, text: JSON.stringify(checked.value) }];
  return { ...result, content: [...content, ...json], structuredContent: checked.value };
}
