import * as z from "zod";
import type { Lock } from "../../guard/catalog/lock.js";
import { DEFAULT_POLICY, type Policy, type ServerPolicy } from "../../guard/policy.js";
import { ADDRESS_HELP, addressOf } from "../../store/address.js";
import { allowRule, authSchema, scopeList, serverAuthFields } from "./auth.js";
import { catalogPolicyOf, lockField, serverCatalogFields } from "./catalog.js";
import { consoleSchema } from "./console.js";
import { address, duration, flag, httpUrl, keyword, name, oneOrMany, section } from "./fields.js";
import { fleetFields } from "./fleet.js";
import { serverGateFields, toolGateFields, toolPattern, unattended, watchOnly } from "./gate.js";
import { handlesSchema, kindsOf } from "./handles.js";
import { limitsSchema } from "./limits.js";
import { handlesOf, presetName, presetRulesOf } from "./presets.js";
import type { ConfigPath } from "./problems.js";
import { notifyFields, telemetryFields } from "./telemetry.js";
import { userKeyProblem, userKeySchema } from "./user-key.js";

export const SERVER_NAME = /^[A-Za-z\d][\w.-]{0,63}$/;
export const SERVER_NAME_HELP =
  "must be up to 64 letters, digits, ., - or _, starting with a letter or digit";

/** A word of a command or the value of a variable, which YAML may have read as a number. */
const word = z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String);

const serverUrl = httpUrl.refine(
  (url) => !/^[^/]*\/\/[^/]*@/.test(url),
  "must not hold a user or password: set `headers`",
);

