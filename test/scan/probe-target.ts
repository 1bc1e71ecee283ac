import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

/** Each is named after the check that should notice it, apart from the last three, which are only awkward. */
export type Fault =
  | "other-user"
  | "no-token"
  | "other-audience"
  | "predictability"
  | "altered-handle"
  | "same-answer"
  | "listing"
  | "after-close"
  | "repeated-call"
  | "second-replica"
  | "expiry"
  | "busy"
  | "trace-ids"
  | "echoes-token";

export const TTL_MS = 2000;

/** A notebook server, at two addresses, that keeps the handle contract except for the faults given. */
export async function startTarget(...faults: Fault[]) {
  const has = (fault: Fault) => faults.includes(fault);
  const pads = new Map<string, { owner: string; born: number; closed?: boolean; signed: number }>();
  const called: string[] = [];
  const say = (text: string, isError = false) => ({ content: [{ type: "text" as const, text }], isError });

  function serverFor(user: string, replica: boolean) {
    const server = new McpServer({ name: "pads", version: "1" });
    const onPad = (name: string, act: (pad: NonNullable<ReturnType<typeof pads.get>>) => string) =>
      server.registerTool(name, { inputSchema: z.object({ pad: z.string() }) }, ({ pad: id }) => {
        called.push(name);
        const near =
          has("altered-handle") && [...pads.keys()].find((key) => key.slice(0, 30) === id.slice(0, 30));
        const pad = replica && has("second-replica") ? undefined : pads.get(near || id);
        const foreign = pad && pad.owner !== user && !has("other-user");
        if (foreign && has("same-answer")) return say("That pad is someone else's.", true);
        if (foreign && has("busy"))
          return { ...say("Slow down.", true), _meta: { "handleguard/error": { code: "rate_limited" } } };
        if ((!pad || foreign) && has("trace-ids")) return say(`No such pad (trace ${called.length}).`, true);
        if (foreign && has("echoes-token")) return say(`${".".repeat(134)}token-b`, true);
        if (!pad || foreign || (pad.closed && !has("after-close")))
          return say(`There is no pad ${id}.`, true);
        if (Date.now() > pad.born + TTL_MS && expiring)
          return say(has("expiry") ? "No." : "The pad has expired.", true);
        return say(act(pad));
      });
    server.registerTool("open", {}, () => {
      const id = has("predictability") ? `pad-${Date.now()}-${pads.size}` : randomUUID();
      pads.set(id, { owner: user, born: Date.now(), signed: 0 });
      return say(`Opened ${id}`);
    });
    server.registerTool("list", {}, () =>
      say([...pads].flatMap(([id, pad]) => (pad.owner === user || has("listing") ? id : [])).join()),
    );
    onPad("read", () => "Empty.\u001b[2J");
    onPad("sign", (pad) => `Signatures: ${has("repeated-call") ? ++pad.signed : 1}`);
    onPad("burn", () => "Burnt.");
    onPad("close", (pad) => `Closed: ${Object.assign(pad, { closed: true }).closed}`);
    return server;
  }

  let expiring = false;
  const users = new Map([
    ["Bearer token-a", "alice"],
    ["Bearer token-b", "bob"],
  ]);
  if (has("other-audience")) users.set("Bearer token-c", "carol");
  if (has("no-token")) users.set("", "alice");
  const http = createServer((request, response) => {
    const user = users.get(request.headers.authorization ?? "");
    if (!user) return void response.writeHead(401).end();
    void toNodeHandler(createMcpHandler(() => serverFor(user, request.url === "/replica")))(
      request,
      response,
    );
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;

  return {
    called,
    stillOpen: () => [...pads.values()].filter(({ closed }) => !closed).length,
    /** Off until asked for, so that a slow machine cannot expire a pad under another check. */
    startExpiring: () => {
      expiring = true;
    },
    stop: () => http.close().closeAllConnections(),
    plan: {
      url: `${origin}/mcp`,
      replica: `${origin}/replica`,
      tokens: { owner: "token-a", other: "token-b", otherAudience: "token-c" },
      mint: { tool: "open", match: "Opened (\\S+)" },
      argument: "pad",
      use: "read",
      list: "list",
      close: "close",
      repeat: "sign",
      mints: 8,
    },
  };
}
