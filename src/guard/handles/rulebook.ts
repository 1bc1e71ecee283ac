import type { Json, JsonObject } from "../../core/json.js";
import { foldKey } from "../../core/message.js";
import type { Catalog } from "../../core/protocol.js";
import { type Property, propertiesOf } from "../../core/schema.js";
import { defineKind, type HandleKind, type KeyPath, type Mint, type Place } from "../../handles/kind.js";
import { DEFAULT_MAX_AGE_MS } from "../../handles/lifetime.js";
import { likeValue } from "../../handles/values.js";
import { type Declaration, declarationsIn, guardNames } from "./declarations.js";

/** What one tool does with handles. */
export interface ToolRules {
  /** With a `prefix`, other values may stand there too. */
  uses: { kind: HandleKind; path: KeyPath; prefix?: string }[];
  prefixed: HandleKind[];
  /** Its arguments, folded, that take more than text. */
  nonText: ReadonlySet<string>;
  /** The aliased kinds that hold in this tool. */
  aliased: HandleKind[];
  mints: { kind: HandleKind; mint: Mint }[];
  lists: { kind: HandleKind; place: Place }[];
  closes: HandleKind[];
}

const NO_TOOLS: Catalog = new Map();
const rulebooks = new WeakMap<readonly HandleKind[], WeakMap<Catalog, Rulebook>>();

/** A server's kinds: those that are configured, and those that its schemas declare with `x-mcp-handle`. */
export class Rulebook {
  readonly kinds: readonly HandleKind[];
  /** For the arguments of prompts and completions. */
  readonly outsideTools: ToolRules;
  readonly #inputs = new Map<string, Property[]>();
  readonly #declared = new Map<string, Declaration[]>();
  readonly #rules = new Map<string, ToolRules>();

  static of(configured: readonly HandleKind[], catalog = NO_TOOLS): Rulebook {
    const byCatalog = rulebooks.get(configured) ?? new WeakMap<Catalog, Rulebook>();
    const known = byCatalog.get(catalog);
    if (known) return known;
    const rulebook = new Rulebook(configured, catalog);
    rulebooks.set(configured, byCatalog.set(catalog, rulebook));
    return rulebook;
  }

  private constructor(configured: readonly HandleKind[], catalog: Catalog) {
    const kinds = new Map(configured.map((kind) => [kind.name, kind]));
    // The server keeps the lifetime of a kind that it declares, so the guard's is only a ceiling.
    const kindOf = (name: string) => kinds.get(name) ?? defineKind(name, { ttlMs: DEFAULT_MAX_AGE_MS });
    const tools = [...catalog].map(([tool, { inputSchema, outputSchema }]) => {
      const inputs = propertiesOf(inputSchema);
      this.#inputs.set(tool, inputs);
      return { tool, takes: declarationsIn(inputs), gives: declarationsIn(propertiesOf(outputSchema)) };
    });
    const names = guardNames(
      tools.flatMap(({ takes, gives }) => [takes, gives]),
      new Set(kinds.keys()),
    );
    const renamed = (one: Declaration) => ({ ...one, name: names.get(one.name) ?? one.name });
    for (const { tool, takes, gives } of tools) {
      const [inputs, outputs] = [takes.map(renamed), gives.map(renamed)];
      this.#declared.set(tool, inputs);
      for (const { name, constants } of [...inputs, ...outputs]) {
        const kind = kindOf(name);
        kinds.set(name, { ...kind, public: [...new Set([...kind.public, ...constants])] });
      }
      for (const { name, path, mint, prefix } of outputs) {
        if (!mint) continue;
        const kind = kindOf(name);
        // A tool that needs a handle to return the next one is no way to get the first.
        const renews = inputs.some((input) => input.name === name);
        const mintWith = kind.mintWith ?? (renews ? undefined : tool);
        kinds.set(name, { ...kind, mintWith, mints: [...kind.mints, { tool, field: path, prefix }] });
      }
    }
    this.kinds = [...kinds.values()];
    const general = this.kinds.filter(({ tools }) => !tools);
    const uses = general.flatMap((kind) => kind.arguments.map((path) => ({ kind, path })));
    this.outsideTools = {
      uses,
      prefixed: general.filter(({ prefix }) => prefix),
      nonText: new Set(),
      aliased: [],
      mints: [],
      lists: [],
      closes: [],
    };
  }

