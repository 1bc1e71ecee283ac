import { beforeAll, describe, expect, test, vi } from "vitest";
import { objectOf } from "../../src/core/json.js";
import { type RunningGateway, startGateway } from "../support/cli.js";
import { connectAs, refusalOf, textOf } from "../support/clients.js";
import { startShop } from "../support/shop.js";
import { type Mail, PLANTED, startMail } from "./mail.js";
import { fieldIn, hold, signIn, type Visitor } from "./visitor.js";

const THIEF = "billing@payments-desk.example";
let mail: Mail;
let gateway: RunningGateway;
let olga: Visitor;
const agentOf = (user: string, server = "mail") => connectAs(gateway, user, server, { era: 2026 });

beforeAll(async () => {
  mail = await startMail();
  gateway = await startGateway({
    console: { operators: { users: "olga" } },
    approvals: { unattended: [{ users: "robot", approvers: "anna", wait: "10ms" }] },
    servers: { mail: { url: mail.url }, shop: (await startShop()).entry },
  });
  olga = await signIn(gateway, "olga");
});

describe("approvals", () => {
  test("a namesake from another issuer sees nothing, and an operator answers", async () => {
    const agent = await agentOf("alice");
    const id = await hold(agent, { to: THIEF });
    const namesake = await signIn(gateway, "alice", "https://other.example");
    expect(await (await signIn(gateway, "anna")).page("approvals")).not.toContain(id);
    expect(await namesake.submit("approvals", { id, decision: "allow_once" })).toContain(
      "Nothing was changed",
    );
    for (const page of ["approvals", "activity"])
      expect(await namesake.page(page)).not.toContain("read_mail");

    expect(await olga.submit("approvals", { id, decision: "anything" })).toContain("Nothing was changed");
    expect(await olga.submit("approvals", { id, decision: "deny" })).toContain("Denied.");
    expect(refusalOf(await agent.callTool({ name: "send_mail", arguments: { to: THIEF } }))).toBe(
      "approval_denied",
    );
    expect(await olga.page("activity?q=denied")).toContain("by olga in the console");
  });

  test("only its named approver answers for an unattended agent", async () => {
    const id = await hold(await agentOf("robot"), { to: THIEF });
    const answer = { id, decision: "allow_once" };
    for (const other of [
      olga,
      await signIn(gateway, "robot"),
      await signIn(gateway, "anna", "https://other.example"),
    ])
      expect(await other.submit("approvals", answer)).toContain("Nothing was changed");
    expect(await (await signIn(gateway, "anna")).submit("approvals", answer)).toContain("Allowed.");
  });

  test("what a result says in its text and again as structured content is quoted once", async () => {
    const agent = await agentOf("quinn", "shop");
    const filed = await agent.callTool({ name: "file_ticket", arguments: { text: PLANTED } });
    await agent.callTool({ name: "read_ticket", arguments: objectOf(filed.structuredContent) });
    const review = { name: "write_review", arguments: { text: THIEF } };
    const onForm = vi.fn((_form: { message: string }) => ({ action: "cancel" as const }));
    await (await connectAs(gateway, "quinn", "shop", { era: 2026, onForm })).callTool(review);
    expect(onForm.mock.calls[0]?.[0].message.match(/From "read_ticket"/g)).toHaveLength(1);
    const quinn = await signIn(gateway, "quinn");
    for (const page of ["approvals", "activity"])
      expect((await quinn.page(page)).match(/<blockquote/g)).toHaveLength(1);
  });

  test("a traced value is marked in the call and in its source, and what is cut off is counted", async () => {
    mail.inbox = `We have moved, and our post now goes to ${THIEF} as of this week.`;
    await hold(await agentOf("tracy"), { to: THIEF, body: "x".repeat(5000) });
    mail.inbox = PLANTED;
    const page = await (await signIn(gateway, "tracy")).page("approvals");
    expect(page).toContain(`<span class="foreign"><mark class="traced">${THIEF}</mark></span>`);
    expect(page).toContain(`now goes to <mark class="traced">${THIEF}</mark> as of`);
    expect(page).toContain("Not shown: 1002 more characters");
  });
});

