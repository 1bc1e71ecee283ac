// examples/chat/bot.ts, against the real gateway.
import { expect, test } from "vitest";
import { chatBot } from "../../../examples/chat/bot.js";
import { startMail } from "../../console/mail.js";
import { runCli, startGateway } from "../../support/cli.js";
import { connectHttp, textOf } from "../../support/clients.js";
import { newSecret, startWebhook } from "../receiver.js";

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
