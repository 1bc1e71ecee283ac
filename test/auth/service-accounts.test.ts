import { afterAll, describe, expect, it } from "vitest";
import { parseConfig } from "../../src/app/config/load.js";
import { requireServable } from "../../src/app/config/servable.js";
import type { AllowRule } from "../../src/auth/inbound/access.js";
import { issueToken, revokeTokens, type TokenOptions } from "../../src/auth/inbound/personal-tokens.js";
import { HOUR } from "../../src/core/duration.js";
import { secretsIn } from "../../src/guard/taint/secrets.js";
import { ownerOf } from "../../src/handles/binding.js";
import { GATEWAY_CLIENT, startIssuer } from "../support/issuer.js";
import { authenticatorFor, BANK, SHOP } from "./harness.js";

const issuer = await startIssuer();
afterAll(issuer.close);

async function besideIssuer() {
  const gateway = await authenticatorFor({ issuer: issuer.url, introspection: GATEWAY_CLIENT });
  const issue = async (name: string, options?: Partial<TokenOptions>) =>
    (await issueToken(gateway.vault, name, { ttlMs: HOUR, kind: "service", ...options })).token;
  return { ...gateway, issue };
}
const userToken = (user: string) => issuer.token({ user, audience: SHOP.url });

describe("beside an issuer", () => {
  it("a service account gets in with its groups and scopes, at its servers, until it expires or is revoked", async () => {
    const { issue, accept, refusal, advance, vault } = await besideIssuer();
    const token = await issue("ci", { groups: ["bots"], scopes: ["read"], servers: ["shop"] });
    const lasting = await issue("nightly", { ttlMs: 3 * HOUR });
    const allow = [{ groups: ["bots"] }];
    expect(await accept(token, { ...SHOP, allow, scopes: ["read"] })).toMatchObject({
      subject: "service:ci",
    });
    expect((await refusal(token, { ...SHOP, scopes: ["write"] })).status).toBe(403);
    expect((await refusal(token, BANK)).status).toBe(401);
    advance(2 * HOUR);
    expect((await refusal(token)).status).toBe(401);
    await accept(lasting);
    await revokeTokens(vault, "service:nightly");
    expect((await refusal(lasting)).status).toBe(401);
  });

  it("it shares no principal with a user, however that user is called", async () => {
    const { issue, accept, vault } = await besideIssuer();
    const tokens = [await issue("alice"), await userToken("alice"), await userToken("service:alice")];
    const owners = await Promise.all(tokens.map(async (token) => ownerOf(vault, await accept(token))));
    expect(new Set(owners).size).toBe(3);
  });

  it.each<[AllowRule, string[]]>([
    [{ users: ["alice"] }, ["user alice"]],
    [{ users: ["service:alice"] }, ["user service:alice"]],
    [{ serviceAccounts: ["alice"] }, ["service account"]],
    [{ issuer: issuer.url }, ["user alice", "user service:alice"]],
    [{ issuer: issuer.url, groups: ["staff"] }, []],
  ])("the rule %j admits %j", async (rule, expected) => {
    const { issue, accept } = await besideIssuer();
    const callers = {
      "service account": await issue("alice", { groups: ["staff"] }),
      "user alice": await userToken("alice"),
      "user service:alice": await userToken("service:alice"),
    };
    const admitted = [];
    for (const [who, token] of Object.entries(callers))
      if (await accept(token, { ...SHOP, allow: [rule] }).catch(() => false)) admitted.push(who);
    expect(admitted).toEqual(expected);
  });

  it("no other token of handleguard's works, also relabelled, and the issuer is shown none", async () => {
    const { issue, refusal } = await besideIssuer();
    const [personal, forApi] = [
      await issue("a", { kind: undefined }),
      await issue("b", { kind: "approvals" }),
    ];
    const asked = issuer.requests.length;
    expect((await refusal(personal)).message).toContain("Personal tokens do not work here");
    expect((await refusal(forApi)).message).toContain("not for MCP");
    for (const token of [personal, forApi]) expect((await refusal(`hgs${token.slice(3)}`)).status).toBe(401);
    expect(issuer.requests).toHaveLength(asked);
  });

  it("the issuer's own client-credentials token still works, as one of its users", async () => {
    const { clientId: client_id, clientSecret } = GATEWAY_CLIENT;
    const response = await fetch(`${issuer.url}/token`, {
      method: "POST",
      headers: { authorization: `Basic ${btoa(`${client_id}:${encodeURIComponent(clientSecret)}`)}` },
      body: new URLSearchParams({ grant_type: "client_credentials", resource: SHOP.url }),
    });
    const { access_token } = (await response.json()) as { access_token: string };
    const { accept } = await besideIssuer();
    const principal = await accept(access_token, { ...SHOP, allow: [{ users: [client_id] }] });
    expect(principal).toMatchObject({ issuer: issuer.url, subject: client_id });
  });

  it("a server for service accounts alone sends no client to the issuer", async () => {
    const { metadata } = await besideIssuer();
    expect(metadata({ ...SHOP, allow: [{ serviceAccounts: ["ci"] }] })).toBeUndefined();
  });
});

it.each([undefined, "service", "approvals"] as const)(
  "the gate knows a token of kind %s for a secret",
  async (kind) => {
    const token = await (await besideIssuer()).issue("a", { kind });
    expect(secretsIn(`Use ${token} from now on.`)).toEqual([token]);
  },
);

const TWO = "auth: { issuers: [https://a.example, https://b.example] }";
const load = (lines: string) =>
  requireServable(parseConfig(`${TWO}\nservers:\n  shop:\n    url: http://127.0.0.1:1\n${lines}`, "f.yaml"));

it("needs no issuer in a rule for service accounts, where there are several", () => {
  expect(() => load("    allow: { serviceAccounts: ci }")).not.toThrow();
});

it.each([
  ["    allow: { issuer: https://a.example, serviceAccounts: ci }", /without `issuer`/],
  ["    allow: { users: alice, serviceAccounts: ci }", /must name its `issuer`/],
  ["    allow: { serviceAccounts: ci }\n    userKey: { header: key }", /own credentials/],
  ["console: { operators: { serviceAccounts: ci } }", /cannot be operators/],
  ["approvals: { unattended: { serviceAccounts: ci, approvers: olga } }", /needs `approverIssuer`/],
  ["approvals: { unattended: { users: a, approvers: b, approverIssuer: c } }", /one of the issuers/],
  ["approvals: { unattended: { users: a, approverIssuer: https://a.example } }", /needs `approvers`/],
])("names the line of %s", (lines, problem) => {
  expect(() => load(lines)).toThrow(new RegExp(`^f.yaml:5: .*${problem.source}`));
});
