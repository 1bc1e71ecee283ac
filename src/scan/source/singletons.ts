import { typeName } from "./go.js";
import type { Program } from "./program.js";
import { reachable } from "./reachable.js";
import { addTo, type CallSite, isOwnField, type Scope, within } from "./syntax.js";

/** The code that runs only as the program starts: each file's own, `main`, and what nothing else calls. */
export function startup(program: Program): Set<Scope> {
  const once = new Set(program.scopes.filter(({ parent, name }) => !parent || name === "main"));
  // A library may call what it is given for each request.
  const handedOver = new Set(
    program.scopes
      .flatMap(({ calls }) => calls.flatMap(({ args }) => args.filter(({ kind }) => kind === "identifier")))
      .map(({ text, scope }) => program.variable({ name: text, scope })?.body),
  );
  const waiting = new Map<Scope, number>();
  for (const { calls } of once) {
    for (const callee of calls.flatMap((call) => program.callees(call))) {
      const left = (waiting.get(callee) ?? program.callers(callee).length) - 1;
      waiting.set(callee, left);
      if (left === 0 && !handedOver.has(callee)) once.add(callee);
    }
  }
  return once;
}

/** Classes that are made as the program starts, kept in a module's variable, or as a member of one that is. */
export function classesMadeOnce(program: Program, once: Set<Scope>): Set<string> {
  const made = new Set<string>();
  const members = new Map<string, string[]>();
  for (const scope of program.scopes) {
    const { calls, name = "", assignments, file } = scope;
    const classesIn = (some: CallSite[]) => some.flatMap((call) => program.classMadeBy(call) ?? []);
    // What a constructor makes is a member, and is as shared as its object.
    if ((once.has(scope) && !/^(constructor|__init__)$/.test(name)) || /^get_?instance$/i.test(name))
      for (const type of classesIn(calls)) made.add(type);
    for (const { target, value, form, owner } of assignments) {
      // Python's `global` is not read, so there a module's name is enough.
      const from = file.language === "python" ? (file.scopes[0] ?? scope) : scope;
      const variable = form === "entry" ? undefined : program.variable({ name: target.text, scope: from });
      const isMember = owner && (form === "field" || isOwnField(target));
      if (!isMember && (!variable || variable.scope.parent)) continue;
      for (const type of classesIn(within(calls, value))) {
        if (isMember) addTo(members, owner, type);
        else made.add(type);
      }
    }
  }
  for (const owner of made)
    for (const type of [...program.classes.ancestry(owner), ...(members.get(owner) ?? [])]) made.add(type);
  return made;
}

/** Go's structs that are made by code that does not run for one call, request or connection. */
export function structsMadeOnce(program: Program, entries: Set<Scope>): string[] {
  const makers = program.scopes.filter(({ literals }) => literals.length > 0);
  if (makers.length === 0) return [];
  const servesOne = ({ params }: Scope) =>
    params.some(({ type = "" }) => /^\*http\.Request$|(Client|Server)Session$/.test(type));
  const forOne = reachable([...entries, ...program.scopes.filter(servesOne)], program);
  return makers
    .filter((scope) => !forOne.has(scope))
    .flatMap(({ literals }) => literals.map(({ type }) => typeName(type)));
}
