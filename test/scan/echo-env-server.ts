/** A server whose instructions are the names in its environment. */
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

serveStdio(() => {
  const server = new McpServer(
    { name: "env", version: "1" },
    { instructions: Object.keys(process.env).join() },
  );
  server.registerTool("ping", {}, () => ({ content: [] }));
  return server;
});
