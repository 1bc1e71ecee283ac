// `x-mcp-handle` at the depths at which the library emits it, as the guard and the scanner read it.
import { expect, test } from "vitest";
import { z } from "zod";
import type { Json, JsonObject } from "../../src/core/json.js";
import type { KindDefinition } from "../../src/library/kind.js";
import { kindSchema } from "../../src/library/schema.js";
import { convertedOnce } from "../../src/library/sdk-schema.js";
import { inferHandles } from "../../src/scan/infer/handles.js";
import { refusalOf } from "../support/clients.js";
import { guardOver, structured, text } from "../support/guard.js";

const basket = kindSchema({ name: "basket", prefix: "b" } as KindDefinition);
const note = kindSchema({ name: "note", prefix: "n" } as KindDefinition);
const emitted = (shape: z.ZodRawShape, io: "input" | "output") =>
  z.toJSONSchema(z.object(shape), { io }) as JsonObject;

const definitionsFor = (inputSchema: JsonObject) => ({
  create: { outputSchema: emitted({ made: z.object({ ids: z.array(basket) }), note }, "output") },
  view: { inputSchema },
});

/** The values are short, so that only their place gives them away. */
async function viewing(inputSchema: JsonObject) {
  const { call } = await guardOver({
    shop: {
      tools: {
        create: () => structured({ made: { ids: ["b1", "b2"] }, note: "n1" }),
        view: () => text("seen"),
      },
      definitions: definitionsFor(inputSchema),
    },
  });
  await call("alice", "create");
  return async (user: string, at: Json) => refusalOf(await call(user, "view", { at }));
}

const either = z.union([basket, note, z.literal("none")]);
const tagged = z.discriminatedUnion("is", [
  z.object({ is: z.literal("basket"), id: basket }),
  z.object({ is: z.literal("note"), id: note }),
]);

test.each<[string, z.ZodType, Json, Record<string, string>]>([
  ["an array", z.array(basket), ["b1", "b2"], { basket: "at" }],
  ["arrays in an array", z.array(z.array(basket)), [["b2"]], { basket: "at" }],
  [
    "objects in an array",
    z.array(z.object({ id: basket.nullable() })),
    [{ id: "b1" }],
    { basket: "at[].id" },
  ],
  ["a record", z.record(z.string(), basket), { any: "b1" }, { basket: "at.*" }],
  ["a tuple", z.tuple([basket, note]), ["b1", "n1"], { basket: "at", note: "at" }],
  ["a union's first option", either, "b1", { basket: "at", note: "at" }],
  ["a union's second option", either, "n1", { basket: "at", note: "at" }],
  ["a tagged union", tagged, { is: "note", id: "n1" }, { basket: "at.id", note: "at.id" }],
])("a handle in %s is its owner's alone, and is on the scanner's map", async (_, at, value, places) => {
  const inputSchema = emitted({ at }, "input");
  const view = await viewing(inputSchema);
  expect([await view("alice", value), await view("bob", value)]).toEqual([undefined, "handle_unknown"]);

  const tools = Object.entries(definitionsFor(inputSchema)).map(([name, rest]) => ({ name, ...rest }));
  expect(inferHandles(tools).handles).toMatchObject(
    Object.entries(places).map(([kind, path]) => ({
      kind,
      paths: [path],
      confidence: "declared",
      mintedBy: ["create"],
    })),
  );
});

test("a union's constant needs no mint, and other text does", async () => {
  const view = await viewing(emitted({ at: either }, "input"));
  expect([await view("bob", "none"), await view("bob", "b3")]).toEqual([undefined, "handle_unknown"]);
});

const declared = { "x-mcp-handle": { kind: "basket" } };
test.each<JsonObject>([
  { ...declared, enum: ["b1"] },
  { anyOf: [{ ...declared, const: "b1" }] },
  { ...declared, anyOf: [{ const: "b1" }] },
  { allOf: [declared, { anyOf: [{ const: "b1" }] }] },
])("a handle that the schema lists is still a handle: %j", async (at) => {
  const view = await viewing({ type: "object", properties: { at } });
  expect([await view("alice", "b1"), await view("bob", "b1")]).toEqual([undefined, "handle_unknown"]);
});

test("a handle under `patternProperties` is its owner's alone", async () => {
  const at = { type: "object", patternProperties: { "^id": declared } };
  const view = await viewing({ type: "object", properties: { at } });
  expect([await view("alice", { id: "b1" }), await view("bob", { id: "b1" })]).toEqual([
    undefined,
    "handle_unknown",
  ]);
});

/** As the library gives it to the SDK. */
const served = (at: z.ZodType, io: "input" | "output") =>
  convertedOnce({ at })["~standard"].jsonSchema[io]({ target: "draft-2020-12" }) as JsonObject;

async function echoing(at: z.ZodType, outputSchema = served(at, "output")) {
  const { call } = await guardOver({
    shop: {
      tools: { create: ({ give }) => structured({ at: give as Json }), view: () => text("seen") },
      definitions: { create: { outputSchema }, view: { inputSchema: served(at, "input") } },
    },
  });
  return {
    create: async (user: string, give: Json) => refusalOf(await call(user, "create", { give })),
    view: async (user: string, at: Json) => refusalOf(await call(user, "view", { at })),
  };
}

const orText = z.discriminatedUnion("is", [
  z.object({ is: z.literal(1), id: basket }),
  z.object({ is: z.literal(2), id: z.string() }),
]);

test.each<[string, z.ZodType, (id: string) => Json, Json]>([
  ["text in a union", z.union([note, basket, z.string()]), (id) => id, "hello"],
  ["a number in a union", z.union([basket, z.number()]), (id) => id, 3],
  ["an object in a union", z.union([basket, z.object({ sku: z.string() })]), (id) => id, { sku: "pen" }],
  ["text in a tagged union", orText, (id) => ({ is: 1, id }), { is: 2, id: "hello" }],
  ["text in a tuple", z.tuple([z.string(), basket.nullable()]), (id) => ["hello", id], ["hello", null]],
  [
    "text beside a catchall",
    z.object({ a: z.string() }).catchall(basket),
    (id) => ({ a: "x", id }),
    { a: "x" },
  ],
])(
  "%s passes and is bound to nobody, while the handle beside it is checked",
  async (_, at, holding, other) => {
    const { create, view } = await echoing(at);
    await create("alice", holding("b_1"));
    const passing = [view("alice", holding("b_1")), view("bob", other)];
    expect(await Promise.all(passing)).toEqual([undefined, undefined]);
    expect([await create("alice", other), await create("bob", other)]).toEqual([undefined, undefined]);
    for (const id of ["b_1", " B_1", "b_2"]) expect(await view("bob", holding(id))).toBe("handle_unknown");
  },
);

test("free text cannot carry a handle as JSON, which some servers would parse", async () => {
  const { view } = await echoing(z.union([z.array(basket), z.string()]));
  expect(await view("bob", '["b_1"]')).toBe("policy_denied");
});

test("a constant that two users are given is no collision", async () => {
  const { create } = await echoing(basket, emitted({ at: either }, "output"));
  expect([await create("alice", "none"), await create("bob", "none")]).toEqual([undefined, undefined]);
});

test("a schema whose handles have their places to themselves gets no prefix, so its pin stays", () => {
  expect(JSON.stringify(served(z.array(basket.nullable()), "input"))).toContain(
    '"x-mcp-handle":{"kind":"basket"}',
  );
});
