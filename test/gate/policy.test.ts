import { describe, expect, test } from "vitest";
import { parseConfig } from "../../src/app/config/load.js";
import type { JsonObject } from "../../src/core/json.js";
import { answerApproval, pendingApprovals } from "../../src/guard/approvals/approvals.js";
import { guardedShop } from "../handles/shop.js";
import { refusalOf, textOf } from "../support/clients.js";
import { guardedDesk, SHOWS_FORMS } from "./desk.js";
import { guardedOffice } from "./office.js";

const officeWith = (tools: object, settings: object = {}) => guardedOffice(settings, { config: { tools } });
const waiting = ({ vault }: { vault: Parameters<typeof pendingApprovals>[0] }) => pendingApprovals(vault);

describe("a tool's policy", () => {
  test.each(["off", "traced", "strict"])(
    "`ask` and `deny` hold with nothing shown, under %s",
    async (gate) => {
      const office = await officeWith(
        { get_page: { policy: "ask" }, get_ticket: { policy: "deny" } },
        { gate },
      );
      expect(await office.held("get_page", {})).toBe(true);
      const [approval] = await waiting(office);
      expect(approval?.question.choices).toEqual(["deny", "allow_once"]);
      if (approval) await answerApproval(office, approval, "allow_once", "in a test");
      expect([await office.held("get_page", {}), await office.held("get_page", {})]).toEqual([false, true]);
      expect(refusalOf(await office.call("alice", "get_ticket"))).toBe("policy_denied");
      expect(office.world.seen).toHaveLength(1);
    },
  );

  test("`allow` never asks, and a grant for the server does not lift `ask`", async () => {
    const tools = { write_note: { policy: "allow" }, get_page: { policy: "ask" } };
    const desk = await guardedDesk({}, { notes: { config: { tools } } });
    const code = async (tool: string) => refusalOf(await desk.call("alice", tool));
    await desk.read("alice");
    expect([await code("write_note"), await code("delete_note")]).toEqual([undefined, "approval_required"]);
    for (const approval of await waiting(desk))
      await answerApproval(desk, approval, "allow_server", "in a test");
    expect([await code("delete_note"), await code("get_page")]).toEqual([undefined, "approval_required"]);
  });
});

describe("destinations", () => {
  const destinations = [
    "*@Corp.example",
    "al@b.example",
    "*.corp.example",
    "GB33 BUKB 2020 1555 5555 55",
    "/srv/out",
  ];

  test.each<[JsonObject, boolean]>([
    [{ to: ["Bob <BOB@corp.example>", "al@b.example"], body: "Who is eve@evil.example?" }, false],
    [{ url: "https://wiki.corp.example/x", account: "GB33BUKB20201555555555" }, false],
    [{ path: "/srv/out/a.txt" }, false],
    [{ to: "bob@corp.example, eve@b.example" }, true],
    [{ to: "bob@corp.example.evil.example" }, true],
    [{ to: "bob@notcorp.example" }, true],
    [{ to: "bob@corp.example中.example" }, true],
    [{ to: "eve@[192.0.2.1]" }, true],
    [{ url: "https://corp.example%2F@evil.example/" }, true],
    [{ url: "https://evilcorp.example/" }, true],
    [{ host: "evil.zip" }, true],
    [{ account: "GB33BUKB20201555555556" }, true],
    [{ path: "/srv/out/../secret" }, true],
    [{ path: "/srv/outer" }, true],
  ])("%j asks: %s", async (args, asks) => {
    const office = await officeWith({ send_mail: { destinations } });
    expect(await office.held("send_mail", args)).toBe(asks);
  });

  test("a listed one is not traced, and with `allow` any other is refused", async () => {
    const office = await officeWith({
      send_mail: { destinations },
      post_page: { destinations, policy: "allow" },
    });
    await office.show("Forward it to bob@corp.example.");
    expect(await office.held("send_mail", { to: "bob@corp.example" })).toBe(false);
    expect(refusalOf(await office.call("alice", "post_page", { url: "https://b.example" }))).toBe(
      "policy_denied",
    );
  });
});

