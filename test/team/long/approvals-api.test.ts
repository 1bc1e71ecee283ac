import { request } from "undici";
import { beforeAll, describe, expect, test } from "vitest";
import { issueToken } from "../../../src/auth/inbound/personal-tokens.js";
import { HOUR } from "../../../src/core/duration.js";
import type { AuditEvent } from "../../../src/store/audit.js";
import { type Mail, startMail } from "../../console/mail.js";
import { hold, signIn, withStore } from "../../console/visitor.js";
import { atEnd, type RunningGateway, runCli, startGateway } from "../../support/cli.js";
import { connectHttp, decide, refusalOf, textOf } from "../../support/clients.js";
import { startIssuer, type TestIssuer } from "../../support/issuer.js";
import { startWebhook } from "../receiver.js";

let issuer: TestIssuer;
let mail: Mail;
let gateway: RunningGateway;
/** Another replica, which has no console. */
let replica: RunningGateway;
let bot: string;
let webhook: Awaited<ReturnType<typeof startWebhook>>;

const cli = (...args: string[]) => runCli([...args, "--config", gateway.file], { home: gateway.home });
const botToken = async (...args: string[]) =>
  (await cli("approvals", "token", "chat", ...args)).stdout.trim();
const userToken = (user: string, claims = {}) =>
  issuer.token({ user, claims, audience: gateway.url("mail") });
const agentOf = async (user: string, claims = {}) =>
  connectHttp(gateway.url("mail"), await userToken(user, claims), { era: 2026 });
const send = (to: string) => ({ name: "send_mail", arguments: { to } });

