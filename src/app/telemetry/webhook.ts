// Posts a held call to the operator's webhook, signed as the Standard Webhooks specification says.
import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../../core/duration.js";
import { httpFetch } from "../../core/http/client.js";
import { whyUnreachable } from "../../core/http/failure.js";
import type { Log } from "../../core/log.js";
import { isPending, pendingApprovals } from "../../guard/approvals/approvals.js";
import type { Approval } from "../../guard/approvals/decisions.js";
import type { AuditEvent } from "../../store/audit.js";
import type { Vault } from "../../store/vault.js";
import { summaryJson } from "../approvals/json.js";
import { noticeFor } from "./notify.js";

const TIMEOUT_MS = 15 * SECOND;
/** A question is open for minutes, so the specification's days would be no use. */
const RETRY_AFTER_MS = [SECOND, 5 * SECOND, 30 * SECOND, 2 * MINUTE];

const BODIES = {
  json(pending: AuditEvent, link?: string, request?: Approval) {
    const { event, at, approval, user, server, tool } = pending;
    return {
      ...{ type: event, timestamp: new Date(at).toISOString(), event, at, approval, user, server, tool },
      ...(request && {
        ...summaryJson(request),
        choices: request.question.choices,
        expiresAt: request.expiresAt,
      }),
      console: link,
      text: noticeFor(pending, link),
    };
  },
  teams(pending: AuditEvent, link?: string) {
    const content = {
      $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
      type: "AdaptiveCard",
      version: "1.2",
      // A TextBlock would take the underscores in a server's name for Markdown.
      body: [{ type: "RichTextBlock", inlines: [{ type: "TextRun", text: noticeFor(pending, link) }] }],
      actions: link ? [{ type: "Action.OpenUrl", title: "Review", url: link }] : [],
    };
    const contentType = "application/vnd.microsoft.card.adaptive";
    return { type: "message", attachments: [{ contentType, contentUrl: null, content }] };
  },
};

interface WebhookSettings {
  webhookFormat: keyof typeof BODIES;
  webhookSecret?: readonly string[];
}

export function postTo(
  webhook: string,
  { webhookFormat, webhookSecret: secrets }: WebhookSettings,
  { vault, log }: { vault: Vault; log: Log },
) {
  /** True if another attempt could go better. */
  async function attempt(id: string, body: string): Promise<boolean> {
    try {
      const response = await httpFetch(webhook, {
        method: "POST",
        headers: { "content-type": "application/json", ...(secrets && (await signed(id, body, secrets))) },
        body,
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      await response.body?.cancel();
      const { ok, status } = response;
      if (!ok) log.warn({ status }, "The approvals webhook refused a message.");
      return status >= 500 || status === 429;
    } catch (error) {
      log.warn(
        { cause: whyUnreachable(error, new URL(webhook)) },
        "The approvals webhook could not be reached.",
      );
      return true;
    }
  }

  return async (pending: AuditEvent, link?: string): Promise<void> => {
    const waiting = await pendingApprovals(vault, pending.owner).catch(() => []);
    const request = waiting.find(({ id }) => id === pending.approval);
    const body = JSON.stringify(BODIES[webhookFormat](pending, link, request));
    // The same on every replica that announces this request, so that the receiver can drop a repeat.
    const id = `msg_${pending.approval}`;
    // A receiver that gets no id, such as a chat service's own hook, would show each repeat.
    const delays = secrets ? [...RETRY_AFTER_MS] : [];
    while (await attempt(id, body)) {
      const delay = delays.shift();
      if (delay === undefined) return;
      await sleep(delay * (1 + Math.random() / 4), undefined, { ref: false });
      if (request && !(await isPending(vault, request).catch(() => true))) return;
    }
  };
}

/** One signature for each secret, so that the receiver can change to a new one at any time. */
async function signed(id: string, body: string, secrets: readonly string[]) {
  const { Webhook } = await import("standardwebhooks");
  const now = new Date();
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / SECOND)),
    "webhook-signature": secrets.map((secret) => new Webhook(secret).sign(id, now, body)).join(" "),
  };
}
