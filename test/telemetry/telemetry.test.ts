import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { json } from "node:stream/consumers";
import type { Client } from "@modelcontextprotocol/client";
import { beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { onPendingApproval } from "../../src/app/telemetry/notify.js";
import { postTo } from "../../src/app/telemetry/webhook.js";
import { DAY, MINUTE } from "../../src/core/duration.js";
import { type JsonObject, objectOf } from "../../src/core/json.js";
import { generateKey } from "../../src/core/keys/keyring.js";
import { silentLog } from "../../src/core/log.js";
import { AuditTrail } from "../../src/store/audit.js";
import {
  atEnd,
  ROOT,
  type RunningGateway,
  runCli,
  scratch,
  spawnCli,
  startGateway,
  writeConfig,
} from "../support/cli.js";
import { connectAs, connectWrap, refusalOf, textOf } from "../support/clients.js";
import { REDIS, startRedis } from "../support/databases.js";
import { guardOver } from "../support/guard.js";
import { program } from "../support/programs.js";
import { startShop } from "../support/shop.js";

const promtool = program("promtool", "checking the metrics and the alert rules");
const TRACE = "0af7651916cd43dd8448eb211c80319c";
const CLIENT_SPAN = "00f067aa0ba902b7";

/** Keeps the JSON that is posted to it. With `onward`, it passes each request on and gives that answer. */
async function startReceiver(onward?: string) {
  const bodies: JsonObject[] = [];
  const http = createServer(async (request, response) => {
    const body = objectOf(await json(request));
    bodies.push(body);
    if (!onward) return void response.end("{}");
    const {
      host,
      "content-length": length,
      connection,
      ...headers
    } = request.headers as Record<string, string>;
    const answer = await fetch(onward, { method: "POST", headers, body: JSON.stringify(body) });
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") ?? "" });
    response.end(await answer.text());
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  atEnd(() => http.close().closeAllConnections());
  return { bodies, url: `http://127.0.0.1:${(http.address() as AddressInfo).port}` };
}

async function heldCall(client: Client, secret: string) {
  await client.callTool({ name: "list_baskets" });
  const held = await client.callTool({ name: "file_ticket", arguments: { text: secret } });
  expect(refusalOf(held)).toBe("approval_required");
  return objectOf(held._meta?.["handleguard/error"]).approval;
}

describe("under serve", () => {
  let gateway: RunningGateway;
  let collector: Awaited<ReturnType<typeof startReceiver>>;
  let webhook: typeof collector;
  let tap: typeof collector;
  let metrics: () => Promise<string>;

  beforeAll(async () => {
    const { entry } = await startShop();
    [collector, webhook, tap] = await Promise.all([
      startReceiver(),
      startReceiver(),
      startReceiver(entry.url),
    ]);
    const settings = {
      metrics: 0,
      gate: "strict",
      audit: { log: true },
      approvals: { webhook: webhook.url },
    };
    const tools = { list_baskets: { readOnly: true }, view_basket: { readOnly: true } };
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: "50" };
    gateway = await startGateway(
      { ...settings, servers: { shop: { ...entry, url: tap.url, tools } } },
      { env },
    );
    await vi.waitUntil(() => gateway.output.stdout.includes("Metrics are at"), 20_000);
    const url = /Metrics are at (\S+)/.exec(gateway.output.stdout)?.[1] ?? "";
    metrics = async () => (await fetch(url)).text();
  });

  it("counts calls and theft attempts, with no label that a caller chose", async () => {
    expect(await metrics()).toContain('handleguard_theft_attempts_total{server="shop"} 0');
    const alice = await connectAs(gateway, "alice", "shop", { era: 2026 });
    const mallory = await connectAs(gateway, "mallory", "shop", { era: 2026 });
    const basket = objectOf((await alice.callTool({ name: "create_basket" })).structuredContent);
    await mallory.callTool({ name: "view_basket", arguments: basket });
    await mallory.callTool({ name: "view_basket", arguments: { basket_id: "made_up" } });
    await mallory.callTool({ name: "made_up" }).catch(() => {});

    const text = await metrics();
    expect(text).toContain('handleguard_theft_attempts_total{server="shop"} 1');
    expect(text).toContain('handleguard_handles_minted_total{server="shop",kind="basket"} 1');
    expect(text).toContain('handleguard_expired_uses_total{server="shop",kind="basket"} 0');
    expect(text).toContain(
      'handleguard_calls_total{server="shop",method="tools/call",outcome="handle_unknown"} 2',
    );
    expect(text).not.toMatch(/made_up|mallory|alice|basket_1/);
    for (const [name] of readFileSync(join(ROOT, "deploy/alerts.yaml"), "utf8").matchAll(/handleguard_\w+/g))
      expect(text).toContain(`# TYPE ${name} `);
    expect((await fetch(`${gateway.origin}/metrics`)).status).toBe(404);
    expect(gateway.output.stderr).toMatch(/^\{.*"event":"call.refused".*"reason":"foreign".*\}$/m);
  });

  it("continues the client's trace, and hands its own span to the server", async () => {
    const client = await connectAs(gateway, "bob", "shop", { era: 2026 });
    await client.callTool({ name: "list_baskets", _meta: { traceparent: `00-${TRACE}-${CLIENT_SPAN}-01` } });
    type Export = { resourceSpans: { scopeSpans: { spans: JsonObject[] }[] }[] };
    const span = () =>
      (collector.bodies as Export[])
        .flatMap(({ resourceSpans }) => resourceSpans[0]?.scopeSpans[0]?.spans ?? [])
        .find(({ traceId }) => traceId === TRACE);
    await expect.poll(span).toMatchObject({ name: "tools/call list_baskets", parentSpanId: CLIENT_SPAN });
    expect(JSON.stringify(tap.bodies)).toContain(`"traceparent":"00-${TRACE}-${span()?.spanId}-01"`);
  });

  it("posts a waiting call to the webhook once, without its arguments", async () => {
    const client = await connectAs(gateway, "carol", "shop", { era: 2026 });
    const approval = await heldCall(client, "first secret");
    await heldCall(client, "first secret");
    const second = await heldCall(client, "second secret");
    const posted = () => webhook.bodies.filter(({ user }) => user === "carol");
    await expect.poll(() => posted().map((body) => body.approval)).toEqual([approval, second]);
    expect(posted()[0]).toMatchObject({ event: "approval.pending", server: "shop", tool: "file_ticket" });
    expect(posted()[0]?.console).toBe(`${gateway.origin}/console/approvals?id=${approval}`);
    expect(JSON.stringify(posted())).not.toContain("secret");
  });

  it("names the line when the metrics address is taken", async () => {
    const { host } = new URL(gateway.origin);
    const file = writeConfig(`listen: 0\nmetrics: ${host}\nservers:\n  shop:\n    url: ${tap.url}\n`);
    const { status, stderr } = await runCli(["serve", "--config", file]);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/:2\b.*metrics.*cannot be used/)]);
  });
});