async function api(path: string, body?: object | string, token = bot, headers = {}) {
  const response = await fetch(`${replica.origin}/api/approvals${path}`, {
    method: body === undefined ? "GET" : "POST",
    headers: { authorization: `Bearer ${token}`, ...headers },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  return { status: response.status, body: JSON.parse(await response.text()) };
}
const answer = (id: string, decision: string, onBehalfOf: string, token = bot) =>
  api(`/${id}/answer`, { decision, onBehalfOf }, token);

function decisionsOn(id: string): Promise<AuditEvent[]> {
  return withStore(gateway, async ({ audit }) => {
    const events = [];
    for await (const event of audit.read())
      if (event.event === "approval.decided" && event.approval === id) events.push(event);
    return events;
  });
}

beforeAll(async () => {
  [issuer, mail, webhook] = await Promise.all([startIssuer(), startMail(), startWebhook()]);
  atEnd(issuer.close);
  const config = {
    auth: { issuer: issuer.url },
    approvals: {
      webhook: webhook.url,
      unattended: { serviceAccounts: "ci", approvers: "anna", wait: "10ms" },
    },
    servers: { mail: { url: mail.url } },
  };
  const operators = { users: "olga" };
  gateway = await startGateway({ ...config, console: { operators } });
  [replica, bot] = await Promise.all([
    startGateway(
      {
        ...config,
        url: gateway.origin,
        otherUrls: "http://mcp.internal",
        console: { operators, enabled: false },
      },
      { home: gateway.home },
    ),
    botToken("--all"),
  ]);
});

test("a bot shows a call and answers it once, however often it says so, and the trail has on whose word", async () => {
  const names = { name: "Alice Ng", email: "alice@example.com" };
  const agent = await agentOf("alice", names);
  const id = await hold(agent, { to: "team" });
  expect((await api(`/${id}`)).body).toMatchObject({
    ...{ id, status: "pending", user: "alice", issuer: issuer.url, server: "mail", tool: "send_mail" },
    ...names,
    arguments: [{ name: "to", json: '"team"' }],
    choices: expect.arrayContaining(["deny", "allow_once"]),
    text: expect.stringContaining('allow "send_mail" on "mail"?'),
  });

  const announced = () => webhook.deliveries.map(({ body }) => JSON.parse(body));
  await expect.poll(announced).toMatchObject([{ approval: id, user: "alice", ...names }]);
  expect(await (await signIn(gateway, "olga", issuer.url)).page("approvals")).toContain(names.email);

  const standing = { decision: "allow_once", answeredBy: "chat", onBehalfOf: "alice" };
  const answered = { status: 200, body: { id, status: "answered", ...names, answer: standing } };
  const thrice = await Promise.all([1, 2, 3].map(() => answer(id, "allow_once", "alice")));
  for (const reply of thrice) expect(reply).toMatchObject(answered);
  expect(textOf(await agent.callTool(send("team")))).toBe("Sent.");

  // The call has spent the yes, and saying it again gives no second one.
  expect(await answer(id, "allow_once", "olga")).toMatchObject(answered);
  expect(await api(`/${id}`)).toMatchObject(answered);
  expect(refusalOf(await agent.callTool(send("team")))).toBe("approval_required");
  expect(await answer(id, "deny", "olga")).toMatchObject({
    status: 409,
    body: { answer: standing, error: expect.stringMatching(/already allowed .* on behalf of alice/) },
  });
  await expect
    .poll(() => decisionsOn(id))
    .toMatchObject([{ user: "alice", answeredBy: "chat", onBehalfOf: "alice" }]);
});

test("of two answers at once one stands, and the console and the command are told which", async () => {
  const agent = await agentOf("bea");
  const id = await hold(agent, { to: "race" });
  const both = await Promise.all([answer(id, "deny", "bea"), answer(id, "allow_once", "bea")]);
  expect(both.map(({ status }) => status).sort()).toEqual([200, 409]);
  expect(both[0].body.answer).toEqual(both[1].body.answer);

  const [denied, allowed] = [await hold(agent, { to: "no" }), await hold(agent, { to: "yes" })];
  await Promise.all([answer(denied, "deny", "bea"), answer(allowed, "allow_once", "bea")]);
  const bea = await signIn(gateway, "bea", issuer.url);
  expect(await bea.submit("approvals", { id: denied, decision: "allow_once" })).toMatch(
    /already denied by chat/,
  );
  expect(refusalOf(await agent.callTool(send("no")))).toBe("approval_denied");
  expect((await cli("approvals", "deny", allowed)).stderr).toMatch(/already allowed .* by chat/);
  const stranger = await signIn(gateway, "carl", issuer.url);
  expect(await stranger.submit("approvals", { id: denied, decision: "allow_once" })).not.toContain("already");
});

test("no token for MCP opens the API, nor a web page, nor a token that was revoked or is for another issuer", async () => {
  const id = await hold(await agentOf("dora"), { to: "self" });
  const mandate = { issuer: issuer.url, callers: [{ issuer: issuer.url }] };
  const issue = (options: object) =>
    withStore(
      gateway,
      async ({ vault }) => (await issueToken(vault, "dora", { ttlMs: HOUR, ...options })).token,
    );
  const revoked = await issue({ kind: "approvals", mandate });
  expect((await api("", undefined, revoked)).status).toBe(200);
  await cli("token", "revoke", revoked);
  for (const token of [
    await userToken("dora"),
    await issue({}),
    await issue({ kind: "service", mandate }),
    await issue({ kind: "approvals", mandate: { ...mandate, issuer: "https://other.example" } }),
    revoked,
    "",
  ]) {
    expect((await answer(id, "allow_once", "dora", token)).status).toBe(401);
    expect((await api("", undefined, token)).status).toBe(401);
  }
  expect((await api("", undefined, bot, { origin: replica.origin })).status).toBe(403);
  expect((await api(`/${id}`)).body.status).toBe("pending");
  await expect(connectHttp(gateway.url("mail"), bot, { era: 2026 })).rejects.toThrow();
});

test("a token sees only its callers' calls, in pages that keep their place", async () => {
  const [token, elsewhere] = await Promise.all([
    botToken("--user", "erin", "--group", "sales"),
    botToken("--all", "--server", "shop"),
  ]);
  const [erin, member] = [await agentOf("erin"), await agentOf("fred", { groups: ["sales"] })];
  const foreign = await hold(await agentOf("gus"), { to: "1" });
  const ids = [await hold(erin, { to: "1" }), await hold(member, { to: "2" }), await hold(erin, { to: "3" })];

  const first = (await api("?limit=2", undefined, token)).body;
  expect(first).toMatchObject({ total: 3, approvals: [{ id: ids[0] }, { id: ids[1] }] });
  await answer(first.approvals[1].id, "deny", "fred", token);
  const second = (await api(`?limit=2&after=${first.next}`, undefined, token)).body;
  expect([second.approvals.map(({ id }: { id: string }) => id), second.next]).toEqual([[ids[2]], undefined]);

  const unknown = await api("/0123456789", undefined, token);
  expect(unknown.status).toBe(404);
  expect(await answer(foreign, "allow_once", "gus", token)).toEqual(unknown);
  await answer(foreign, "deny", "gus");
  expect(await api(`/${foreign}`, undefined, token)).toEqual(unknown);
  expect((await api("", undefined, elsewhere)).body).toEqual({ approvals: [], total: 0 });
});

test("a bot answers only on the word of someone who could answer in the console", async () => {
  const id = await hold(await agentOf("hana"), { to: "1" });
  for (const person of ["ivan", "anna", "Hana"])
    expect((await answer(id, "allow_once", person)).status).toBe(403);
  expect((await answer(id, "allow_once", "olga")).status).toBe(200);
});

describe("a service account", () => {
  /** Its client says yes to every question. */
  const serviceAgent = async (name: string) =>
    connectHttp(gateway.url("mail"), (await cli("token", name, "--service-account")).stdout.trim(), {
      era: 2026,
      onForm: () => decide("allow_once"),
    });

  test("waits for its approver, and neither its client, a namesake nor an operator stands in", async () => {
    const [agent, forUser] = await Promise.all([serviceAgent("ci"), botToken("--user", "ci,service:ci")]);
    const id = await hold(agent, { to: "release" });
    expect((await answer(id, "allow_once", "anna", forUser)).status).toBe(404);
    for (const person of ["ci", "service:ci", "olga"])
      expect((await answer(id, "allow_once", person)).status).toBe(403);
    expect(await (await signIn(gateway, "anna", "https://other.example")).page("approvals")).not.toContain(
      id,
    );
    const anna = await signIn(gateway, "anna", issuer.url);
    expect(await anna.submit("approvals", { id, decision: "allow_once" })).toContain("Allowed.");
    expect(textOf(await agent.callTool(send("release")))).toBe("Sent.");
  });

  test("without approvers is refused at once", async () => {
    const agent = await serviceAgent("olga");
    await agent.callTool({ name: "read_mail" });
    expect(refusalOf(await agent.callTool(send("unasked")))).toBe("policy_denied");
  });
});

test("the API is under the gateway's other names too", async () => {
  const headers = { host: "mcp.internal", authorization: `Bearer ${bot}` };
  const { body } = await request(`${replica.origin}/api/approvals`, { headers });
  expect(await body.json()).toHaveProperty("approvals");
});

test("a bad request says what is wrong, and changes nothing", async () => {
  const id = await hold(await agentOf("jo"), { to: "1" });
  const post = `/${id}/answer`;
  for (const [path, body, status, error] of [
    ["?limit=0", undefined, 400, /limit must be/],
    ["?after=3", undefined, 400, /after must be/],
    ["?user=jo", undefined, 400, /"user"/],
    [`/${id}/other`, undefined, 404, /GET \/ID/],
    [`/${"%00a".repeat(300)}`, undefined, 404, /no such request/],
    [post, "decision=deny", 400, /must be JSON/],
    [post, "null", 400, /expected object/],
    [post, { decision: "deny" }, 400, /onBehalfOf must be/],
    [post, { decision: "yes", onBehalfOf: "jo" }, 400, /decision must be/],
    [post, { decision: "allow_destination", onBehalfOf: "jo" }, 400, /For this call/],
    [post, { decision: "deny", onBehalfOf: "j".repeat(5000) }, 413, /too large/],
  ] as const)
    expect(await api(path, body)).toEqual({ status, body: { error: expect.stringMatching(error) } });
  expect((await api(`/${id}`)).body.status).toBe("pending");
  expect(await cli("approvals", "token", "chat")).toMatchObject({ status: 2, stdout: "" });
});
