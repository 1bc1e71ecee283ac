// The guide's examples run.
import { toNodeHandler } from "@modelcontextprotocol/node";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, onTestFinished, test, vi } from "vitest";
import { convention } from "../../examples/platform/convention.js";
import { createApp, handles } from "../../examples/sessions/after.js";
import { createServer } from "../../examples/sessions/before.js";
import { scratch } from "../support/cli.js";
import { connectHttp, textOf } from "../support/clients.js";
import { startIssuer } from "../support/issuer.js";
import { listen } from "./http.js";
import { callAt } from "./requests.js";
import { shop } from "./shop.js";
import { platform } from "./support.js";

test("before: the draft follows the session id, whoever presents it", async () => {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => "session-1" });
  await createServer().connect(transport);
  const { url, close } = await listen((request, response) => transport.handleRequest(request, response));
  onTestFinished(close);
  const alice = await connectHttp(url, "alice", { era: 2025 });
  const add = { name: "add_line", arguments: { line: "mine" } };
  expect(textOf(await alice.callTool(add))).toBe("mine");
  const headers = {
    authorization: "Bearer bob",
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-session-id": "session-1",
  };
  const params = { ...add, arguments: { line: "bob's" } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: "b", method: "tools/call", params });
  expect(await (await fetch(url, { method: "POST", headers, body })).text()).toContain("mine\\nbob's");
});

test("after: the draft follows its owner, across tokens and protocol versions", async () => {
  vi.stubEnv("HANDLEGUARD_HOME", scratch());
  const issuer = await startIssuer();
  const audience = "https://notes.example/mcp";
  const { url, close } = await listen(toNodeHandler({ fetch: createApp(issuer.url, audience) }));
  onTestFinished(async () => void (await Promise.all([close(), issuer.close(), handles.shutdown()])));
  const token = (user: string) => issuer.token({ user, audience });

  const add = { ...(await callAt(url, await token("alice"), "start_draft")).data, line: "mine" };
  expect((await callAt(url, await token("bob"), "add_line", add)).code).toBe("handle_unknown");
  const older = await connectHttp(url, await token("alice"), { era: 2025 });
  expect(textOf(await older.callTool({ name: "add_line", arguments: add }))).toBe("mine");
});

test("the platform's convention applies", async () => {
  const { call } = platform().node(shop(), { ...convention, store: "memory" });
  expect((await call("alice", "create")).data.basketId).toMatch(/^acmebasket_/);
  expect((await call("alice", "view", { basketId: "" })).text).toContain("help.example.com");
});
