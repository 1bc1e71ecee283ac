import * as z from "zod";
import { DEFAULT_RETENTION_MS } from "../../store/audit.js";
import { address, duration, flag, httpUrl, keyword, oneOrMany, section } from "./fields.js";

export const telemetryFields = {
  metrics: address
    .optional()
    .describe("Where `serve` offers /metrics for Prometheus, such as 127.0.0.1:9464."),
  audit: section(
    z.strictObject({
      retention: duration.default(DEFAULT_RETENTION_MS).describe("How long the store keeps an event."),
      log: flag.default(false).describe("Also write each event to standard error, as a line of JSON."),
    }),
  ).describe("The audit trail."),
};

const SECRET_HELP =
  "must be whsec_ and then 24 to 64 random bytes in base64, as from `openssl rand -base64 32`";

const webhookSecret = z
  .string(SECRET_HELP)
  .trim()
  .refine((secret) => {
    const key = secret.startsWith("whsec_") && z.base64().safeParse(secret.slice(6)).data;
    const bytes = key ? atob(key).length : 0;
    return bytes >= 24 && bytes <= 64;
  }, SECRET_HELP);

export const notifyFields = {
  webhook: httpUrl.optional().describe("Gets a POST when a call waits for a person."),
  webhookSecret: oneOrMany(webhookSecret)
    .optional()
    .describe("Signs the POST, as Standard Webhooks does. List the new and the old while you rotate it."),
  webhookFormat: keyword("json", "teams")
    .default("json")
    .describe("`teams` posts an Adaptive Card. Default: json."),
  desktop: flag
    .default(true)
    .describe("Under `wrap`, show a desktop notification when a call waits for you."),
};
