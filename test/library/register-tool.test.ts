// Kinds in the SDK's own `registerTool`, and at any depth of a schema.
import { McpServer as McpServer1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server";
import { describe, expect, expectTypeOf, test, vi } from "vitest";
import { z } from "zod";
import type { Handle, Handles, ReadonlyHandle } from "../../src/index.node.js";
import { newHandle } from "../../src/library/format.js";
import { connect, refusalOf, textOf } from "../support/clients.js";
import { INFO } from "./http.js";
import { connectStdio } from "./processes.js";
import { callerOn, platform } from "./support.js";

const text = (text: string) => ({ content: [{ type: "text" as const, text }] });

/** A node whose tools are all registered with the SDK, anew for each request. */
function sdkShop(world = platform(), options = {}, ran = () => {}) {
  const { handles } = world.node(() => {});
  const basket = handles.kind("basket", { reason: "integrity", state: z.array(z.string()), ...options });
  const note = handles.kind("note", { reason: "integrity", state: z.string() });
  const define = (server: McpServer) => {
    const created = {
      inputSchema: z.object({ skus: z.array(z.string()) }),
      outputSchema: z.object({ ids: z.array(basket) }),
    };
    server.registerTool("create", created, async ({ skus }, context) => {
      const ids = await Promise.all(skus.map((sku) => basket.mint(context, [sku])));
      return { ...text("Made."), structuredContent: { ids } };
    });
    server.registerTool("note", { outputSchema: z.object({ id: note }) }, async (context) => {
      const id = await note.mint(context, "hello");
      return { ...text(`Made ${id}.`), structuredContent: { id } };
    });
    const order = z.object({
      order: z.object({ ids: z.array(basket) }),
      sku: z.string(),
      echo: z.boolean().default(true),
    });
    const outputSchema = z.object({ ids: z.array(basket).optional() });
    server.registerTool(
      "add",
      { inputSchema: order, outputSchema },
      async ({ order: { ids }, sku, echo }) => {
        expectTypeOf(ids).toEqualTypeOf<Handle<string[]>[]>();
        ran();
        await Promise.resolve();
        for (const { state } of ids) state.push(sku);
        return { ...text("Added."), structuredContent: echo ? { ids } : {} };
      },
    );
    const any = {
      inputSchema: { id: z.union([basket, note, z.literal("none")]) },
      annotations: { readOnlyHint: true },
    };
    server.registerTool("view", any, ({ id }) => text(id === "none" ? id : String(id.state)));
    server.registerTool("plain", { inputSchema: { id: z.string() } }, ({ id }) => text(id));
    return server;
  };
  const call = callerOn(() => define(handles.register(new McpServer(INFO))));
  const create = async (user: string, ...skus: string[]) =>
    (await call(user, "create", { skus })).data.ids as string[];
  const view = (...ids: unknown[]) =>
    Promise.all(ids.map(async (id) => (await call("alice", "view", { id })).text));
  const add = (ids: unknown[], sku: string, more = {}) =>
    call("alice", "add", { order: { ids }, sku, ...more });
  return { handles, basket, define, call, create, view, add };
}

describe("several handles in one call", () => {
  test("are saved together, and one bad handle refuses the whole call before it runs", async () => {
    const ran = vi.fn();
    const { create, view, add } = sdkShop(platform(), {}, ran);
    const [[a, b], [bobs]] = [await create("alice", "a", "b"), await create("bob", "c")];
    for (const bad of [bobs, newHandle("basket"), "typo"])
      expect((await add([a, bad, b], "no")).code).toBe("handle_unknown");
    expect(ran).not.toHaveBeenCalled();
    expect((await add([a, b, a], "x")).data).toEqual({ ids: [a, b, a] });
    expect(await view(a, b)).toEqual(["a,x,x", "b,x"]);
  });

  test("are not saved at all if one of them cannot be", async () => {
    const { create, view, add } = sdkShop(platform(), { quota: { bytes: 768 } });
    const ids = await create("alice", "a", "b");
    expect((await add(ids, "x".repeat(300))).refusal).toMatchObject({ code: "handle_quota", ran: true });
    expect(await view(...ids)).toEqual(["a", "b"]);
  });

  test("do not deadlock, in any order and on any node", async () => {
    const world = platform();
    const [one, other] = [sdkShop(world), sdkShop(world)];
    const [a, b, c] = await one.create("alice", "", "", "");
    const pairs = [
      [a, b],
      [b, a],
      [b, c],
      [c, a],
      [c, b],
      [a, c],
    ];
    await Promise.all(pairs.flatMap((ids) => [one.add(ids, "x"), other.add(ids, "x")]));
    expect(await one.view(a, b, c)).toEqual(Array(3).fill(",x".repeat(8)));
  });

  test("are refused past the limit", async () => {
    const ids = Array.from({ length: 257 }, () => newHandle("basket"));
    expect((await sdkShop().add(ids, "x")).text).toContain("256 handles at most");
  });

  test.each([{ rotate: true }, { sealed: true }])(
    "each return their successor, or nothing is saved (%j)",
    async (options) => {
      const { create, view, add } = sdkShop(platform(), options);
      const first = await create("alice", "a", "b");
      expect((await add(first, "lost", { echo: false })).text).toContain("must return each basket");
      const second = (await add(first, "x")).data.ids as string[];
      expect(new Set([...first, ...second]).size).toBe(4);
      expect(await view(...second)).toEqual(["a,x", "b,x"]);
    },
  );
});

test("in a union, the prefix says which kind a value is", async () => {
  const { call, create, view } = sdkShop();
  const [[basket], { id: note }] = [await create("alice", "a"), (await call("alice", "note")).data];
  expect(await view(basket, note, "none")).toEqual(["a", "hello", "none"]);
  for (const id of [basket, note, "typo"])
    expect((await call("bob", "view", { id })).code).toBe("handle_unknown");
  expect((await call("alice", "plain", { id: basket })).text).toBe(basket);
});

test("handles are found in records, tuples, intersections and recursive schemas", async () => {
  const { call } = platform().node((handles) => {
    const tag = handles.kind("tag", { reason: "integrity", state: z.string() });
    const tree = z.object({
      id: tag.nullable(),
      get next() {
        return tree.optional();
      },
    });
    const input = {
      record: z.record(z.string(), tag.describe("Any.")),
      pair: z.tuple([z.string(), z.lazy(() => tag)]),
      both: z.intersection(z.object({ id: tag }), z.object({ n: z.int() })),
      tree,
    };
    handles.tool("new", { output: { id: tag } }, async (_, { mint }) => ({ id: await mint(tag, "mine") }));
    handles.tool("deep", { input, readOnly: true }, ({ record, pair, both, tree }) => {
      expectTypeOf(pair[1]).toEqualTypeOf<ReadonlyHandle<string>>();
      return [record.a, pair[1], both.id, tree.next?.next?.id].map((found) => found?.state).join();
    });
  });
  const [mine, bobs] = [(await call("alice", "new")).data.id, (await call("bob", "new")).data.id];
  const deep = ([a, b, c, d]: unknown[]) => {
    const tree = { id: null, next: { id: null, next: { id: d } } };
    return call("alice", "deep", { record: { a }, pair: ["x", b], both: { id: c, n: 1 }, tree });
  };
  expect((await deep(Array(4).fill(mine))).text).toBe("mine,mine,mine,mine");
  for (const place of [0, 1, 2, 3])
    expect((await deep(Array(4).fill(mine).with(place, bobs))).code).toBe("handle_unknown");
});

test.each([McpServer, McpServer1])(
  "the catalog declares nested handles, and the blocks carry each new one (%#)",
  async (Sdk) => {
    const { handles, define } = sdkShop();
    const [near, far] = InMemoryTransport.createLinkedPair();
    await define(handles.register(new Sdk(INFO)) as McpServer).connect(far);
    const client = await connect(near, { era: 2025 });
    const [create, , add] = (await client.listTools()).tools;
    expect(create).toMatchObject({
      description: expect.stringContaining("Returns a basket, which expires"),
      outputSchema: {
        properties: { ids: { items: { type: "string", "x-mcp-handle": { kind: "basket", mint: true } } } },
      },
    });
    expect(JSON.stringify(add?.inputSchema)).toContain('"x-mcp-handle":{"kind":"basket"}');

    const made = await client.callTool({ name: "create", arguments: { skus: ["a"] } });
    expect(made.content).toEqual([
      ...text("Made.").content,
      ...text(JSON.stringify(made.structuredContent)).content,
    ]);
    expect((await client.callTool({ name: "note", arguments: {} })).content).toHaveLength(1);
    expect(refusalOf(await client.callTool({ name: "view", arguments: { id: "typo" } }))).toBe(
      "handle_unknown",
    );
  },
);

test("a tool of `handles.tool` can return blocks beside what it mints", async () => {
  const { call } = platform().node((handles) => {
    const id = handles.kind("note", { reason: "integrity", state: z.string() });
    handles.tool("new", { output: { id } }, async (_, { mint }) => {
      const made = await mint(id, "");
      return { ...text(`Made ${made}.`), structuredContent: { id: made } };
    });
  });
  const { text: shown, data } = await call("alice", "new");
  expect([shown, data.id]).toEqual([`Made ${data.id}.`, expect.stringMatching(/^note_/)]);
});

test("no order of registering leaves a kind unchecked", async () => {
  const { handles, basket, define, create } = sdkShop();
  expect(() => handles.register(define(new McpServer(INFO)))).toThrow(
    "registered after `handles.register(server)`",
  );

  const server = handles.register(new McpServer(INFO));
  const tool = server.registerTool("t", { inputSchema: { basket } }, () => text(""));
  for (const changes of [
    { callback: () => text("") },
    { name: "other" },
    { annotations: { readOnlyHint: true } },
  ])
    expect(() => tool.update(changes)).toThrow("register it again");
  tool.update({ description: "New.", annotations: { idempotentHint: true } });
  tool.remove();

  const kindOf = (handles: Handles) =>
    handles.kind("cursor", { reason: "live", state: z.null(), dispose() {} });
  const register = (id: z.ZodType) => () => server.registerTool("u", { inputSchema: { id } }, () => text(""));
  expect(register(kindOf(handles))).toThrow("must be declared with `handles.tool`");
  expect(register(sdkShop().basket)).toThrow("another handleguard()");

  const bare = callerOn(() => define(new McpServer(INFO)));
  expect((await bare("alice", "note")).text).toContain("went through `handles.register`");
  expect((await bare("alice", "view", { id: (await create("alice", "a"))[0] })).text).toBe("undefined");
});

test("the guide's server merges baskets", async () => {
  const client = await connectStdio("examples/basket/sdk.ts", { era: 2026 });
  const create = async () =>
    ((await client.callTool({ name: "create_basket" })).structuredContent as { basketId: string }).basketId;
  const merged = await client.callTool({
    name: "merge_baskets",
    arguments: { into: await create(), from: [await create()] },
  });
  expect(textOf(merged)).toBe("The basket holds catalog, catalog.");
});

test("a tool whose schema is reused follows its other options", async () => {
  const { handles, basket, create } = sdkShop();
  const inputSchema = z.object({ id: basket });
  const [id] = await create("alice", "a");
  const codes = [];
  for (const readOnlyHint of [false, true, false]) {
    const call = callerOn(() => {
      const server = handles.register(new McpServer(INFO));
      server.registerTool("push", { inputSchema, annotations: { readOnlyHint } }, ({ id }) =>
        text(`${id.state.push("x")}`),
      );
      return server;
    });
    codes.push((await call("alice", "push", { id })).code);
  }
  expect(codes).toEqual([undefined, "error", undefined]);
});
