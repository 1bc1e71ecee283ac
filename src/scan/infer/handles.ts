import type { JsonObject } from "../../core/json.js";
import { declarationIn } from "../../core/schema.js";
import { findCandidates, type HandleCandidate } from "./candidates.js";
import { type Lifecycle, lifecycleOf, ToolIndex } from "./lifecycle.js";
import { readTools, type Tool, type ToolProperty, typeOf } from "./tools.js";
import { type Clue, HANDLE_SCORE, namesOf, weigh } from "./weigh.js";
import { ID_WORDS, splitWords } from "./words.js";

/** One argument that holds a handle. A kind that is taken under two names has two entries. */
export interface InferredHandle {
  /** What it stands for, such as `basket`. */
  kind: string;
  /** The property's own name. */
  argument: string;
  /** Where the tools take it: the name itself, or a nested place such as `items[].basket_id`. */
  paths: string[];
  type: "string" | "number";
  mintedBy: string[];
  /** Where minting tools return it, for those whose `outputSchema` shows that. `field` is dotted. */
  mintFields: { tool: string; field: string }[];
  /** Every tool that takes it, closing tools included. */
  usedBy: string[];
  listedBy: string[];
  closedBy: string[];
  /** The caller supplies the value: to the minting tool, or at first use if no tool mints it. */
  callerChosen: boolean;
  /** Other tools have an argument of this name that is not this handle, so a rule must keep to `usedBy`. */
  nameIsShared: boolean;
  /** `declared` is by `x-mcp-handle`. */
  confidence: "declared" | "high" | "medium";
  reasons: string[];
}

/** An argument that looks like a handle and is taken not to be one. */
export interface LookAlike {
  argument: string;
  usedBy: string[];
  /** A durable record's id, a part of what another handle holds, or a position in a listing. */
  is: "record" | "part" | "cursor";
  reasons: string[];
}

export interface HandleMap {
  handles: InferredHandle[];
  lookAlikes: LookAlike[];
}

/** Maps the handles of a catalog, given its tools as `tools/list` returns them. */
export function inferHandles(definitions: readonly JsonObject[]): HandleMap {
  return mapHandles(readTools(definitions));
}

export function mapHandles(tools: readonly Tool[]): HandleMap {
  const index = new ToolIndex(tools);
  const takers = new Map<string, number>();
  for (const name of tools.flatMap(({ inputs }) => [...new Set(namesOf(inputs))])) {
    takers.set(name, (takers.get(name) ?? 0) + 1);
  }

  const handles: InferredHandle[] = [];
  const others: [HandleCandidate, Lifecycle, Clue[]][] = [];
  for (const candidate of findCandidates(tools)) {
    const lifecycle = lifecycleOf(candidate, index);
    const clues = weigh(candidate, lifecycle);
    const score = clues.reduce((sum, { weight }) => sum + weight, 0);
    if (!candidate.declared && (score < HANDLE_SCORE || isCursor(candidate, lifecycle))) {
      others.push([candidate, lifecycle, clues]);
      continue;
    }
    const reasons = clues.filter(({ weight }) => weight > 0).map(({ reason }) => reason);
    handles.push({
      ...describe(candidate, lifecycle),
      nameIsShared: (takers.get(candidate.argument) ?? 0) > candidate.uses.length,
      confidence: candidate.declared ? "declared" : score > HANDLE_SCORE + 1 ? "high" : "medium",
      reasons: candidate.declared ? ["the server declares it with x-mcp-handle"] : reasons,
    });
  }
  reconcile(handles);
  const held = new Map(handles.flatMap(({ usedBy, kind }) => usedBy.map((tool) => [tool, kind])));
  return { handles, lookAlikes: others.map((other) => explain(...other, held)) };
}

