import type { CallToolResult } from "@modelcontextprotocol/server";
import { Refusal } from "../core/refusal.js";
import type { ToolContext } from "./api.js";
import { type LibraryCall, MAX_HANDLES_PER_CALL } from "./caller.js";
import { replaceHandles } from "./handles-in.js";
import type { KindDefinition } from "./kind.js";
import type { OpenHandle } from "./open-handle.js";
import { firstFailure } from "./refinements.js";
import { finishResult, type HandlerResult, isSuccess } from "./result.js";
import { kindOf } from "./schema.js";
import type { ToolFields } from "./tool.js";

/** Where a call's handles of one sort are kept: in the store, or sealed in their own values. */
export interface HandleStorage {
  /** The handles that the call presented, checked. `mint` adds to them. */
  readonly handles: OpenHandle[];
  /** Takes charge of `object`, even if it fails. */
  mint(kind: KindDefinition, state: unknown, object: unknown): Promise<OpenHandle>;
  /** Saves what the handler did. Of the handles that it minted, only those returned live on. */
  save(result: CallToolResult): Promise<void>;
}

/** Runs the handler once, on handles that were checked, and saves what it did if it succeeded. */
export async function runHandler(
  call: LibraryCall,
  sealed?: HandleStorage,
  stored?: HandleStorage,
): Promise<HandlerResult> {
  const { tool, caller } = call;
  const handles = () => [...(sealed?.handles ?? []), ...(stored?.handles ?? [])];
  const taken = handles();
  const { replaced: args, refinements } = replaceHandles(
    tool.config.inputSchema,
    call.args,
    ({ kind, value }) => {
      return taken.find((open) => open.kind === kind && open.presented === value)?.handle;
    },
  );
  const failure = refinements.length > 0 && (await firstFailure(refinements));
  if (failure)
    throw new TypeError(`Input validation error: Invalid arguments for tool ${tool.name}: ${failure}`);

  const minting: Promise<OpenHandle>[] = [];
  let isRunning = true;
  const mint = async (schema: unknown, state: unknown, object: unknown) => {
    const kind = kindOf(schema);
    if (!kind || !isRunning || !tool.mints.includes(kind))
      throw new TypeError(`${tool.name} can mint only the kinds in its \`output\`, and only while it runs.`);
    if (taken.length + minting.length >= MAX_HANDLES_PER_CALL)
      throw new TypeError(`One call can take and mint ${MAX_HANDLES_PER_CALL} handles at most.`);
    const minted = ((kind.sealed ? sealed : stored) as HandleStorage).mint(kind, state, object);
    minting.push(minted);
    return (await minted).handle;
  };

  caller.signal.throwIfAborted();
  try {
    const answer = (await call.handler(args as ToolFields, {
      ...caller,
      mint: mint as ToolContext["mint"],
    })) as HandlerResult;
    isRunning = false;
    if (!isSuccess(answer)) return answer;
    const result = await finishResult(tool, call.args, answer, handles());
    await sealed?.save(result);
    await stored?.save(result);
    return result;
  } catch (error) {
    const isSafeToRepeat =
      tool.readOnly && minting.length === 0 && taken.every(({ kind }) => !kind.dispose && !kind.uses);
    throw error instanceof Refusal && !isSafeToRepeat ? afterHandler(error) : error;
  } finally {
    isRunning = false;
    if (minting.length > 0) await Promise.allSettled(minting);
  }
}

/** The handler may have acted outside its state, and a commit that seemed to fail may have landed. */
function afterHandler(refusal: Refusal): Refusal {
  return refusal.afterRun(
    refusal.code === "store_unavailable"
      ? "handleguard could not reach its store, so this call's changes may or may not be saved."
      : `${refusal.message} This call's changes to its handles were not saved.`,
  );
}
