// Two processes of the data-analysis example on one store, with a real issuer.
import { readdirSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { atEnd, end, runCli, scratch, writeConfig } from "../support/cli.js";
import { startIssuer, type TestIssuer } from "../support/issuer.js";
import { startServer } from "./processes.js";
import { callAt, toolRequest } from "./requests.js";

const PUBLIC_URL = "https://data.example";
const audience = `${PUBLIC_URL}/mcp`;
const [home, temporary] = [scratch(), scratch()];
const copies = () => readdirSync(temporary).filter((name) => name.startsWith("handleguard-dataset-"));

type Server = Awaited<ReturnType<typeof startServer>>;
let issuer: TestIssuer;
let a: Server, b: Server, alice: string, bob: string;

beforeAll(async () => {
  issuer = await startIssuer();
  atEnd(issuer.close);
  const env = { PUBLIC_URL, ISSUER: issuer.url, TMPDIR: temporary };
  const start = () => startServer("examples/data-analysis/main.ts", home, env);
  [a, b] = await Promise.all([start(), start()]);
  alice = await issuer.token({ user: "alice", audience });
  bob = await issuer.token({ user: "bob", audience });
});

test("it is ready, says where to sign in, and takes only current tokens that are meant for it", async () => {
  expect((await fetch(`${a.origin}/readyz`)).status).toBe(200);
  const challenge = (await fetch(a.url, toolRequest("list_files", {}))).headers.get("www-authenticate");
  const metadata = new URL(/resource_metadata="(.*?)"/.exec(challenge ?? "")?.[1] ?? "");
  expect(await (await fetch(a.origin + metadata.pathname)).json()).toEqual({
    resource: audience,
    authorization_servers: [issuer.url],
  });
  const refused = [
    await issuer.sign({ sub: "alice", aud: audience, exp: 1 }),
    await issuer.sign({ aud: audience }),
    `${alice.split(".", 2).join(".")}.${bob.split(".")[2]}`,
  ];
  for (const token of refused) expect((await callAt(a.url, token, "list_files")).code).toBe("http 401");
  const { headers, ...request } = toolRequest("list_files", {}, alice);
  const foreign = await fetch(a.url, {
    ...request,
    headers: { ...headers, origin: "https://other.example" },
  });
  expect(foreign.status).toBe(403);
});

test("it passes the probe", async () => {
  const otherAudience = await issuer.token({ user: "alice", audience: "https://other.example/mcp" });
  const plan = writeConfig({
    url: a.url,
    replica: b.url,
    tokens: { owner: alice, other: bob, otherAudience },
    mint: { tool: "open_dataset", arguments: { path: "orders.csv" }, field: "datasetId" },
    argument: "datasetId",
    use: { tool: "run_query", arguments: { query: "SELECT count(*) FROM data" } },
    list: "list_datasets",
    close: "close_dataset",
    repeat: "close_dataset",
    mints: 8,
  });
  const { status, stdout, stderr } = await runCli(["probe", plan, "--format", "json"]);
  expect(status, stdout + stderr).toBe(0);
  const { checks, leftOpen } = JSON.parse(stdout) as { checks: { status: string }[]; leftOpen: number };
  // Expiry takes half an hour.
  expect(checks.filter(({ status }) => status !== "pass")).toMatchObject([{ id: "expiry", status: "skip" }]);
  expect(leftOpen).toBe(0);
  await expect.poll(copies).toEqual([]);
});

test("a workflow alternates between them, and after kill -9 only the cursor is lost", async () => {
  const { datasetId } = (await callAt(a.url, alice, "open_dataset", { path: "orders.csv" })).data;
  const total = { datasetId, query: "SELECT sum(quantity) AS pieces FROM data" };
  expect((await callAt(b.url, alice, "run_query", total)).data.rows).toEqual([{ pieces: 53 }]);
  const query = "SELECT order_id FROM data ORDER BY 1";
  const { cursorId } = (await callAt(a.url, alice, "open_cursor", { datasetId, query })).data;
  const page = { cursorId, limit: 1 };
  for (const [{ url }, order_id] of [
    [b, 1001],
    [a, 1002],
    [b, 1003],
  ] as const) {
    expect((await callAt(url, bob, "run_query", total)).code).toBe("handle_unknown");
    expect((await callAt(url, bob, "fetch_rows", page)).code).toBe("handle_unknown");
    expect((await callAt(url, alice, "fetch_rows", page)).data).toEqual({
      rows: [{ order_id }],
      done: false,
    });
  }

  await end(a.child, "SIGKILL");
  expect((await callAt(b.url, alice, "run_query", total)).data.rows).toEqual([{ pieces: 53 }]);
  expect((await callAt(b.url, bob, "fetch_rows", page)).code).toBe("handle_unknown");
  expect(await callAt(b.url, alice, "fetch_rows", page)).toMatchObject({
    text: expect.stringContaining("open_cursor"),
    refusal: { code: "handle_lost", mintWith: "open_cursor" },
  });

  expect(copies()).toHaveLength(1);
  await callAt(b.url, alice, "close_dataset", { datasetId });
  expect((await callAt(b.url, alice, "run_query", total)).code).toBe("handle_closed");
  await expect.poll(copies).toEqual([]);
});
