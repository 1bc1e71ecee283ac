// Two public names in front of two replicas. The names resolve nowhere, so each request sets its own Host.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, it } from "vitest";
import { type Replica, startReplicas } from "../../faults/replicas.js";
import { fixtureCommand } from "../../protocol/stage.js";
import { atEnd, runCli, writeConfig } from "../../support/cli.js";
import { startIssuer, type TestIssuer } from "../../support/issuer.js";
import { reloadWith } from "../reloading.js";

const MAIN = "https://mcp.example.com";
const OTHER = "http://mcp.internal:8080/team";
const METADATA = "/.well-known/oauth-protected-resource";

let issuer: TestIssuer;
let replicas: [Replica, Replica];
let config: object;

beforeAll(async () => {
  issuer = await startIssuer();
  atEnd(issuer.close);
  const tools = { log: { scopes: "admin" }, echo: { policy: "ask" } };
  const servers = { notes: { command: fixtureCommand(2025), tools } };
  config = { url: MAIN, otherUrls: `${OTHER}/`, gate: "off", auth: { issuer: issuer.url }, servers };
  replicas = (await startReplicas(2, config)) as typeof replicas;
});

async function send({ port }: Replica, url: string, headers: object = {}, message?: object) {
  const { host, pathname: path } = new URL(url);
  const all = { host, "content-type": "application/json", accept: "application/json", ...headers };
  const outgoing = request({ host: "127.0.0.1", port, path, method: message ? "POST" : "GET", headers: all });
  const body = message && JSON.stringify({ jsonrpc: "2.0", id: 1, ...message });
  const [response] = (await once(outgoing.end(body), "response")) as [IncomingMessage];
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

const bearer = async (audience: string) => ({
  authorization: `Bearer ${await issuer.token({ user: "alice", audience })}`,
});

describe.each([
  { path: "/notes/mcp", prefix: "" },
  { path: "/mcp", prefix: "notes__" },
])("at $path", ({ path, prefix }) => {
  const call = (tool: string) => ({ method: "tools/call", params: { name: prefix + tool, arguments: {} } });

  describe.each([
    [MAIN, OTHER],
    [OTHER, MAIN],
  ])("under %s", (own, foreign) => {
    const url = own + path;
    const metadataUrl = new URL(url).origin + METADATA + new URL(url).pathname;

    it("leads a client to this name's metadata", async () => {
      const { headers } = await send(replicas[0], url, {}, call("whoami"));
      expect(headers["www-authenticate"]).toContain(`resource_metadata="${metadataUrl}"`);
      expect(JSON.parse((await send(replicas[0], metadataUrl)).body)).toMatchObject({ resource: url });
    });

    it("takes this name's audience and origin alone, on the owner and through the other replica", async () => {
      const pids = new Set<string | undefined>();
      for (const replica of replicas) {
        const good = { ...(await bearer(url)), origin: new URL(own).origin };
        pids.add(/pid\\":(\d+)/.exec((await send(replica, url, good, call("whoami"))).body)?.[1]);
        expect((await send(replica, url, good, { method: "tools/list" })).body).toContain(
          `"${prefix}whoami"`,
        );
        expect(await send(replica, url, await bearer(foreign + path), call("whoami"))).toMatchObject({
          status: 401,
        });
        expect(
          await send(replica, url, { ...good, origin: new URL(foreign).origin }, call("whoami")),
        ).toMatchObject({ status: 403 });
        expect((await send(replica, url, good, call("log"))).headers["www-authenticate"]).toContain(
          metadataUrl,
        );
      }
      expect([...pids]).toEqual([expect.stringMatching(/^\d+$/)]);
    });

    it("links to the console at the main name", async () => {
      expect((await send(replicas[1], url, await bearer(url), call("echo"))).body).toContain(
        `${MAIN}/console/`,
      );
    });
  });
});

it("has the console at the main name, and refuses a name that it does not have", async () => {
  const [replica] = replicas;
  expect((await send(replica, `${OTHER}/console/approvals`)).headers.location).toBe(`${MAIN}/console`);
  expect((await send(replica, `${MAIN}/console`)).headers.location).toBe("/console/approvals");
  expect(await send(replica, `http://mcp.internal${METADATA}/mcp`)).toMatchObject({ status: 403 });
  expect(await send(replica, `${MAIN}${METADATA}/mcp`, { host: "MCP.example.com:443" })).toMatchObject({
    status: 200,
  });
});

it("gains and loses a name on a reload", async () => {
  const [replica] = replicas;
  await reloadWith(replica, {
    ...config,
    listen: `127.0.0.1:${replica.port}`,
    otherUrls: "https://new.example.com",
  });
  expect(await send(replica, `https://new.example.com${METADATA}/mcp`)).toMatchObject({ status: 200 });
  expect(await send(replica, `http://mcp.internal:8080${METADATA}/mcp`)).toMatchObject({ status: 403 });
});

it.each([
  [`otherUrls: ${OTHER}`, ":3: otherUrls needs `url`"],
  [`url: ${MAIN}\notherUrls:\n  - ${OTHER}\n  - http://mcp.example.com/x`, ":6: otherUrls.1 must differ"],
  [`url: ${MAIN}\notherUrls: mcp.internal`, ":4: otherUrls must be a URL"],
])("does not start with %j", async (lines, problem) => {
  const file = writeConfig(`servers:\n  notes: { command: [node] }\n${lines}\n`);
  expect(await runCli(["serve", "--config", file])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(problem),
  });
});
