import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, it } from "vitest";
import type { Loose } from "../../fixtures/server/rpc.js";
import { allServers, PROJECT, say, send } from "../../protocol/stage.js";
import { atEnd, realServer, startGateway } from "../../support/cli.js";
import { connectHttp, ERAS, textOf } from "../../support/clients.js";
import { listening, reloadWith } from "../reloading.js";
import { describeFeatures, HANDLES } from "./endpoint-features.js";

const { servers } = await allServers({ handles: HANDLES });
const settings = { gate: "off", limits: { listWait: "1m" } };
const gateway = await startGateway({ ...settings, servers });

describeFeatures(gateway.origin, gateway.token);

it.each(ERAS)("serves two copies of the SDK's everything server to a %i client", async (era) => {
  const command = realServer(
    "@modelcontextprotocol/server-everything/dist/index.js",
    "stdio",
    PROJECT.folder,
  );
  const { origin, token } = await startGateway({
    ...settings,
    servers: { one: { command }, two: { command } },
  });
  const client = await connectHttp(`${origin}/mcp`, await token("ada"), {
    era,
    capabilities: { roots: {} },
    onForm: () => ({ action: "accept", content: { name: "Ada" } }),
    setUp: (client) => client.setRequestHandler("roots/list", () => ({ roots: [{ uri: PROJECT.uri }] })),
  });
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["one__echo", "two__echo"]),
  );
  await expect.poll(() => say(client, "one__trigger-elicitation-request")).toContain("Ada");
  await expect.poll(() => say(client, "two__get-roots-list")).toContain(PROJECT.uri);
  expect((await client.getPrompt({ name: "two__simple-prompt" })).messages).toHaveLength(1);

  const { content } = await client.callTool({ name: "two__get-resource-links", arguments: { count: 2 } });
  const links = content.flatMap((block) => (block.type === "resource_link" ? block.uri : []));
  expect(links).toEqual([1, 2].map(() => expect.stringMatching(/^mcp:\/\/two\/demo:/)));
  const listed = (await client.listResources()).resources.map(({ uri }) => uri);
  expect(new Set(listed).size).toBe(listed.length);
  for (const uri of [...links, ...listed.slice(-1)])
    expect((await client.readResource({ uri })).contents).toMatchObject([{ uri }]);
});

it.each(ERAS)("serves a %i client beside processes that hang or die, and follows a reload", async (era) => {
  const node = (script: string) => ({ command: [process.execPath, "-e", script] });
  const broken = { hangs: node("process.stdin.resume()"), dies: node("process.exit(1)") };
  const configOf = (more: object) => ({ limits: { listWait: "1s" }, servers: { ...broken, ...more } });
  const changing = await startGateway(configOf({ first: servers.http2026 }));
  const { client, changes } = await listening(`${changing.origin}/mcp`, await changing.token("ada"), era);
  const listed = async () =>
    (await send(client, "tools/list")).tools.filter(({ name }: Loose) => name.endsWith("__echo"));
  await expect.poll(listed).toMatchObject([{ name: "first__echo" }]);

  const beforeReload = changes();
  await reloadWith(changing, configOf({ second: servers.http2025 }));
  await expect.poll(changes).toBeGreaterThan(beforeReload);
  await expect.poll(listed).toMatchObject([{ name: "second__echo" }]);
  await expect(say(client, "first__echo")).rejects.toThrow(/Unknown tool/);
  const beforeChange = changes();
  await say(client, "second__test_trigger_tool_change");
  await expect.poll(changes).toBeGreaterThan(beforeChange);
  await changing.stop();
  expect([changing.child.exitCode, changing.output.stderr]).toEqual([
    0,
    expect.not.stringMatching(/could not be served|Warning/),
  ]);
});

it("serves a client of the SDK's first major version", async () => {
  const client = new OldClient({ name: "old", version: "1" });
  const requestInit = { headers: { authorization: `Bearer ${await gateway.token("old")}` } };
  atEnd(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(`${gateway.origin}/mcp`), { requestInit }));
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("stdio2026__log");
  expect(textOf(await client.callTool({ name: "stdio2026__log" }))).toBe("logged");
});
