import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { handleguard } from "handleguard";
import { z } from "zod";

const handles = handleguard("shop");
const basket = handles.kind("basket", { reason: "integrity", ttl: "30m", state: z.array(z.string()) });
handles.tool("create_basket", { output: { basketId: basket } }, async (_, { mint }) => ({
  basketId: await mint(basket, []),
}));
handles.tool("add_item", { input: { basketId: basket, sku: z.string() } }, ({ basketId: cart, sku }) => {
  cart.state.push(sku);
  return `The basket holds ${cart.state.join(", ")}.`;
});
serveStdio(() => handles.register(new McpServer({ name: "shop", version: "1.0.0" })));
