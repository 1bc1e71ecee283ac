// The webhook, the API and examples/chat/bot.ts, against the real gateway.
import { Webhook } from "standardwebhooks";
import { expect, test, vi } from "vitest";
import { chatBot } from "../../../examples/chat/bot.js";
import { startMail } from "../../console/mail.js";
import { hold, signIn } from "../../console/visitor.js";
import { runCli, startGateway } from "../../support/cli.js";
import { connectHttp, textOf } from "../../support/clients.js";
import { newSecret, startWebhook } from "../receiver.js";
import { reloadWith } from "../reloading.js";

test("a CI job's call waits, appears in chat, and runs when its approver presses the button", async () => {
  const [mail, secret] = [await startMail(), newSecret()];
  const webhook = await startWebhook(({ body, headers }) => bot.onWebhook(body, headers).then(() => 204));
  const gateway = await startGateway({
    approvals: {
      webhook: webhook.url,
      webhookSecret: secret,
      unattended: { serviceAccounts: "nightly", approvers: "olga" },
    },
    console: { enabled: false },
    servers: { mail: { url: mail.url } },
  });
  const cli = async (...args: string[]) => (await runCli(args, { home: gateway.home })).stdout.trim();
  const chat: { id: string; to: string[]; text: string; choices: string[] }[] = [];
  const bot = chatBot({
    gateway: gateway.origin,
    token: await cli("approvals", "token", "chat", "--service-account", "nightly"),
    secret,
    post: async (message) => void chat.push(message),
  });

  const job = await connectHttp(gateway.url("mail"), await cli("token", "nightly", "--service-account"), {
    era: 2026,
  });
  await job.callTool({ name: "read_mail" });
  const call = job.callTool({ name: "send_mail", arguments: { to: "team@example.com" } });
  await expect
    .poll(() => chat)
    .toMatchObject([{ to: ["olga"], text: expect.stringContaining("team@example.com") }]);
  const [{ id } = expect.unreachable()] = chat;

  expect(await bot.onPress(id, "allow_once", "sam")).toContain("sam may not answer");
  expect(mail.sent).toEqual([]);
  expect(await bot.onPress(id, "allow_once", "olga")).toBe("Done.");
  expect(textOf(await call)).toBe("Sent.");
  expect(await bot.onPress(id, "deny", "olga")).toContain("already allowed");
  await expect(
    bot.onWebhook(JSON.stringify({ approval: id }), webhook.deliveries[0]?.headers ?? {}),
  ).rejects.toThrow("signature");
  expect(JSON.parse(await cli("token", "list", "--json"))).toMatchObject([
    { user: "chat", kind: "approvals" },
    { user: "nightly", kind: "service" },
  ]);
});

test("a reload changes the secret, the approvers and the issuer, also for what was there before", async () => {
  const [mail, webhook, old, fresh] = [await startMail(), await startWebhook(), newSecret(), newSecret()];
  const configWith = (webhookSecret: string, approvers: string[], auth?: object) => ({
    auth,
    approvals: {
      webhook: webhook.url,
      webhookSecret,
      unattended: [
        { serviceAccounts: "nightly", approvers, wait: "1ms" },
        { serviceAccounts: "other", approvers: "sam" },
      ],
    },
    console: { operators: { users: "olga" } },
    servers: { mail: { url: mail.url } },
  });
  const gateway = await startGateway(configWith(old, ["olga", "sam"]));
  const { stdout: token } = await runCli(["approvals", "token", "chat", "--all"], { home: gateway.home });
  const bot = chatBot({ gateway: gateway.origin, token: token.trim(), secret: fresh, post: async () => {} });
  const job = await connectHttp(gateway.url("mail"), await gateway.token("nightly", { kind: "service" }), {
    era: 2026,
  });
  const [before, olga] = [await hold(job, { to: "before" }), await signIn(gateway, "olga")];

  await reloadWith(gateway, configWith(fresh, ["olga"]));
  expect(await bot.onPress(before, "allow_once", "sam")).toContain("may not answer");
  const after = await hold(job, { to: "after" });
  const delivery = await vi.waitUntil(
    () => webhook.deliveries.find(({ body }) => body.includes(after)),
    20_000,
  );
  expect(new Webhook(fresh).verify(delivery.body, delivery.headers)).toMatchObject({ approvers: ["olga"] });
  expect(await olga.page("approvals")).toMatch(new RegExp(`Operator.*${after}`, "s"));

  // From here on, "olga" is the issuer's user of that name. The issuer is never asked.
  await reloadWith(gateway, configWith(fresh, ["olga"], { issuer: webhook.url }));
  expect(await olga.page("approvals")).not.toMatch(new RegExp(`Operator|${after}`));
  expect(await bot.onPress(after, "allow_once", "olga")).toContain("not this gateway's issuer");
  expect(await hold(job, { to: "after" })).toBe(after);
});
