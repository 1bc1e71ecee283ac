import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, it } from "vitest";
import type { HttpFixture } from "../fixtures/server/http.js";
import { ask, httpFixture, say } from "../protocol/stage.js";
import { HttpWire } from "../protocol/wire.js";
import { type RunningGateway, scratch, startGateway } from "../support/cli.js";
import { connectHttp, ERAS, refusalOf } from "../support/clients.js";
import { lateAnswer, listening, logOf, reloadWith, running } from "./reloading.js";

let gateway: RunningGateway;
let fixture: HttpFixture;
let alice: string;
let bob: string;
const keyFile = join(scratch(), "key");
const BASE = { gate: "off", metrics: "127.0.0.1:0", audit: { log: true } };
const configWith = (notes: object = {}, rest: object = {}) => ({
  ...BASE,
  servers: { notes: { url: fixture.url, ...notes } },
  ...rest,
});
const echo = { name: "echo", arguments: {} };
const events = (name: string) => logOf(gateway).filter(({ event }) => event === name);
const metrics = async () =>
  (await fetch(/Metrics are at (\S+)/.exec(gateway.output.stdout)?.[1] ?? "")).text();

beforeAll(async () => {
  fixture = await httpFixture({ eras: [2026] });
  gateway = await startGateway(configWith(), { env: { NOTES_KEY_FILE: keyFile } });
  [alice, bob] = [await gateway.token("alice"), await gateway.token("bob")];
});
beforeEach(async () => void (await reloadWith(gateway, configWith())));

describe.each(ERAS)("for a %i client", (era) => {
  it("holds new rules in an open session, says that the list has changed, and lets a call finish", async () => {
    const { client, changes } = await listening(gateway.url("notes"), alice, era);
    const call = await running(client);
    const denied = { echo: { policy: "deny" }, hold: { policy: "deny" } };
    expect(await reloadWith(gateway, configWith({ tools: denied }))).toMatchObject({ changed: ["notes"] });
    expect(refusalOf(await client.callTool(echo))).toBe("policy_denied");
    await expect.poll(changes).toBe(1);
    await call.release();
    expect(await call.result).toBe(`released ${call.tag}`);
    await client.close();
  });

  it.each([
    ["runs it if it is still allowed", { timeout: "1m" }, undefined],
    ["refuses it if its tool is denied by then", { tools: { echo: { policy: "deny" } } }, "policy_denied"],
  ])("keeps a held call, and %s", async (_what, change, refusal) => {
    const asks = { tools: { echo: { policy: "ask" } } };
    await reloadWith(gateway, configWith(asks));
    const { asked, answer, onForm } = lateAnswer();
    const client = await connectHttp(gateway.url("notes"), alice, { era, onForm });
    const result = client.callTool({ name: "echo", arguments: { era, refusal } });
    await asked;
    await reloadWith(gateway, configWith({ ...asks, ...change }));
    answer({ decision: "allow_once" });
    expect(refusalOf(await result)).toBe(refusal);
    await client.close();
  });

  it("says that the list has changed when `watchOnly` shows a denied tool", async () => {
    const denied = { tools: { echo: { policy: "deny" } } };
    await reloadWith(gateway, configWith(denied));
    const { client, changes } = await listening(gateway.url("notes"), alice, era);
    await reloadWith(gateway, configWith(denied, { watchOnly: true }));
    await expect.poll(changes).toBe(1);
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("echo");
    await client.close();
  });

  it("lets a removed server finish its call, and sends it no new one", async () => {
    const other = { servers: { other: { url: fixture.url } } };
    const client = await connectHttp(gateway.url("notes"), alice, { era });
    const call = await running(client);
    expect(await reloadWith(gateway, configWith({}, other))).toMatchObject({
      added: ["other"],
      removed: ["notes"],
    });
    await expect(client.callTool(echo)).rejects.toThrow("has been removed");
    const second = await connectHttp(gateway.url("other"), alice, { era });
    await call.release(second);
    expect(await call.result).toBe(`released ${call.tag}`);
    await expect.poll(async () => (await fetch(gateway.url("notes"))).status).toBe(404);
    await Promise.all([client.close(), second.close()]);
  });
});

it("counts a server with compiled rules as changed only if their text has", async () => {
  const changedBy = async (maximum: number, to: string, match: string) => {
    const tools = { echo: { arguments: { properties: { n: { maximum } } } }, log: { destinations: to } };
    const handles = { note: { mint: { tool: "open_note", match }, argument: "note" } };
    return (await reloadWith(gateway, configWith({ tools, handles }))).changed;
  };
  const client = await connectHttp(`${gateway.origin}/mcp`, alice, { era: 2026 });
  const refusal = async () => refusalOf(await client.callTool({ name: "notes__echo", arguments: { n: 2 } }));
  await changedBy(1, "a.example", "a+");
  expect(await changedBy(1, "a.example", "a+")).toBeUndefined();
  expect(await refusal()).toBe("policy_denied");
  expect(await changedBy(2, "a.example", "a+")).toEqual(["notes"]);
  expect(await refusal()).toBeUndefined();
  expect(await changedBy(2, "b.example", "a+")).toEqual(["notes"]);
  expect(await changedBy(2, "b.example", "b+")).toEqual(["notes"]);
});

