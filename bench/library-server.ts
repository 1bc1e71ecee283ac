// The servers that bench/library.ts compares: the same three tools, with and without the library.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { type Convention, handleguard } from "handleguard";
import { memoryStore } from "handleguard/store";
import { z } from "zod";
import { convertedOnce } from "../src/library/sdk-schema.js";

const items = z.array(z.object({ sku: z.string(), quantity: z.int() }));
const itemsWith = (quantity: number) => ["pen", "ink", "pad"].map((sku) => ({ sku, quantity }));
const newServer = () => new McpServer({ name: "shop", version: "1.0.0" });
const result = (data: Record<string, unknown>) => ({
  content: [{ type: "text" as const, text: JSON.stringify(data) }],
  structuredContent: data,
});

/** State in a Map, with no checks at all. Schemas are built once, outside the factory. */
function plain(object: (shape: Record<string, z.ZodType>) => z.ZodObject) {
  const baskets = new Map<unknown, unknown>();
  const basketId = z.string().describe("A basket handle, to be copied exactly.");
  const create = { inputSchema: object({}), outputSchema: object({ basketId }) };
  const view = { inputSchema: object({ basketId }), outputSchema: object({ items }) };
  const set = { inputSchema: object({ basketId, quantity: z.int() }), outputSchema: object({ items }) };
  return () => {
    const server = newServer();
    server.registerTool("create", create, () => {
      const id = randomUUID();
      baskets.set(id, itemsWith(0));
      return result({ basketId: id });
    });
    server.registerTool("view", view, (args) => result({ items: baskets.get(args.basketId) }));
    server.registerTool("set", set, (args) => {
      baskets.set(args.basketId, itemsWith(args.quantity as number));
      return result({ items: baskets.get(args.basketId) });
    });
    return server;
  };
}

function library(convention: Convention, sealed = false) {
  const handles = handleguard("shop", convention);
  const common = { reason: "integrity", state: items } as const;
  const basket = handles.kind("basket", sealed ? { ...common, sealed } : common);
  const input = { basketId: basket };
  handles.tool("create", { output: input }, async (_, { mint }) => ({
    basketId: await mint(basket, itemsWith(0)),
  }));
  handles.tool("view", { input, output: { items }, readOnly: true }, ({ basketId }) => ({
    items: [...basketId.state],
  }));
  handles.tool("set", { input: { ...input, quantity: z.int() }, output: { items } }, (args) => {
    args.basketId.state = itemsWith(args.quantity);
    return { items: args.basketId.state };
  });
  return () => handles.register(newServer());
}

/** The plain server's code, with a kind in place of its Map. */
function inRegisterTool() {
  const handles = handleguard("sdk-shop");
  const basketId = handles.kind("basket", { reason: "integrity", state: items });
  const create = { inputSchema: z.object({}), outputSchema: z.object({ basketId }) };
  const view = {
    inputSchema: z.object({ basketId }),
    outputSchema: z.object({ items }),
    annotations: { readOnlyHint: true },
  };
  const set = { inputSchema: z.object({ basketId, quantity: z.int() }), outputSchema: z.object({ items }) };
  return () => {
    const server = handles.register(newServer());
    server.registerTool("create", create, async (_, context) =>
      result({ basketId: await basketId.mint(context, itemsWith(0)) }),
    );
    server.registerTool("view", view, (args) => result({ items: args.basketId.state }));
    server.registerTool("set", set, (args) => {
      args.basketId.state = itemsWith(args.quantity);
      return result({ items: args.basketId.state });
    });
    return server;
  };
}

const handlers = new Map(
  Object.entries({
    plain: plain(z.object),
    // The library converts each schema to JSON Schema once. This gives the plain server the same saving.
    "plain-cached": plain((shape) => convertedOnce(shape) as z.ZodObject),
    memory: library({ store: memoryStore() }),
    sqlite: library({}),
    "sqlite-registerTool": inRegisterTool(),
    sealed: library({}, true),
  }).map(([name, factory]) => [`/${name}`, createMcpHandler(factory)]),
);

/** No token is verified, which would add the same to every variant and make the ratios smaller. */
async function fetch(request: Request): Promise<Response> {
  const extra = { iss: "bench", sub: request.headers.get("authorization") };
  const authInfo = { token: "", clientId: "", scopes: [], extra };
  return handlers.get(new URL(request.url).pathname)?.fetch(request, { authInfo }) ?? Response.error();
}

const server = createServer(toNodeHandler({ fetch })).listen(0, "127.0.0.1", () =>
  process.send?.((server.address() as AddressInfo).port),
);
process.on("message", () => {
  const { user, system } = process.cpuUsage();
  process.send?.(user + system);
});
process.on("disconnect", () => process.exit());