/** The names under which one kind is taken share its lifecycle. */
function reconcile(handles: InferredHandle[]): void {
  const kinds = new Map<string, InferredHandle>();
  for (const handle of handles) {
    const key = JSON.stringify([handle.kind, handle.mintedBy]);
    const first = kinds.get(key) ?? handle;
    kinds.set(key, first);
    first.closedBy = handle.closedBy = [...new Set([...first.closedBy, ...handle.closedBy])];
    first.callerChosen = handle.callerChosen = first.callerChosen || handle.callerChosen;
  }
}

function describe(candidate: HandleCandidate, { subject, minters, closers, listers }: Lifecycle) {
  const { argument, uses, declared } = candidate;
  const takers = new Set(uses.map(({ tool }) => tool));
  const numeric = uses.every(({ property }) => /number|integer/.test(typeOf(property)));
  const chooses = (tool: Tool) => takers.has(tool) && !tool.verbs.includes("list");
  return {
    kind: subject.join("_"),
    argument,
    paths: [...new Set(uses.map(({ property }) => property.path))],
    type: numeric ? ("number" as const) : ("string" as const),
    mintedBy: namesOf(minters),
    mintFields: minters.flatMap((tool) => {
      const field = fieldIn(tool, candidate, subject);
      return field ? [{ tool: tool.name, field }] : [];
    }),
    usedBy: namesOf([...takers]),
    listedBy: namesOf(listers),
    closedBy: namesOf(closers),
    callerChosen: !declared && !numeric && minters.every(chooses),
  };
}

function fieldIn(
  { outputs, description }: Tool,
  { argument, declared }: HandleCandidate,
  subject: string[],
): string | undefined {
  if (declared) {
    return outputs.find(
      ({ schema }) => declarationIn(schema)?.mint && declarationIn(schema)?.kind === subject[0],
    )?.path;
  }
  const single = outputs.filter(({ path }) => !path.includes("[]"));
  const sameName = single.find(({ name }) => splitWords(name).join() === splitWords(argument).join());
  const namesIt = (words: string[]) =>
    ID_WORDS.has(words.at(-1) ?? "") && (words.length === 1 || words.at(-2) === subject.at(-1));
  const named = sameName ?? single.find(({ path }) => namesIt(splitWords(path.replace(/^result\./, ""))));
  if (named || !isWrapped(outputs)) return named?.path;
  // The guard finds a field of JSON that is returned as text by the field's own name.
  const [wrapper] = outputs as [ToolProperty];
  const isScalar = /^(string|integer|number)$/.test(typeOf(wrapper));
  return isScalar && !/\bJSON\b/.test(description) ? WRAPPER : undefined;
}

/** Python's frameworks put whatever is not an object under this name. */
export const WRAPPER = "result";

function isWrapped(outputs: ToolProperty[]): boolean {
  return outputs.length === 1 && outputs[0]?.path === WRAPPER;
}

function isCursor({ argument }: HandleCandidate, { closers }: Lifecycle): boolean {
  return (
    /cursor$|page_?(token|number|index)$|(next|continuation|pagination)_?token$/i.test(argument) &&
    closers.length === 0
  );
}

function explain(
  candidate: HandleCandidate,
  lifecycle: Lifecycle,
  clues: Clue[],
  held: Map<string, string>,
): LookAlike {
  const usedBy = candidate.uses.map(({ tool }) => tool.name);
  const about = { argument: candidate.argument, usedBy };
  if (isCursor(candidate, lifecycle))
    return { ...about, is: "cursor", reasons: ["it marks a position in a listing"] };
  const against = clues.filter(({ weight }) => weight < 0);
  if (usedBy.every((tool) => held.has(tool)) && !against.some(({ weight }) => weight < -1)) {
    return {
      ...about,
      is: "part",
      reasons: [`it is only ever taken beside the ${held.get(usedBy[0] ?? "")} handle`],
    };
  }
  const reasons = against.map(({ reason }) => reason);
  return {
    ...about,
    is: "record",
    reasons: reasons.length > 0 ? reasons : ["too little says that it is passing state"],
  };
}
