import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startCarelessServer } from "../../src/app/demo/careless-server.js";
import { atEnd, runCli, scratch, startGateway, writeConfig } from "../support/cli.js";
import { connectAs } from "../support/clients.js";
import { startShop } from "../support/shop.js";
import { JOBS, write } from "./support.js";

let shop: Awaited<ReturnType<typeof startShop>>;
beforeAll(async () => {
  shop = await startShop();
});

const check = (config: object | string, ...args: string[]) =>
  runCli(["check", "--config", writeConfig(config), ...args], { env: { JOBS_KEY: "from the shell" } });

test("a configuration that fits its servers passes, and no tool is called", async () => {
  const { status, stdout } = await check({ servers: { shop: shop.entry, jobs: { command: JOBS } } });
  expect(status).toBe(0);
  expect(stdout).toMatch(/^shop: ok \(\d+ tools, rules for basket\)/);
  expect(stdout).toMatch(/warning: .*servers.jobs has no rule for job_id/);
  expect(shop.baskets.size).toBe(0);
});

test("a rule that can never match fails, with its line", async () => {
  const config = `servers:
  shop:
    url: ${shop.url}
    handles:
      basket:
        mint: { tool: create_basket, field: basket_id }
        argument: basket_id
        close:
          - checkout
          - check_out
`;
  const { status, stdout } = await check(config, "--json");
  const { ok, servers } = JSON.parse(stdout);
  expect([status, ok]).toEqual([1, false]);
  expect(servers[0].findings).toContainEqual({
    severity: "error",
    line: 10,
    message: expect.stringMatching(/handleguard.yaml:10: .*check_out.*Did you mean `checkout`/),
  });
});

test("every replica is asked, with the configured headers, and a command gets only its own `env`", async () => {
  const locked = await startCarelessServer((token) => token === "good");
  atEnd(locked.close);
  const command = [...JOBS, "--needs-key"];
  const servers = {
    allowed: { url: [shop.url, locked.url], headers: { authorization: "Bearer good" } },
    refused: { url: [shop.url, locked.url] },
    keyed: { command, env: { JOBS_KEY: "1" } },
    keyless: { command },
    nowhere: {},
    personal: { url: locked.url, userKey: { header: "authorization" } },
  };
  const { status, stdout } = await check({ servers }, "--json");
  expect(status).toBe(1);
  const passed = JSON.parse(stdout).servers.filter(({ ok }: { ok: boolean }) => ok);
  expect(passed).toMatchObject([{ name: "allowed" }, { name: "keyed" }, { name: "personal" }]);
  expect(stdout).toContain("servers.refused.url.1 could not be read");
  expect((await check({ servers }, "allowed")).status).toBe(0);
});

test("a configuration that does not load, or lacks the server, is wrong usage", async () => {
  expect(await check("gates: off\n")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(":1: gates"),
  });
  expect(await check("gate: off\n")).toMatchObject({ status: 2, stderr: expect.stringContaining("servers") });
  expect((await check({ servers: { shop: shop.entry } }, "shops")).status).toBe(2);
});

test("serve logs the same finding, once, when it first sees the catalog", async () => {
  const basket = { ...shop.entry.handles.basket, argument: ["basket_id", "basketId"] };
  const gateway = await startGateway({ servers: { shop: { url: shop.url, handles: { basket } } } });
  const warnings = () => gateway.output.stderr.match(/basket.argument names basketId, which no tool takes/g);
  const client = await connectAs(gateway, "alice", "shop", { era: 2025 });
  await client.listTools();
  await expect.poll(warnings).toHaveLength(1);
  await client.callTool({ name: "list_baskets" });
  await gateway.stop();
  expect(warnings()).toHaveLength(1);
});

test("a mint that finds nothing is logged once, without what the result held", async () => {
  const kind = (field: string) => ({ mint: { tool: "create_basket", field }, argument: field });
  const handles = { basket: kind("basket_id"), cart: kind("ticket") };
  const gateway = await startGateway({ servers: { shop: { url: shop.url, handles } } });
  const client = await connectAs(gateway, "alice", "shop", { era: 2026 });
  for (const _call of [1, 2]) await client.callTool({ name: "create_basket" });
  await gateway.stop();
  expect(gateway.output.stderr.match(/did not find exactly one \w+/g)).toEqual([
    "did not find exactly one cart",
  ]);
  expect(gateway.output.stderr).not.toContain("basket_100");
});

test("an entry that only its client can start is a warning, and one that is gone an error", async () => {
  const asking = { command: JOBS[0], args: [JOBS[1], "$" + "{input:key}"] };
  const file = write(join(scratch(), "mcp.json"), { servers: { asking } });
  const entry = (name: string) => ({ client: { file, entry: ["servers", name] } });
  const { stdout } = await check({ servers: { asking: entry("asking"), gone: entry("gone") } }, "--json");
  expect(JSON.parse(stdout).servers).toMatchObject([{ ok: true }, { ok: false }]);
  expect(stdout).toContain("only the client can ask for");
});

test("an entry that is switched off is not started, and a missing command is named", async () => {
  const servers = { off: { command: "no-such-program", disabled: true }, on: { command: "no-such-program" } };
  const file = write(join(scratch(), "mcp.json"), { servers });
  const entry = (name: string) => ({ client: { file, entry: ["servers", name] } });
  const { stdout } = await check({ servers: { off: entry("off"), on: entry("on") } }, "--json");
  expect(JSON.parse(stdout).servers).toMatchObject([
    { ok: true, findings: [{ severity: "note" }] },
    { ok: false },
  ]);
  expect(stdout).toContain("There is no command named no-such-program");
});

test("each rule is shown with the tools that it applies to, and an argument that no tool has is an error", async () => {
  const config = `servers:
  shop:
    url: ${shop.url}
    tools:
      "*": { policy: deny }
      "*_basket": { policy: allow }
      add_item:
        policy: allow
        arguments:
          properties:
            basketid: { type: string }
      "c*":
        arguments: { properties: { basket_id: { type: string } } }
`;
  const { status, stdout } = await check(config);
  expect(status).toBe(1);
  expect(stdout).toMatch(
    /line 5: \* \(policy: deny\) applies to .*checkout.*\. More specific rules decide for .*add_item/,
  );
  expect(stdout).toMatch(/line 6: \*_basket \(policy: allow\) applies to create_basket, view_basket\n/);
  expect(stdout).toMatch(/error: .*yaml:11: .*no argument of add_item. Did you mean `basket_id`/);
  const { rules } = JSON.parse((await check(config, "--json")).stdout).servers[0];
  expect(rules[2]).toEqual({
    rule: "add_item",
    line: 7,
    sets: ["policy: allow", "arguments"],
    tools: ["add_item"],
    overridden: [],
  });
});

test.each([
  ["lock: missing.lock", /yaml:3: lock cannot be used.*no such lock file/],
  ["classifier: missing.cjs", /yaml:3: classifier .*missing.cjs cannot be loaded/],
])("`serve` names the line of %s", async (line, message) => {
  const file = writeConfig(`servers:\n  shop: { url: "${shop.url}" }\n${line}\n`);
  expect((await runCli(["serve", "--config", file])).stderr).toMatch(message);
});
