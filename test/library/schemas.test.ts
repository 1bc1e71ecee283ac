// Kinds among zod's other features: what the types promise a handler or a refinement is what it gets.
import { McpServer as McpServer1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { Kind } from "../../src/index.node.js";
import { connect, refusalOf, textOf } from "../support/clients.js";
import { INFO } from "./http.js";
import { platform } from "./support.js";

type Door = Kind<string>;
const text = (text: string) => ({ content: [{ type: "text" as const, text }] });
const isOpen = ({ state }: { state: string }) => state !== "locked";

/** Shows each handle as its state in angle brackets. */
function show(this: Record<string, { state?: string }>, key: string, value: unknown) {
  return this[key]?.state ? `<${this[key].state}>` : value;
}

describe.each([
  ["2", McpServer],
  ["1.x", McpServer1],
])("on SDK %s", (_, Sdk) => {
  async function serving(
    schemaOf: (door: Door) => z.ZodType,
    more?: (server: McpServer, door: Door) => void,
  ) {
    const { handles } = platform().node(() => {});
    const door = handles.kind("door", { reason: "integrity", state: z.string(), list: true });
    handles.tool(
      "new",
      { input: { state: z.string() }, output: { id: door } },
      async ({ state }, { mint }) => ({
        id: await mint(door, state),
      }),
    );
    const server = handles.register(new Sdk(INFO)) as McpServer;
    server.registerTool("use", { inputSchema: z.object({ at: schemaOf(door) }) }, ({ at }) =>
      text(JSON.stringify({ at }, show).slice('{"at":'.length, -1).replaceAll('"', "")),
    );
    more?.(server, door);
    const [near, far] = InMemoryTransport.createLinkedPair();
    await server.connect(far);
    const client = await connect(near, { era: 2025 });
    const call = (name: string, args = {}) => client.callTool({ name, arguments: args });
    const make = async (state: string) =>
      ((await call("new", { state })).structuredContent as { id: string }).id;
    const use = async (at: unknown) => {
      const result = await call("use", { at });
      return refusalOf(result) ?? textOf(result);
    };
    return { call, use, open: await make("open"), locked: await make("locked") };
  }

  const tree = (door: Door) => {
    const node = z.object({
      id: door.refine(isOpen, "is locked").optional(),
      get next() {
        return z.lazy(() => node).optional();
      },
    });
    return node;
  };

  test.each<[string, (door: Door) => z.ZodType, (id: string) => unknown, string]>([
    ["a kind", (door) => door.refine(isOpen, "is locked"), (id) => id, "at"],
    ["an item", (door) => z.array(door.refine(async (it) => isOpen(it), "is locked")), (id) => [id], "at.0"],
    ["an option", (door) => z.union([door.refine(isOpen, "is locked"), z.string()]), (id) => id, "at"],
    [
      "an object",
      (door) =>
        z
          .object({ id: door })
          .refine(({ id }) => id.state.startsWith("o"), { error: "is locked", path: ["id"] }),
      (id) => ({ id }),
      "at.id",
    ],
    ["a recursive schema", tree, (id) => ({ next: { next: { id } } }), "at.next.next.id"],
  ])("a refinement of %s sees the state", async (_, schemaOf, holding, path) => {
    const { use, open, locked } = await serving(schemaOf);
    expect(await use(holding(open))).toContain("<open>");
    expect(await use(holding(locked))).toContain(`Invalid arguments for tool use: ${path}: is locked`);
    expect(await use(holding(open.slice(0, -1)))).toBe("handle_unknown");
  });

  test("the other checks of a refined schema still hold, and one handle is one object", async () => {
    const { use, open, locked } = await serving((door) =>
      z
        .object({ ids: z.array(door).min(2), n: z.int().refine((n) => n > 0, "too few") })
        .refine(({ ids }) => ids[0] !== ids[1], "the same"),
    );
    expect(await use({ ids: [open, locked], n: 1 })).toBe("{ids:[<open>,<locked>],n:1}");
    expect(await use({ ids: [open, open], n: 1 })).toContain("the same");
    expect(await use({ ids: [open], n: 1 })).toContain(">=2");
    expect(await use({ ids: [open, locked], n: 0 })).toContain("too few");
  });

  test("in a union, a miscopied handle is refused, and not passed on as text", async () => {
    const { use, open } = await serving((door) =>
      z.union([z.object({ id: door, to: door }), z.object({ id: door }), door, z.string()]),
    );
    expect([await use({ id: open }), await use(open), await use("door_mat")]).toEqual([
      "{id:<open>}",
      "<open>",
      "door_mat",
    ]);
    for (const at of [{ id: open, to: "typo" }, open.slice(0, -1)])
      expect(await use(at)).toBe("handle_unknown");
  });

  test("a discriminated union may transform and refine as it likes, and a plain one says that it may not", async () => {
    const n = z.string().refine(async () => true);
    const options = (door: Door, n: z.ZodType) =>
      [
        z.object({ is: z.literal("a"), id: door, n }),
        z.object({ is: z.literal("b"), id: z.string() }),
      ] as const;
    const tagged = await serving((door) => z.discriminatedUnion("is", options(door, n.transform(Number))));
    expect(await tagged.use({ is: "a", id: tagged.open, n: "03" })).toBe("{is:a,id:<open>,n:3}");
    expect(await tagged.use({ is: "b", id: tagged.open })).toBe(`{is:b,id:${tagged.open}}`);

    await expect(serving((door) => z.union(options(door, n.transform(Number))))).rejects.toThrow(
      "z.discriminatedUnion",
    );
    const plain = await serving((door) => z.union(options(door, n)));
    expect(await plain.use({ is: "a", id: plain.open, n: "3" })).toContain("z.discriminatedUnion");
  });

  test("a loose record holds handles only under its own keys", async () => {
    const { use, open } = await serving((door) => z.looseRecord(z.string().startsWith("id"), door));
    expect(await use({ id1: open, other: "text" })).toBe("{id1:<open>,other:text}");
  });

  test("an output is refined with its state before anything is saved, and is parsed only once", async () => {
    const { call } = await serving(
      (door) => door,
      (server, door) => {
        const outputSchema = z.object({
          id: door.refine(isOpen, "is locked"),
          n: z.string().pipe(z.coerce.number()),
        });
        server.registerTool(
          "make",
          { inputSchema: { state: z.string() }, outputSchema },
          async ({ state }, context) => ({
            content: [],
            structuredContent: { id: await door.mint(context, state), n: "3" },
          }),
        );
      },
    );
    expect((await call("make", { state: "open" })).structuredContent).toMatchObject({ n: 3 });
    expect(textOf(await call("make", { state: "locked" }))).toContain("id: is locked");
    expect((await call("list_doors")).structuredContent).toMatchObject({ items: { length: 3 } });
  });
});