it.runIf(process.platform === "linux")("shows a desktop notification under wrap", async () => {
  const folder = scratch();
  const shown = join(folder, "shown");
  writeFileSync(join(folder, "notify-send"), `#!/bin/sh\necho "$@" > '${shown}'\n`, { mode: 0o755 });
  const { entry } = await startShop();
  const config = writeConfig({ gate: "strict", servers: { shop: entry } });
  const env = { PATH: folder + delimiter + process.env.PATH };
  const approval = await heldCall(await connectWrap(["--config", config], { era: 2025, env }), "words");
  await expect
    .poll(() => existsSync(shown) && readFileSync(shown, "utf8"))
    .toContain(`A call to shop waits for approval (request ${approval}).`);
});

it("under wrap, gives the webhook the refusal's link while a console runs, and samples as OTEL_TRACES_SAMPLER says", async () => {
  const [webhook, collector, { entry }] = await Promise.all([startReceiver(), startReceiver(), startShop()]);
  const approvals = { webhook: webhook.url, desktop: false };
  const config = writeConfig({ gate: "strict", approvals, servers: { shop: entry } });
  const home = scratch();
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_BSP_SCHEDULE_DELAY: "50",
    OTEL_TRACES_SAMPLER: "parentbased_always_off",
  };
  const client = await connectWrap(["--config", config], { era: 2025, home, env });
  await heldCall(client, "alone");
  await expect.poll(() => webhook.bodies).toHaveLength(1);
  expect(webhook.bodies[0]).not.toHaveProperty("console");

  const { output } = spawnCli(["console", "--port", "0"], { home });
  await vi.waitUntil(() => output.stdout.includes("The console is at"), 20_000);
  const held = await client.callTool({ name: "file_ticket", arguments: { text: "linked" } });
  const link = /http\S+\/console\/approvals\S+/.exec(textOf(held))?.[0] ?? "no link";
  await expect
    .poll(() => webhook.bodies[1])
    .toMatchObject({ console: link, text: expect.stringContaining(link) });

  await client.callTool({ name: "list_baskets", _meta: { traceparent: `00-${TRACE}-${CLIENT_SPAN}-01` } });
  await expect.poll(() => JSON.stringify(collector.bodies)).toContain(TRACE);
  expect(JSON.stringify(collector.bodies)).not.toContain("file_ticket");
});