it("follows the order of equally specific patterns", async () => {
  const [first, last] = [{ "ec*": { allow: { users: "alice" } } }, { "*ho": { allow: { users: "bob" } } }];
  const client = await connectHttp(gateway.url("notes"), alice, { era: 2026 });
  await reloadWith(gateway, configWith({ tools: { ...first, ...last } }));
  expect(refusalOf(await client.callTool(echo))).toBeUndefined();
  await reloadWith(gateway, configWith({ tools: { ...last, ...first } }));
  expect(refusalOf(await client.callTool(echo))).toBe("policy_denied");
});

it("tells a session of /mcp of a new server when it opens its stream afterwards", async () => {
  const client = await new HttpWire(`${gateway.origin}/mcp`, alice, 2025).greet();
  await reloadWith(gateway, { ...BASE, servers: { ...configWith().servers, other: { url: fixture.url } } });
  client.listen();
  await expect.poll(() => client.paramsOf("notifications/tools/list_changed")).toHaveLength(1);
});

it("ends the streams of a user who has lost access, and nobody else's", async () => {
  const url = gateway.url("notes");
  const [kept, lost] = [await listening(url, alice, 2026), await listening(url, bob, 2026)];
  const old = await connectHttp(url, bob, { era: 2025 });
  const headers = { authorization: `Bearer ${bob}`, "mcp-session-id": old.transport?.sessionId ?? "" };
  await old.close();
  const stream = await fetch(url, { headers });
  expect(stream.status).toBe(200);

  await reloadWith(gateway, configWith({ allow: { users: "alice" } }));
  await expect(stream.text()).rejects.toThrow();
  await lost.subscription?.closed;
  await expect(lost.client.callTool(echo)).rejects.toThrow("not allowed");
  await expect.poll(kept.changes).toBe(1);
  await say(kept.client, "test_trigger_tool_change");
  await expect.poll(kept.changes).toBe(2);
  await Promise.all([kept.client.close(), lost.client.close()]);
});

it("does not reset what a user has open when it changes a limit", async () => {
  const [client, other] = [
    await connectHttp(gateway.url("notes"), await gateway.token("carol"), { era: 2026 }),
    await connectHttp(gateway.url("notes"), await gateway.token("dave"), { era: 2026 }),
  ];
  const call = await running(client);
  await reloadWith(gateway, configWith({}, { limits: { openRequests: 1 } }));
  expect(refusalOf(await client.callTool(echo))).toBe("rate_limited");
  await call.release(other);
  await call.result;
  expect(refusalOf(await client.callTool(echo))).toBeUndefined();
});

it("reads a variable's file again", async () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the configuration's own syntax
  const config = configWith({ headers: { "x-key": "${NOTES_KEY}" } });
  const client = await connectHttp(gateway.url("notes"), alice, { era: 2026 });
  for (const [saved, key] of [
    ["first\n", "first"],
    ["\uFEFFsecond\r\n", "second"],
  ] as const) {
    writeFileSync(keyFile, saved);
    expect(await reloadWith(gateway, config)).toMatchObject({ restarted: ["notes"] });
    await ask(client, "whoami");
    expect(fixture.posts.at(-1)?.headers["x-key"]).toBe(key);
  }
  for (const [saved, problem] of [
    ["", "is empty"],
    [Buffer.from("\uFEFFkey", "utf16le"), "is not UTF-8"],
  ] as const) {
    writeFileSync(keyFile, saved);
    expect((await reloadWith(gateway, config)).problems[0]).toMatch(
      new RegExp(`:\\d+: .*NOTES_KEY_FILE names, ${problem}`),
    );
  }
});

describe("a file that cannot be used", () => {
  const start = () =>
    `listen: 127.0.0.1:0\nmetrics: 127.0.0.1:0\nservers:\n  notes:\n    url: ${fixture.url}\n    tools: { echo: { policy: deny } }\n`;

  it.each([
    ["gate: sometimes", /:7: gate must be one of/],
    ["gate: [", /:\d: /],
    ["lock: absent.json", /absent.json: There is no such lock file/],
    ["classifier: absent.cjs", /absent.cjs cannot be loaded/],
    ["store: memory", /:7: store cannot change without a restart/],
    ["url: https://mcp.example.com", /:7: url cannot change without a restart/],
    ["hop: { port: 1 }", /:7: hop cannot change without a restart/],
    ["drain: 1s", /:7: drain cannot change without a restart/],
  ])("changes nothing with %s", async (line, problem) => {
    expect(await reloadWith(gateway, `${start()}${line}\n`)).toMatchObject({
      level: "error",
      problems: [expect.stringMatching(problem)],
    });
    const client = await connectHttp(gateway.url("notes"), alice, { era: 2026 });
    expect(refusalOf(await client.callTool(echo))).toBeUndefined();
  });

  it("names every key that needs a restart", async () => {
    const { problems } = await reloadWith(gateway, start().replaceAll("127.0.0.1:0", "127.0.0.1:1"));
    expect(problems).toEqual([
      expect.stringContaining(":1: listen cannot"),
      expect.stringContaining(":2: metrics cannot"),
    ]);
  });

  it("shows in the audit trail and the metrics until a reload works", async () => {
    await reloadWith(gateway, `${start()}gate: sometimes\n`);
    expect(events("config.refused").at(-1)).toMatchObject({ reason: `${gateway.file}:7` });
    expect(await metrics()).toContain("handleguard_config_last_reload_successful 0");
    await reloadWith(gateway, configWith({}, { detector: "block" }));
    expect(events("config.reloaded").at(-1)).toMatchObject({ reason: "settings: detector" });
    expect(await metrics()).toContain("handleguard_config_last_reload_successful 1");
  });
});