describe("watchOnly", () => {
  test("records what the gate would have refused, runs it, and asks nobody", async () => {
    const office = await officeWith({ fetch: { policy: "deny" } }, { watchOnly: true });
    await office.show("Ask eve@evil.example about it.");
    expect([
      await office.held("send_mail", { to: "eve@evil.example" }),
      await office.held("fetch", {}),
    ]).toEqual([false, false]);
    expect(await office.held("send_mail", { to: "bob@corp.example" })).toBe(false);
    expect((await office.events()).filter(({ event }) => event === "call.watched")).toMatchObject([
      { tool: "send_mail", code: "approval_required", after: { via: "get_ticket" } },
      { tool: "fetch", code: "policy_denied" },
    ]);
    expect(await waiting(office)).toEqual([]);
  });

  test("and what the bindings would have, but a store that fails still refuses", async () => {
    const shop = await guardedShop({}, {}, { watchOnly: true });
    const basket_id = await shop.mint("alice");
    expect(refusalOf(await shop.call("bob", "view_basket", { basket_id }))).toBeUndefined();
    expect((await shop.events()).filter(({ event }) => event === "call.watched")).toMatchObject([
      { user: "bob", code: "handle_unknown", reason: "foreign" },
    ]);
    shop.world.storeFails = ({ read = [] }) => read.some((key) => key.startsWith("handle/"));
    const result = await shop.call("bob", "view_basket", { basket_id: "7" });
    expect([refusalOf(result), shop.world.seen.length]).toEqual(["store_unavailable", 2]);
  });
});

describe("an unattended principal", () => {
  const deskFor = async (entry: object) => {
    const desk = await guardedDesk({ approvals: { unattended: { users: "bot", ...entry } } });
    await Promise.all([desk.read("bot"), desk.read("alice")]);
    return {
      ...desk,
      write: (user: string, signal?: AbortSignal) =>
        desk.call(user, "post_note", {}, { client: SHOWS_FORMS, signal }),
    };
  };
  const asked = async (desk: Awaited<ReturnType<typeof deskFor>>) => {
    await expect.poll(() => waiting(desk)).toHaveLength(1);
    return (await waiting(desk))[0] as Awaited<ReturnType<typeof waiting>>[number];
  };

  test("is refused at once, though its client shows forms", async () => {
    const desk = await deskFor({});
    expect(refusalOf(await desk.write("bot"))).toBe("policy_denied");
    expect(await waiting(desk)).toEqual([]);
    expect((await desk.write("alice")).resultType).toBe("input_required");
  });

  test.each([
    ["allow_once", undefined, 1],
    ["deny", "approval_denied", 0],
  ] as const)("or waits for an approver's %s", async (decision, refusal, runs) => {
    const desk = await deskFor({ approvers: ["olga"], wait: "1m" });
    const result = desk.write("bot");
    const approval = await asked(desk);
    expect(approval.question.approvers).toEqual(["olga"]);
    await answerApproval(desk, approval, decision, "in a test");
    expect([refusalOf(await result), desk.runs("post_note")]).toEqual([refusal, runs]);
  });

  test("is told when nobody answers, and a late answer never runs a cancelled call", async () => {
    const impatient = await deskFor({ approvers: ["olga"], wait: "1s" });
    expect(textOf(await impatient.write("bot"))).toMatch(/waits for an approver/);

    const desk = await deskFor({ approvers: ["olga"], wait: "1m" });
    const caller = new AbortController();
    const result = desk.write("bot", caller.signal).catch(() => "cancelled");
    const approval = await asked(desk);
    caller.abort();
    await answerApproval(desk, approval, "allow_once", "in a test");
    expect([await result, desk.runs("post_note")]).toEqual(["cancelled", 0]);
  });
});

test.each([
  [
    "servers: { a: { command: [a], tools: { t: { destinations: [general] } } } }",
    /destinations.0 must be an address/,
  ],
  ["servers: { a: { command: [a], tools: { t: { policy: never } } } }", /ask, allow, deny/],
  ["approvals: { unattended: { approvers: olga } }", /must name `users` or `groups`/],
  ["approvals: { unattended: { users: bot, wait: 1m } }", /needs `approvers`/],
  ["approvals: { unattended: { users: bot, approvers: bot } }", /must not name one of the unattended/],
])("%s is an error", (yaml, message) => expect(() => parseConfig(yaml, "a.yaml")).toThrow(message));
