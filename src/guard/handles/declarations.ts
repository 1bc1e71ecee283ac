import { arrayOf, objectOf } from "../../core/json.js";
import { declarationIn, type Property } from "../../core/schema.js";
import type { KeyPath } from "../../handles/kind.js";
import { textOf } from "../../handles/values.js";

/** A place that a schema marks with `x-mcp-handle`. */
export interface Declaration {
  name: string;
  path: KeyPath;
  mint: boolean;
  /** If given, only text that starts with it is a handle there. */
  prefix?: string;
  /** What a union allows there in place of a handle, such as `"none"`. */
  constants: string[];
}

const MAX_NAME_LENGTH = 64;

export function declarationsIn(properties: Property[]): Declaration[] {
  const declared = properties.flatMap(({ path, schema }) => {
    const declaration = declarationIn(schema);
    return declaration ? [{ path, ...declaration }] : [];
  });
  if (declared.length === 0) return [];
  const constants = constantsByPlace(properties);
  return declared.map(({ kind, path, mint, prefix }) => ({
    // The name is quoted in refusals, which nothing inspects.
    name: kind.replace(/[^\w.-]/g, "_").slice(0, MAX_NAME_LENGTH),
    path,
    mint,
    prefix,
    constants: constants.get(path.join(".")) ?? [],
  }));
}

/** Only of a union's plain options: beside a declaration, or joined to one, an `enum` lists handles. */
function constantsByPlace(properties: Property[]): Map<string, string[]> {
  const found = new Map<string, string[]>();
  const joined = new Set<string>();
  for (const { path, schema } of properties) {
    const place = path.join(".");
    if (schema.allOf || ((schema.anyOf || schema.oneOf) && (schema.$ref || declarationIn(schema))))
      joined.add(place);
    const options = [schema.anyOf, schema.oneOf].flatMap(arrayOf).map(objectOf);
    const values = options
      .filter((option) => !declarationIn(option) && !option.$ref)
      .flatMap((option) => [option.const, ...arrayOf(option.enum)])
      .flatMap((value) => textOf(value) ?? []);
    if (values.length > 0) found.set(place, (found.get(place) ?? []).concat(values));
  }
  for (const place of joined) found.delete(place);
  return found;
}

/**
 * A schema does not say which option of a union a value is. So kinds that share a place are one kind to the guard,
 * which checks the owner and leaves the kind to the server. It has a configured kind's name, or else all of theirs.
 */
export function guardNames(schemas: Declaration[][], configured: ReadonlySet<string>): Map<string, string> {
  const groups = new Map<string, Set<string>>();
  for (const declarations of schemas) {
    const byPlace = new Map<string, string>();
    for (const { name, path } of declarations) {
      const first = byPlace.get(path.join(".")) ?? name;
      byPlace.set(path.join("."), first);
      const group = groups.get(first) ?? new Set([first]);
      groups.set(first, group);
      for (const member of group.has(name) ? [] : (groups.get(name) ?? [name]))
        groups.set(member, group.add(member));
    }
  }
  const names = new Map<string, string>();
  for (const group of new Set(groups.values())) {
    const members = [...group].sort();
    const shared =
      members.find((name) => configured.has(name)) ?? members.join("_or_").slice(0, MAX_NAME_LENGTH);
    for (const name of members) names.set(name, configured.has(name) ? name : shared);
  }
  return names;
}
