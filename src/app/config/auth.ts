import * as z from "zod";
import type { AllowRule } from "../../auth/inbound/access.js";
import type { AuthSettings } from "../../auth/inbound/authenticator.js";
import { isSecureUrl } from "../../auth/inbound/issuer-client.js";
import type { Unattended } from "../../guard/policy.js";
import { flag, httpUrl, keyword, name, oneOrMany, section } from "./fields.js";

const ISSUER = "The issuer's URL, spelled exactly as in its tokens.";

/** Kept as it was typed, since tokens are compared with it character for character. */
const issuerUrl = name
  .refine(isSecureUrl, "must be an https:// URL (plain http:// only on localhost or 127.0.0.1)")
  .refine(
    (url) => !/[?#]|\/\.well-known\//.test(url),
    "must be the issuer itself, with no query or /.well-known/…",
  )
  .describe(ISSUER);

const scope = z
  .string()
  .regex(/^[!#-[\]-~]+$/, "must be a scope: printable ASCII without quotes or backslashes");

/** A list, or one string with spaces or commas between the scopes. */
export const scopeList = z.preprocess(
  (value) => (typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : value),
  z.array(scope, "must be a list of scopes").min(1, "must not be an empty list"),
);

/** YAML reads a long id as a number, and rounds it. */
const names = oneOrMany(z.string("must be text: put it in quotes").pipe(name));

const client = {
  clientId: name.describe("The gateway's client id at the issuer."),
  clientSecret: name.describe("That client's secret."),
  authMethod: keyword("basic", "post").optional().describe("Where the secret goes. Default: basic."),
};

const issuerOptions = {
  audience: names
    .optional()
    .describe("Accepted at servers that name no audience. Default: each server's own URL."),
  audienceClaim: name.optional().describe("The claim that holds the audience. Default: aud."),
  subjectClaim: names.optional().describe("The claims that together name the user."),
  groupsClaim: names.optional().describe("The claims that list the user's groups."),
  rolesClaim: names.optional().describe("The claims that list the user's roles."),
  introspection: z
    .strictObject(client)
    .optional()
    .describe("Lets the gateway ask the issuer about opaque tokens."),
};

const listedIssuer = z.preprocess(
  (value) => (typeof value === "string" ? { issuer: value } : value),
  z.strictObject({ issuer: issuerUrl, ...issuerOptions }),
);

const authObject = z
  .strictObject({
    issuer: z
      .string("must be one URL; list several under `issuers`")
      .pipe(issuerUrl)
      .optional()
      .describe(ISSUER),
    ...issuerOptions,
    issuers: oneOrMany(listedIssuer).optional().describe("In place of `issuer`, where there are several."),
    scopeImplies: z.record(scope, scopeList).optional().describe("The scopes that a broader one includes."),
    dangerouslyAllowAnonymous: z
      .boolean("must be true or false")
      .optional()
      .describe("Takes every caller for the same user, so that handles are bound to nobody."),
  })
  .transform((auth, context): AuthSettings => {
    const { issuer, issuers: listed, scopeImplies, dangerouslyAllowAnonymous, ...options } = auth;
    const complain = (message: string, ...path: PropertyKey[]) =>
      context.addIssue({ code: "custom", message, path });
    const issuers = listed ?? (issuer ? [{ issuer, ...options }] : []);

    if (issuer && listed)
      complain("cannot be used together with `issuer`: list every issuer here", "issuers");
    if (!issuer) {
      const advice = listed ? "must be inside an entry of `issuers`" : "needs `issuer` beside it";
      for (const key of Object.keys(options)) complain(advice, key);
    }
    if (dangerouslyAllowAnonymous && issuers.length > 0) {
      complain("cannot be used together with an issuer", "dangerouslyAllowAnonymous");
    }
    for (const [index, entry] of issuers.entries()) {
      const earlier = issuers.slice(0, index);
      if (earlier.some((other) => other.issuer === entry.issuer))
        complain("is listed twice", "issuers", index);
      if (entry.introspection && earlier.some((other) => other.introspection)) {
        const message = "can be set for one issuer only: an opaque token does not say whose it is";
        complain(message, "issuers", index, "introspection");
      }
    }
    return { issuers, scopeImplies, dangerouslyAllowAnonymous };
  });

/** The top-level `auth` key. Absent or empty, it means personal tokens. */
export const authSchema = section(authObject).describe(
  "Who is calling. Default: personal tokens from `handleguard token`.",
);

export const allowRule = z
  .strictObject({
    issuer: issuerUrl.optional().describe("The issuer that names them."),
    users: names.optional().describe("Subjects."),
    groups: names.optional().describe("Members of any of these groups."),
    roles: names.optional().describe("Holders of any of these roles."),
    serviceAccounts: names.optional().describe("Service accounts, by name."),
  })
  .refine(
    (rule) => Object.keys(rule).length > 0,
    "must name users, groups, roles, serviceAccounts or an issuer",
  )
  .refine((rule) => !(rule.issuer && rule.serviceAccounts), {
    path: ["serviceAccounts"],
    error: "must be in a rule without `issuer`: service accounts are no issuer's users",
  });

export const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "must be the name of an HTTP header");
const headerValue = z
  .string("must be text: put it in quotes")
  .trim()
  .regex(/^[\t -~]*$/, "must be printable ASCII on one line");

const grant = {
  issuer: issuerUrl,
  ...client,
  scopes: scopeList.optional().describe("The scopes to ask for."),
  audience: name.optional().describe("The audience to ask for."),
  resource: z
    .union([httpUrl, z.literal(false)], "must be a URL, or false to send none")
    .optional()
    .describe("The resource to ask for, or false for none. Default: the server's URL."),
};

const credentials = z.discriminatedUnion(
  "type",
  [
    z.strictObject({ type: z.literal("client_credentials").describe("The gateway's own token."), ...grant }),
    z.strictObject({
      type: z.literal("token_exchange").describe("A token for the user, in exchange for theirs."),
      ...grant,
    }),
    z.strictObject({
      type: z.literal("oauth").describe("Each user signs in to the server with their own account."),
      clientId: client.clientId
        .optional()
        .describe(
          "A client that you registered at the server's issuer. Default: the gateway registers itself.",
        ),
      clientSecret: client.clientSecret.optional(),
      authMethod: client.authMethod.describe(
        "Where the secret goes. Default: as the issuer's metadata says.",
      ),
      issuer: issuerUrl
        .optional()
        .describe("The issuer to sign in at. Default: the one that the server names."),
      scopes: scopeList
        .optional()
        .describe("The scopes to ask for at first. Default: those that the server names."),
      metadataDocument: flag
        .optional()
        .describe("False if the issuer cannot reach the gateway to read its client metadata document."),
    }),
    z.strictObject({
      type: z
        .literal("assertion")
        .describe("A short-lived statement of who the user is, signed by the gateway."),
      audience: name.optional().describe("Its audience. Default: the server's URL."),
      header: headerName.optional().describe("The header that carries it. Default: Authorization."),
    }),
  ],
  "must be one of: client_credentials, token_exchange, assertion, oauth",
);

export type CredentialSettings = z.output<typeof credentials>;

/** The keys of a server that concern who may call it, and how the gateway signs in to it. */
export const serverAuthFields = {
  audience: names
    .optional()
    .describe("The audiences that its callers' tokens may have. Default: its URL at the gateway."),
  allow: oneOrMany(allowRule).optional().describe("Who may use it. Default: every authenticated user."),
  scopes: scopeList.optional().describe("Scopes that every caller needs."),
  headers: z.record(headerName, headerValue).optional().describe("Sent to the server with each request."),
  credentials: credentials.optional().describe("How the gateway signs in to the server."),
};

type Access = z.output<z.ZodObject<typeof serverAuthFields>>;
type ServerAuth = Access & { tools?: Record<string, Access>; userKey?: object };

const NOT_TRUSTED = "must be one of the issuers under `auth`, in the same spelling";

/** Rules that name an issuer that is not trusted, or leave open which they mean. Paths start at the list. */
export function issuerProblems({ issuers }: AuthSettings, rules: readonly AllowRule[]) {
  return rules.flatMap(({ issuer, serviceAccounts, users, groups, roles }, index) => {
    if (serviceAccounts && !users && !groups && !roles) return [];
    if (issuer !== undefined && !issuers.some((trusted) => trusted.issuer === issuer))
      return { path: [index, "issuer"], message: NOT_TRUSTED };
    const message = "must name its `issuer`: any of the issuers can have a user or group of that name";
    return issuer === undefined && issuers.length > 1 ? { path: [index], message } : [];
  });
}

/** Entries of `approvals.unattended` whose approvers could never answer. Paths start at the list. */
export function approverProblems({ issuers }: AuthSettings, entries: readonly Unattended[] = []) {
  return entries.flatMap(({ serviceAccounts, approvers, approverIssuer }, index) => {
    if (approverIssuer !== undefined && !issuers.some(({ issuer }) => issuer === approverIssuer))
      return { path: [index, "approverIssuer"], message: NOT_TRUSTED };
    const isOpen = serviceAccounts && approvers && !approverIssuer && issuers.length > 1;
    const message = "needs `approverIssuer`: any of the issuers can have a user of that name";
    return isOpen ? { path: [index, "approvers"], message } : [];
  });
}

/** A server's settings that could never work, given `auth`. Paths start at the server. */
export function serverAuthProblems(auth: AuthSettings, server: ServerAuth) {
  const problems: { path: (string | number)[]; message: string }[] = [];
  const complain = (message: string, ...path: (string | number)[]) => problems.push({ path, message });
  const issuers = auth.issuers.map(({ issuer }) => issuer);

  const tools = Object.entries(server.tools ?? {}).map(([name, tool]) => [tool, "tools", name] as const);
  for (const [{ audience, allow, scopes }, ...at] of [[server] as const, ...tools]) {
    if (auth.dangerouslyAllowAnonymous) {
      for (const [key, value] of Object.entries({ audience, allow, scopes }))
        if (value) complain("cannot be checked for anonymous callers", ...at, key);
    } else if (issuers.length === 0) {
      if (audience) complain("needs `auth.issuer`: personal tokens have no audience", ...at, "audience");
      if (allow?.some((rule) => rule.roles))
        complain("must use groups: personal tokens have no roles", ...at, "allow");
    }
    for (const { path, message } of issuerProblems(auth, allow ?? []))
      complain(message, ...at, "allow", ...path);
  }

  const { credentials, headers = {} } = server;
  if (credentials?.type === "token_exchange" && !issuers.includes(credentials.issuer)) {
    complain(NOT_TRUSTED, "credentials", "issuer");
  }
  if (server.userKey || (credentials && !["client_credentials", "assertion"].includes(credentials.type))) {
    const message = "cannot use this server, which needs each person's own credentials";
    for (const [index, rule] of server.allow?.entries() ?? [])
      if (rule.serviceAccounts) complain(message, "allow", index, "serviceAccounts");
  }
  const taken = credentials && ((credentials.type === "assertion" && credentials.header) || "authorization");
  const clash = Object.keys(headers).find((header) => header.toLowerCase() === taken?.toLowerCase());
  if (clash) complain("would be replaced by `credentials`: remove one of the two", "headers", clash);
  return problems;
}
