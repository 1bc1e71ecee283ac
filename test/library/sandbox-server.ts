// A stdio server whose live object is a folder, and which never calls `shutdown`.
import { mkdir, rmdir } from "node:fs/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { handleguard } from "handleguard";
import { z } from "zod";

const handles = handleguard("sandboxes");
const sandbox = handles.kind("sandbox", {
  reason: "live",
  state: z.null(),
  dispose: (path: string) => rmdir(path),
});
handles.tool("open", { output: { id: sandbox } }, async (_, { mint }) => {
  await mkdir("sandbox");
  return { id: await mint(sandbox, null, "sandbox") };
});
serveStdio(() => handles.register(new McpServer({ name: "sandboxes", version: "1" })));