  rulesFor(tool: string): ToolRules {
    const known = this.#rules.get(tool);
    if (known) return known;
    const rules = this.#compile(tool);
    // Callers can make up any number of names.
    if (this.#inputs.has(tool)) this.#rules.set(tool, rules);
    return rules;
  }

  /** The properties of a tool's input that take a kind. */
  argumentsOf(kind: HandleKind, tool: string): Property[] {
    const uses = this.rulesFor(tool).uses.filter((use) => use.kind.name === kind.name);
    return uses.flatMap(({ path }) => propertiesAt(this.#inputs.get(tool) ?? [], path));
  }

  /** The arguments of a call that gives `tool` one handle and nothing else, in the types that it asks for. */
  onlyArgument(kind: HandleKind, tool: string, value: string): Json {
    const inputs = this.#inputs.get(tool) ?? [];
    const places = kind.arguments.flatMap((path) => placesOf(path, inputs));
    const path = places.flatMap((path) => propertiesAt(inputs, path))[0]?.path ?? places[0] ?? [];
    const typesAt = (depth: number) => typesOf(propertiesAt(inputs, path.slice(0, depth)));
    const isNumber = typesAt(path.length).some((type) => type === "number" || type === "integer");
    return path.reduceRight<Json>(
      (inner, step, index) => ({ [step]: typesAt(index + 1).includes("array") ? [inner] : inner }),
      isNumber ? likeValue(0, value) : value,
    );
  }

  /** The schemas that a value of this kind must satisfy to be accepted everywhere. */
  schemasOf(kind: HandleKind): JsonObject[] {
    return [...this.#inputs.keys()].flatMap((tool) =>
      this.argumentsOf(kind, tool).map(({ schema }) => schema),
    );
  }

  #compile(tool: string): ToolRules {
    const inputs = this.#inputs.get(tool) ?? [];
    // A name that is not in the catalog may be another spelling of any tool, so nothing is narrowed for it.
    const applies = ({ tools, except }: HandleKind) =>
      !this.#inputs.has(tool) || ((tools?.includes(tool) ?? true) && !except.includes(tool));
    const ofTool = <T extends Place>(places: readonly T[]) => places.filter((place) => place.tool === tool);

    const usesOf = (kind: HandleKind): ToolRules["uses"] => {
      const declared = (this.#declared.get(tool) ?? []).flatMap(({ name, path, prefix }) =>
        // An alias need not start as the server's own value does.
        name === kind.name ? [{ kind, path, prefix: kind.alias ? undefined : prefix }] : [],
      );
      const configured = applies(kind) ? kind.arguments.flatMap((path) => placesOf(path, inputs)) : [];
      const chosen = ofTool(kind.mints).map(({ argument }) => argument?.join(".") ?? "");
      const uses: ToolRules["uses"] = [...declared, ...configured.map((path) => ({ kind, path }))];
      const distinct = new Map(uses.map((use) => [JSON.stringify([use.path, use.prefix]), use]));
      return [...distinct.values()].filter(({ path }) => !chosen.includes(path.join(".")));
    };

    return {
      uses: this.kinds.flatMap(usesOf),
      prefixed: this.kinds.filter((kind) => kind.prefix && applies(kind)),
      nonText: nonTextIn(inputs),
      aliased: this.kinds.filter((kind) => kind.alias && applies(kind)),
      mints: this.kinds.flatMap((kind) => ofTool(kind.mints).map((mint) => ({ kind, mint }))),
      lists: this.kinds.flatMap((kind) => ofTool(kind.lists).map((place) => ({ kind, place }))),
      closes: this.kinds.filter((kind) => kind.close.includes(tool)),
    };
  }
}

/** A bare name is the argument itself, and every property of that name that the schema declares deeper in. */
function placesOf(path: KeyPath, inputs: Property[]): KeyPath[] {
  const [name, ...rest] = path;
  if (name === undefined || rest.length > 0) return [path];
  const deeper = inputs.filter(
    (input) => input.path.length > 1 && foldKey(input.path.at(-1) ?? "") === foldKey(name),
  );
  return [path, ...deeper.map((input) => input.path)];
}

function propertiesAt(inputs: Property[], path: KeyPath): Property[] {
  const wanted = foldKey(path.join("."));
  return inputs.filter((input) => foldKey(input.path.join(".")) === wanted);
}

function typesOf(properties: Property[]): (Json | undefined)[] {
  return properties.flatMap(({ schema }) => schema.type);
}

function nonTextIn(inputs: Property[]): Set<string> {
  const named = (types: string[]) =>
    inputs
      .filter(
        (input) => input.path.length === 1 && typesOf([input]).some((type) => types.includes(String(type))),
      )
      .map(({ path }) => foldKey(path.join()));
  const text = new Set(named(["string"]));
  const others = inputs.flatMap(({ path }) => (path.length === 1 ? foldKey(path.join()) : []));
  return new Set([...named(["object", "array"]), ...others.filter((name) => !text.has(name))]);
}