it.each([{ OTEL_SDK_DISABLED: "True" }, { OTEL_TRACES_EXPORTER: "none" }])(
  "makes no span with %j",
  async (off) => {
    const [collector, shop] = await Promise.all([startReceiver(), startShop()]);
    const gateway = await startGateway(
      { servers: { shop: shop.entry } },
      { env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, ...off } },
    );
    await (await connectAs(gateway, "alice", "shop", { era: 2026 })).callTool({ name: "create_basket" });
    // Stopping sends the spans that wait.
    await gateway.stop();
    expect(collector.bodies).toEqual([]);
  },
);

it("announces at most ten of one user's calls a minute, and still another's", async () => {
  const announced: string[] = [];
  const listen = onPendingApproval(
    ({ user = "" }) => announced.push(user),
    async () => undefined,
  );
  for (const [approval, user] of [...Array(50).fill("loop"), "alice"].entries())
    await listen({ at: 0, event: "approval.pending", user, approval: `id${approval}` });
  expect(announced).toEqual([...Array(10).fill("loop"), "alice"]);
});

it("stores a bounded number of requests that were turned away, and still counts them all", async () => {
  const { audit, events } = await guardOver({});
  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now());
  onTestFinished(() => clock.mockRestore());
  const heard = vi.fn();
  audit.listen(heard);
  for (let request = 0; request < 300; request++) {
    audit.record({ event: "auth.refused" });
    audit.record({ event: "call.refused", code: "rate_limited" });
    audit.record({ event: "call.refused", code: "handle_unknown" });
  }
  clock.mockReturnValue(Date.now() + MINUTE);
  audit.record({ event: "auth.refused" });
  const stored = (await events()).map(({ event, code }) => code ?? event);
  const counts = ["auth.refused", "rate_limited", "handle_unknown"].map(
    (what) => stored.filter((one) => one === what).length,
  );
  expect([counts, heard.mock.calls.length]).toEqual([[101, 100, 300], 901]);
});

it("keeps audit events for as long as configured", async () => {
  const { vault, world, events } = await guardOver({});
  const audit = new AuditTrail(vault, silentLog, 2 * DAY);
  audit.record({ event: "call.allowed" });
  await audit.flush();
  world.now += 2 * DAY - 1;
  expect(await events()).toHaveLength(1);
  world.now += 1;
  expect(await events()).toHaveLength(0);
});

it.skipIf(!promtool)("ships alert rules that fire when they should, by Prometheus's own test", () => {
  const { status, stdout, stderr } = spawnSync(promtool ?? "", ["test", "rules", "alerts.test.yaml"], {
    cwd: import.meta.dirname,
    encoding: "utf8",
  });
  expect(status, stdout + stderr).toBe(0);
});

it.skipIf(!REDIS)("shows an outage of the store in which no request gets as far as the guard", async () => {
  const redis = await startRedis();
  atEnd(() => redis.remove());
  const config = { store: redis.url, metrics: 0, servers: { shop: (await startShop()).entry } };
  const { output } = await startGateway(config, { env: { HANDLEGUARD_KEYS: generateKey() } });
  const [, url = ""] = await vi.waitUntil(() => /Metrics are at (\S+)/.exec(output.stdout), 20_000);
  const metrics = async () => (await fetch(url)).text();
  expect(await metrics()).toContain("handleguard_store_up 1");
  await redis.stop();
  expect(await metrics()).toContain("handleguard_store_up 0");
});

it("posts an Adaptive Card for Teams, with nothing that a user or a server wrote", async () => {
  const { url, bodies } = await startReceiver();
  const link = "https://mcp.example.com/console/approvals?id=3f9a";
  const pending = { at: 0, approval: "3f9a", server: "shop", user: "[theirs](x)", tool: "theirs" };
  const { vault } = await guardOver({});
  postTo(
    url,
    { webhookFormat: "teams" },
    { vault, log: silentLog },
  )({ ...pending, event: "approval.pending" }, link);
  const content = { type: "AdaptiveCard", actions: [{ type: "Action.OpenUrl", url: link }] };
  await expect
    .poll(() => bodies)
    .toMatchObject([
      { type: "message", attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", content }] },
    ]);
  expect(JSON.stringify(bodies)).toContain("A call to shop waits");
  expect(JSON.stringify(bodies)).not.toContain("theirs");
});