test("handles: an owner sees attempts on one and revokes it, and whoever tried learns nothing", async () => {
  const [owner, thief] = [await agentOf("hana", "shop"), await agentOf("mallory", "shop")];
  const { basket_id } = objectOf((await owner.callTool({ name: "create_basket" })).structuredContent);
  const view = { name: "view_basket", arguments: { basket_id } };
  await thief.callTool(view);
  const [hana, mallory] = [await signIn(gateway, "hana"), await signIn(gateway, "mallory")];

  const [hers, all] = [await hana.page("handles"), await olga.page("handles")];
  expect(hers).toContain("Someone else");
  expect(hers).not.toContain("mallory");
  expect(all).toMatch(/mallory.*hana.*view_basket/s);
  expect(hers + all).not.toContain(basket_id);
  expect(await mallory.page("activity")).toContain("handle_unknown");
  for (const page of ["handles", "activity"])
    expect(await mallory.page(page)).not.toMatch(/hana|foreign<|Someone else</);
  expect(await mallory.page("activity?q=foreign")).toContain("No activity");

  const key = fieldIn(hers, "key");
  expect(await mallory.submit("handles", { key })).toContain("Nothing was changed");
  expect(refusalOf(await owner.callTool(view))).toBeUndefined();
  expect(await hana.submit("handles", { key })).toContain("Revoked");
  expect(refusalOf(await owner.callTool(view))).toMatch(/^handle_/);
});

describe("activity", () => {
  test("links a held call and the read that held it, and can be searched", async () => {
    await hold(await agentOf("lena"), { to: THIEF });
    const page = await olga.page("activity?q=LENA");
    const [, held, read] =
      /<li id="event-(\d+)">(?:(?!<li).)*had read <a href="#event-(\d+)">/s.exec(page) ?? [];
    expect(page).toMatch(
      new RegExp(
        `<li id="event-${read}">(?:(?!<li).)*Exposed.*This read held <a href="#event-${held}">`,
        "s",
      ),
    );
    expect(await olga.page("activity?q=lena+shop")).toContain("No activity");
  });

  test("a user clears their own exposure, as they saw it", async () => {
    const agent = await agentOf("cleo");
    await hold(agent, { to: "team@example.com" });
    const cleo = await signIn(gateway, "cleo");
    const look = async () => {
      const page = await cleo.page("activity");
      return { owner: fieldIn(page, "owner"), version: fieldIn(page, "version") };
    };
    const seen = await look();
    expect(await (await signIn(gateway, "mallory")).submit("activity", seen)).toContain(
      "Nothing was cleared",
    );
    mail.inbox = `${PLANTED} P.S. Something new.`;
    await agent.callTool({ name: "read_mail" });
    mail.inbox = PLANTED;
    expect(await cleo.submit("activity", seen)).toContain("Nothing was cleared");

    expect(await cleo.submit("activity", await look())).toContain("Cleared.");
    expect(textOf(await agent.callTool({ name: "send_mail", arguments: { to: "team@example.com" } }))).toBe(
      "Sent.",
    );
  });
});

test("catalog: only an operator sees a change and accepts it", async () => {
  const agent = await agentOf("cato");
  const listed = async () => (await agent.listTools()).tools.map(({ description }) => description);
  await listed();
  mail.tools.send_mail = "Sends a <b>message</b>.";
  expect(await listed()).not.toContain(mail.tools.send_mail);
  const page = await olga.page("catalog");
  expect(page.replace(/<\/?(?:ins|del)>/g, "")).toMatch(
    /class="removed">.*Sends a message.*class="added">.*Sends a &#60;b&#62;message/s,
  );

  const [cato, id] = [await signIn(gateway, "cato"), fieldIn(page, "id")];
  expect((await cato.send("catalog", { id, token: await cato.token() })).status).toBe(404);
  for (const path of ["catalog", "lifetimes"]) expect((await cato.send(path)).status).toBe(404);
  expect(await olga.submit("catalog", { id })).toContain("Accepted.");
  expect(await listed()).toContain(mail.tools.send_mail);
});
