import { expect, it } from "vitest";
import { allServers, PROJECT, say } from "../../protocol/stage.js";
import { realServer, startGateway } from "../../support/cli.js";
import { connectHttp, ERAS } from "../../support/clients.js";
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
