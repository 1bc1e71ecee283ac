// A quote that the model carries but can neither read nor alter, on a runtime with no store.
import { createMcpHandler, McpServer, requireBearerAuth } from "@modelcontextprotocol/server";
import { type Denylist, handleguard } from "handleguard";
import { tokenVerifier } from "handleguard/auth";
import { z } from "zod";

interface Env {
  HANDLEGUARD_KEYS: string;
  ISSUER: string;
  PUBLIC_URL: string;
  /** A KV namespace. */
  DENYLIST: Denylist;
}

function createApp(env: Env) {
  const handles = handleguard("shipping", { keys: env.HANDLEGUARD_KEYS });
  const quote = handles.kind("quote", {
    reason: "integrity",
    sealed: true,
    ttl: "10m",
    denylist: env.DENYLIST,
    state: z.object({ kilograms: z.number(), cents: z.int() }),
  });

  const input = { kilograms: z.number().positive().max(30) };
  handles.tool("get_quote", { input, output: { quoteId: quote, cents: z.int() } }, async (args, { mint }) => {
    const cents = 400 + Math.ceil(args.kilograms) * 150;
    return { quoteId: await mint(quote, { ...args, cents }), cents };
  });
  handles.tool("accept_quote", { input: { quoteId: quote }, output: { cents: z.int() } }, ({ quoteId }) => {
    quoteId.close();
    return { cents: quoteId.state.cents };
  });

  const verifier = tokenVerifier({ issuer: env.ISSUER, audience: `${env.PUBLIC_URL}/mcp` });
  const authenticate = requireBearerAuth({ verifier });
  const mcp = createMcpHandler(() => handles.register(new McpServer({ name: "shipping", version: "1.0.0" })));
  return async (request: Request) => {
    const authInfo = await authenticate(request);
    return authInfo instanceof Response ? authInfo : mcp.fetch(request, { authInfo });
  };
}

let app: ReturnType<typeof createApp> | undefined;

export default {
  fetch(request: Request, env: Env) {
    app ??= createApp(env);
    return app(request);
  },
};