const publicUrl = httpUrl.refine((url) => !/[?#]/.test(url), "must have no query or fragment");

const tool = z.strictObject({
  readOnly: flag.optional().describe("Overrides the tool's readOnlyHint."),
  trusted: flag.optional().describe("Overrides the server's `trusted`."),
  ...toolGateFields,
  allow: oneOrMany(allowRule)
    .optional()
    .describe("Who may see and call it. Default: all who may use the server."),
  scopes: scopeList.optional().describe("Scopes that its callers need."),
});

const PROCESS_KEYS = ["env", "cwd"] as const;
const HTTP_KEYS = ["headers", "credentials"] as const;

export const serverSchema = z
  .strictObject({
    url: oneOrMany(serverUrl).optional().describe("Its HTTP address, or those of its replicas."),
    command: z
      .array(word, "must be a list of words, such as [node, server.js]")
      .min(1, "must name a program")
      .optional()
      .describe("The program and its arguments. No shell is involved."),
    env: z.record(z.string(), word).optional().describe("The process's environment variables."),
    cwd: name
      .optional()
      .describe(
        "One working folder for all users, relative to this file. Under `serve` each has their own by default.",
      ),
    client: z
      .strictObject({
        file: name.describe("The client's config."),
        entry: z.array(z.string()).describe("The keys that lead to the entry."),
      })
      .optional()
      .describe("The entry of a client's config that starts this server, so that `check` can reach it."),
    showStderr: flag
      .default(false)
      .describe("Whether `serve` shows the process's log, which may hold handles."),
    shared: flag.default(false).describe("All users share one process, or one connection to a 2025 server."),
    timeout: duration
      .optional()
      .describe("How long it may be silent about a call. Default: 5m under `serve`, no limit under `wrap`."),
    idle: duration.optional().describe("How long an unused process or connection is kept."),
    maxProcesses: z.coerce
      .number("must be a number")
      .int()
      .min(1, "must be at least 1")
      .default(64)
      .describe("How many of its processes may run. Default: 64."),
    ...serverAuthFields,
    userKey: userKeySchema.optional(),
    trusted: flag.default(false).describe("Its results are not inspected, and expose nobody."),
    ...serverGateFields,
    tools: section(z.record(toolPattern, tool)).describe(
      "Rules for tools, by name. * stands for any characters, and each key comes from the most specific entry that sets it.",
    ),
    preset: presetName.optional().describe("Ready-made rules for a known server."),
    handles: section(handlesSchema).describe("Its kinds of handle, by name."),
    ...serverCatalogFields,
  })
  .superRefine((server, context) => {
    const complain = (key: string, message: string) =>
      context.addIssue({ code: "custom", message, path: [key] });
    if (server.url && server.command) complain("command", "cannot be used together with `url`: keep one");
    for (const key of PROCESS_KEYS)
      if (server.url && server[key]) complain(key, "is only for a server with `command`");
    for (const key of HTTP_KEYS)
      if (server.command && server[key]) complain(key, "is only for a server with `url`");
    const keyProblem = userKeyProblem(server);
    if (keyProblem) complain("userKey", keyProblem);
    if (new Set(server.url).size < (server.url?.length ?? 0)) complain("url", "names a replica twice");
    if (server.shared && server.credentials && server.credentials.type !== "client_credentials") {
      complain(
        "shared",
        "cannot be used with credentials that name the user, since one connection would carry them all",
      );
    }
  });

export const configSchema = z.strictObject({
  listen: address.prefault("127.0.0.1:8787").describe("Where `serve` listens. Default: 127.0.0.1:8787."),
  url: publicUrl.optional().describe("The public address. Default: http://<listen>."),
  otherUrls: oneOrMany(publicUrl)
    .default([])
    .describe(
      "More public addresses for MCP clients, each with its own audiences. The console is at `url` only.",
    ),
  origins: oneOrMany(httpUrl.transform((url) => new URL(url).origin))
    .default([])
    .describe("Web pages on other origins that may call the gateway."),
  store: z
    .string(ADDRESS_HELP)
    .refine(addressOf, ADDRESS_HELP)
    .transform((setting) => addressOf(setting)?.url ?? "memory")
    .optional()
    .describe("A Redis or PostgreSQL URL, or memory. Default: SQLite in the state folder."),
  ...fleetFields,
  auth: authSchema,
  gate: keyword("off", "flagged", "traced", "strict")
    .default(DEFAULT_POLICY.gate)
    .describe("When a call needs a person's approval. Default: traced."),
  detector: keyword("off", "flag", "strip", "block")
    .default(DEFAULT_POLICY.detector)
    .describe("What happens to text that looks planted. Default: flag."),
  classifier: name
    .describe("A module whose default export looks for planted text beside the built-in detector.")
    .optional(),
  exposure: duration
    .default(DEFAULT_POLICY.exposureMs)
    .describe("How long what an agent was shown counts. Default: 1h."),
  watchOnly,
  approvals: section(
    z
      .strictObject({
        ask: keyword("form", "console", "terminal")
          .default(DEFAULT_POLICY.askThrough)
          .describe("Where a person is asked. Default: form."),
        ttl: duration
          .default(DEFAULT_POLICY.approvalTtlMs)
          .describe("How long a question, and then its answer, can be used. Default: 10m."),
        wait: duration
          .optional()
          .describe("How long an open call waits for an answer. Default: `ttl` for a form, and else 55s."),
        unattended,
        ...notifyFields,
      })
      .refine(({ webhook, webhookSecret }) => webhook || !webhookSecret, {
        path: ["webhookSecret"],
        error: "needs `webhook` beside it",
      }),
  ).describe("How people answer held calls."),
  limits: limitsSchema,
  ...telemetryFields,
  console: consoleSchema,
  lock: lockField,
  servers: section(z.record(z.string().regex(SERVER_NAME, SERVER_NAME_HELP), section(serverSchema))).describe(
    "The servers, by name.",
  ),
});

export type ServerConfig = z.output<typeof serverSchema>;
export type Config = z.output<typeof configSchema> & {
  /** The absolute path of the file that it was read from. */
  file?: string;
  /** `file:line: path problem`, for a mistake that shows only when a key is used. */
  describe?(path: ConfigPath, problem: string): string;
};

export function policyOf({ gate, detector, exposure, watchOnly, approvals, limits }: Config): Policy {
  const { ask, ttl, wait, unattended } = approvals;
  return {
    ...DEFAULT_POLICY,
    gate,
    detector,
    exposureMs: exposure,
    watchOnly,
    unattended,
    askThrough: ask,
    approvalTtlMs: ttl,
    answerWaitMs: wait,
    limits,
    maxPending: limits.approvals,
  };
}

export function serverPolicyOf(name: string, server: ServerConfig, lock?: Lock): ServerPolicy {
  const { trusted, tools } = server;
  return {
    name,
    kinds: kindsOf(handlesOf(server)),
    ...catalogPolicyOf(name, server, lock),
    trusted,
    effect: server.effect,
    private: server.private,
    presetRules: presetRulesOf(server.preset),
    tools: new Map(Object.entries(tools)),
  };
}
