import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/app/config/load.js";
import { postTo } from "../../src/app/telemetry/webhook.js";
import { silentLog } from "../../src/core/log.js";
import { guardedDesk } from "../gate/desk.js";
import { answerAll } from "../support/operator.js";
import { type Delivery, newSecret, startWebhook } from "./receiver.js";

/** A held call. `announce` ends when there will be no further attempt. */
async function held(url: string, webhookSecret?: string[]) {
  const desk = await guardedDesk();
  await desk.read("zoë");
  await desk.call("zoë", "post_note", { text: "the argument" });
  const pending =
    (await desk.events()).find(({ event }) => event === "approval.pending") ?? expect.unreachable();
  const post = postTo(url, { webhookFormat: "json", webhookSecret }, { vault: desk.vault, log: silentLog });
  return { desk, id: pending.approval, announce: () => post(pending) };
}

const verify = (secret: string, { body, headers }: Delivery) => new Webhook(secret).verify(body, headers);

test("during a rotation both secrets verify, and no other does, nor an altered message", async () => {
  const [fresh, old] = [newSecret(24), newSecret(64)];
  const { url, deliveries } = await startWebhook();
  const { id, announce } = await held(url, [fresh, old]);
  await announce();
  const [delivery = expect.unreachable()] = deliveries;
  for (const secret of [fresh, old])
    expect(verify(secret, delivery)).toMatchObject({
      ...{
        type: "approval.pending",
        approval: id,
        user: "zoë",
        issuer: "test",
        server: "notes",
        tool: "post_note",
      },
      choices: expect.arrayContaining(["deny", "allow_once"]),
      expiresAt: expect.any(Number),
    });
  expect(delivery.body).not.toMatch(/the argument|Lunch|whsec_/);
  expect(() => verify(newSecret(), delivery)).toThrow("signature");
  expect(() => verify(fresh, { ...delivery, body: delivery.body.replace("zoë", "eve") })).toThrow(
    "signature",
  );
});

test.concurrent("a failed delivery is tried again, with the same id and a new timestamp", async () => {
  const [secret, statuses] = [newSecret(), [503, 204]];
  const { url, deliveries } = await startWebhook(() => statuses.shift() ?? 400);
  await (await held(url, [secret])).announce();
  const distinct = (name: string) => new Set(deliveries.map(({ headers }) => headers[name])).size;
  expect([deliveries.length, distinct("webhook-id"), distinct("webhook-timestamp")]).toEqual([2, 1, 2]);
  for (const delivery of deliveries) verify(secret, delivery);
});

test.concurrent.each([
  ["the receiver refuses it", 400, true, false],
  ["it is not signed", 503, false, false],
  ["the call has been answered", 503, true, true],
])("it is not tried again if %s", async (_name, status, isSigned, isAnswered) => {
  const { url, deliveries } = await startWebhook(async () => {
    if (isAnswered) await answerAll(call.desk, "deny");
    return deliveries.length === 1 ? status : 204;
  });
  const call = await held(url, isSigned ? [newSecret()] : undefined);
  await call.announce();
  expect(deliveries.map(({ headers }) => "webhook-signature" in headers)).toEqual([isSigned]);
});

test.each([
  ["a password", "correct-horse-battery-staple-correct-horse"],
  ["a secret without its prefix", newSecret().slice(6)],
  ["a short one", newSecret(23)],
  ["a long one", newSecret(65)],
  ["one that is not base64", `whsec_${"-".repeat(44)}`],
])("%s is refused with its line, and not repeated", (_name, secret) => {
  const load = () =>
    parseConfig(`approvals:\n  webhook: http://127.0.0.1:1\n  webhookSecret: ${secret}`, "f.yaml");
  expect(load).toThrow(/^f.yaml:3: approvals.webhookSecret must be whsec_/);
  expect(load).not.toThrow(secret);
});

test("a secret without a webhook is refused with its line", () => {
  expect(() => parseConfig(`approvals:\n  webhookSecret: ${newSecret()}`, "f.yaml")).toThrow(
    /:2: .*needs `webhook`/,
  );
});
