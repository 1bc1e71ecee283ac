// A server on SDK 1.x that keeps a draft for each session. Whoever presents the session's id gets its draft.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

const drafts = new Map<string | undefined, string[]>();

export function createServer() {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool("add_line", { inputSchema: { line: z.string() } }, ({ line }, { sessionId }) => {
    const draft = [...(drafts.get(sessionId) ?? []), line];
    drafts.set(sessionId, draft);
    return { content: [{ type: "text", text: draft.join("\n") }] };
  });
  return server;
}
