import { z } from "zod";
import type { Lock } from "../catalog/lock.js";
import { DEFAULT_POLICY, type Policy, type ServerPolicy } from "../guard/policy.js";
import { ADDRESS_HELP, addressOf } from "../store/address.js";
import { MINUTE } from "../wire/duration.js";
import { authSchema, scopeList, serverAuthFields } from "./auth.js";
import { catalogPolicyOf, lockField, serverCatalogFields } from "./catalog.js";
import { consoleSchema } from "./console.js";
import { address, duration, flag, httpUrl, keyword, name, oneOrMany, section } from "./fields.js";
import { fleetFields } from "./fleet.js";
import { toolGateFields, unattended, watchOnly } from "./gate.js";
import { handlesSchema, kindsOf } from "./handles.js";
import { limitsSchema } from "./limits.js";
import { handlesOf, presetName } from "./presets.js";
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

const tool = z.strictObject({
  readOnly: flag.optional(),
  trusted: flag.optional(),
  ...toolGateFields,
  scopes: scopeList.optional(),
});

const PROCESS_KEYS = ["env", "cwd"] as const;
const HTTP_KEYS = ["headers", "credentials"] as const;

export const serverSchema = z
  .strictObject({
    url: oneOrMany(serverUrl).optional(),
    command: z
      .array(word, "must be a list of words, such as [node, server.js]")
      .min(1, "must name a program")
      .optional(),
    env: z.record(z.string(), word).optional(),
    cwd: name.optional(),
    client: z
      .strictObject({ file: name, entry: z.array(z.string()) })
      .optional()
      .describe("The entry of a client's config that starts this server, so that `check` can reach it."),
    showStderr: flag.default(false),
    shared: flag.default(false),
    timeout: duration.default(5 * MINUTE),
    idle: duration.optional(),
    maxProcesses: z.coerce.number("must be a number").int().min(1, "must be at least 1").default(64),
    ...serverAuthFields,
    userKey: userKeySchema.optional(),
    trusted: flag.default(false),
    tools: section(z.record(z.string(), tool)),
    preset: presetName.optional().describe("Ready-made handle rules for a known server."),
    handles: section(handlesSchema),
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
  listen: address.prefault("127.0.0.1:8787"),
  url: httpUrl.refine((url) => !/[?#]/.test(url), "must have no query or fragment").optional(),
  origins: oneOrMany(httpUrl.transform((url) => new URL(url).origin)).default([]),
  store: z
    .string(ADDRESS_HELP)
    .refine(addressOf, ADDRESS_HELP)
    .transform((setting) => addressOf(setting)?.url ?? "memory")
    .optional()
    .describe("A Redis or PostgreSQL URL, or memory. Default: SQLite in the state folder."),
  ...fleetFields,
  auth: authSchema,
  gate: keyword("off", "flagged", "traced", "strict").default(DEFAULT_POLICY.gate),
  detector: keyword("off", "flag", "strip", "block").default(DEFAULT_POLICY.detector),
  classifier: name
    .describe("A module whose default export looks for planted text beside the built-in detector.")
    .optional(),
  exposure: duration.default(DEFAULT_POLICY.exposureMs),
  watchOnly,
  approvals: section(
    z.strictObject({
      ask: keyword("form", "console", "terminal").default(DEFAULT_POLICY.askThrough),
      ttl: duration.default(DEFAULT_POLICY.approvalTtlMs),
      wait: duration.default(DEFAULT_POLICY.answerWaitMs),
      unattended,
      ...notifyFields,
    }),
  ),
  limits: limitsSchema,
  ...telemetryFields,
  console: consoleSchema,
  lock: lockField,
  servers: section(z.record(z.string().regex(SERVER_NAME, SERVER_NAME_HELP), section(serverSchema))),
});

export type ServerConfig = z.output<typeof serverSchema>;
export type Config = z.output<typeof configSchema> & {
  /** The absolute path of the file that it was read from. */
  file?: string;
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
    tools: new Map(Object.entries(tools)),
  };
}
