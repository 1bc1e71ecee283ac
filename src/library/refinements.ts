// A refinement of a kind, or of a schema around one, is typed as seeing a `Handle`. While the SDK validates there is only
// a string, on which a test of `state` would throw or pass by accident. So it runs later, on the checked handles.
import { z } from "zod";
import { firstIssue } from "./kind.js";
import { definitionOf, kindsIn, lazyTarget, type Schema, subschemasOf } from "./schema.js";

/** A refinement that has yet to run, with what it is about. */
export interface Refinement {
  checks: z.core.$ZodCheck[];
  value: unknown;
  path: (string | number)[];
}

const copies = new WeakMap<Schema, Schema>();

export function refinementsOf(schema: Schema): z.core.$ZodCheck[] | undefined {
  return schema._zod.def.checks?.filter(isRefinement);
}

/** What the first one that fails says. */
export async function firstFailure(refinements: Refinement[]): Promise<string | undefined> {
  for (const { checks, value, path } of refinements) {
    const refined = z.unknown().check(...(checks as z.core.$ZodCheck<unknown>[]));
    const issue = (await refined.safeParseAsync(value)).error?.issues[0];
    if (issue) return firstIssue({ issues: [{ ...issue, path: [...path, ...issue.path] }] });
  }
  return undefined;
}

/** `schema` without the refinements that would see a handle. */
export function unrefined(schema: Schema): Schema {
  const isRefined = (part: Schema) => refinementsOf(part)?.length && kindsIn(part).length > 0;
  let copy = copies.get(schema);
  if (!copy) {
    copy = subschemasOf(schema).some(isRefined) ? z.core.clone(schema, unrefinedDefinition(schema)) : schema;
    copies.set(schema, copy);
  }
  return copy;
}

/** Shapes and lazy schemas may lead back to themselves, so they are copied when zod first reads them. */
function unrefinedDefinition(schema: Schema): Schema["_zod"]["def"] {
  const def = definitionOf(schema);
  const checks = def.checks?.filter((check) => !isRefinement(check));
  if (def.type === "lazy")
    return z.core.util.mergeDefs({ type: "lazy", getter: () => unrefined(lazyTarget(schema)), checks });

  const changes: Record<string, unknown> = { checks };
  for (const [name, part] of Object.entries(def)) {
    const holdsKind = [part].flat().some((child) => kindsIn(child).length > 0);
    if (holdsKind) changes[name] = Array.isArray(part) ? part.map(unrefined) : unrefined(part);
  }
  if (def.type === "object") {
    changes.shape = {};
    for (const [field, part] of Object.entries(def.shape))
      Object.defineProperty(changes.shape, field, { enumerable: true, get: () => unrefined(part) });
  }
  return z.core.util.mergeDefs(def, changes);
}

function isRefinement(check: z.core.$ZodCheck): boolean {
  return check._zod.def.check === "custom";
}
