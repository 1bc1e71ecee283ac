// The server of before.ts without sessions. Any replica can answer any call.
import { createMcpHandler, McpServer, requireBearerAuth } from "@modelcontextprotocol/server";
import { handleguard } from "handleguard";
import { tokenVerifier } from "handleguard/auth";
import { z } from "zod";

export const handles = handleguard("notes");
const draft = handles.kind("draft", {
  reason: "sensitive",
  state: z.array(z.string()),
  ttl: "2h",
  list: true,
  close: true,
});

handles.tool("start_draft", { output: { draftId: draft } }, async (_, { mint }) => ({
  draftId: await mint(draft, []),
}));

handles.tool("add_line", { input: { draftId: draft, line: z.string() } }, ({ draftId, line }) => {
  draftId.state.push(line);
  return draftId.state.join("\n");
});

export function createApp(issuer: string, audience: string) {
  const authenticate = requireBearerAuth({ verifier: tokenVerifier({ issuer, audience }) });
  const mcp = createMcpHandler(() => handles.register(new McpServer({ name: "notes", version: "2.0.0" })));
  return async (request: Request) => {
    const authInfo = await authenticate(request);
    return authInfo instanceof Response ? authInfo : mcp.fetch(request, { authInfo });
  };
}
