// In one process. long/accounts.test.ts has real clients, the console and two replicas.
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { parseConfig } from "../../src/app/config/load.js";
import { requireServable } from "../../src/app/config/servable.js";
import { type AccountSettings, Accounts } from "../../src/auth/outbound/accounts/accounts.js";
import { beginConnecting, finishConnecting } from "../../src/auth/outbound/accounts/connect.js";
import { accountCredentials } from "../../src/auth/outbound/accounts/credentials.js";
import { fetchFor } from "../../src/auth/outbound/oauth/fetch.js";
import { SharedRecord } from "../../src/auth/outbound/oauth/shared-record.js";
import { MINUTE } from "../../src/core/duration.js";
import { SERVICE_ISSUER } from "../../src/core/principal.js";
import { REVOCABLE_PREFIXES } from "../../src/store/loss.js";
import { surroundings } from "../auth/harness.js";
import { site } from "../network/sites.js";
import { CONFIDENTIAL_CLIENT, type TestIssuer } from "../support/issuer.js";
import { consent, startAccountIssuer } from "./accounts.js";

const ANN = { issuer: "https://idp.invalid", subject: "ann", scopes: [], groups: [] };
const AT_CONSOLE = { principal: ANN, browser: "her-session" };
const CONSOLE = "http://127.0.0.1/console";
let issuer: TestIssuer;

beforeAll(async () => {
  const client = {
    client_id: "by-hand",
    client_secret: CONFIDENTIAL_CLIENT.clientSecret,
    grant_types: ["authorization_code", "refresh_token"],
    redirect_uris: [`${CONSOLE}/accounts/notes/callback`],
  };
  issuer = await startAccountIssuer({ more: { clients: [client] } });
});
afterEach(() => void vi.useRealTimers());

/** A server that has no challenge, and its metadata at the well-known address. */
async function setUp(settings: Partial<AccountSettings> = {}) {
  const around = await surroundings();
  const named = { issuer: issuer.url };
  const origin = await site((request, response) => {
    if (!request.url?.includes("oauth-protected-resource")) return void response.writeHead(401).end();
    response.end(
      JSON.stringify({ resource: url, authorization_servers: [named.issuer], scopes_supported: ["read"] }),
    );
  });
  const url: string = `${origin}/mcp`;
  const accountsWith = (more: Partial<AccountSettings> = {}, urls = [url]) =>
    new Accounts(
      { name: "notes", url: urls, credentials: { type: "oauth", ...settings, ...more } },
      around,
      CONSOLE,
    );
  const accounts = accountsWith();
  const answer = async () =>
    new URLSearchParams(
      (await consent(issuer, "ann", await beginConnecting(accounts, AT_CONSOLE))).split("?")[1],
    );
  const connect = async () => finishConnecting(accounts, AT_CONSOLE, await answer());
  return { ...around, url, named, accounts, accountsWith, answer, connect };
}

const BY_HAND = { clientId: "by-hand", clientSecret: CONFIDENTIAL_CLIENT.clientSecret };

test("a link is one user's, and expires", async () => {
  const { accounts } = await setUp();
  const token = String(new URL(accounts.linkFor(ANN)).searchParams.get("link"));
  expect(accounts.judgeLink(ANN, token)).toBe("valid");
  expect(accounts.judgeLink({ ...ANN, issuer: "https://other.invalid" }, token)).toBe("foreign");
  expect(accounts.judgeLink(ANN, `z${token}`)).toBe("foreign");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 30 * MINUTE });
  expect(accounts.judgeLink(ANN, token)).toBe("expired");
});

test("a service account is given no link", async () => {
  const { accounts } = await setUp();
  expect(accounts.refusal({ ...ANN, issuer: SERVICE_ISSUER })).toMatchObject({
    code: "policy_denied",
    details: {},
  });
});

test("a sign-in that takes over ten minutes connects nothing", async () => {
  const { accounts, answer, advance, connect } = await setUp();
  const late = await answer();
  advance(10 * MINUTE + 1);
  expect([await finishConnecting(accounts, AT_CONSOLE, late), await connect()]).toEqual([false, true]);
});

test("the scopes are the configured ones, or else those of the server's metadata", async () => {
  const { accounts, accountsWith } = await setUp();
  const asked = async (one: Accounts) => (await beginConnecting(one, AT_CONSOLE)).searchParams.get("scope");
  expect(await asked(accounts)).toBe("read offline_access");
  expect(await asked(accountsWith({ scopes: ["admin"] }))).toBe("admin offline_access");
});

test("a second try registers anew, but not within ten minutes", async () => {
  const { accounts } = await setUp();
  const client = async () => (await beginConnecting(accounts, AT_CONSOLE)).searchParams.get("client_id");
  const first = await client();
  expect(await client()).toBe(first);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 11 * MINUTE, shouldAdvanceTime: true });
  expect(await client()).toBe(first);
  expect(await client()).not.toBe(first);
});

test("a server that names another issuer does not get the client used there", async () => {
  const { accounts, accountsWith, named, connect } = await setUp(BY_HAND);
  await connect();
  named.issuer = (await startAccountIssuer()).url;
  await expect(beginConnecting(accounts, AT_CONSOLE)).rejects.toThrow("set credentials.issuer");
  expect((await beginConnecting(accountsWith({ issuer: issuer.url }), AT_CONSOLE)).origin).toBe(issuer.url);
});

test("a token is not used with another replica, client or issuer, nor for another account's request", async () => {
  const { accounts, accountsWith, connect, url } = await setUp(BY_HAND);
  await connect();
  const [account] = await accounts.idsOf([ANN]);
  const headersAt = (one: Accounts) => accountCredentials(one).headers({ principal: ANN, account });
  expect(await headersAt(accountsWith({ clientSecret: "rotated" }))).toHaveProperty("authorization");
  const changed = [
    accountsWith({}, [url, `${url}2`]),
    accountsWith({ clientId: "other" }),
    accountsWith({ issuer: issuer.url }),
  ];
  for (const other of changed)
    await expect(headersAt(other)).rejects.toMatchObject({ code: "account_required" });
  await connect();
  await expect(headersAt(accounts)).rejects.toMatchObject({ code: "account_required" });
});

test("neither a mistyped secret nor a server that refuses new tokens costs a user their account", async () => {
  const { accounts, accountsWith, connect } = await setUp(BY_HAND);
  await connect();
  const refuse = async (credentials: ReturnType<typeof accountCredentials>, caller = { principal: ANN }) => {
    await credentials.headers(caller);
    return credentials.refused(caller, { status: 401 });
  };
  await expect(refuse(accountCredentials(accountsWith({ clientSecret: "mistyped" })))).rejects.toThrow(
    "could not renew",
  );
  const [credentials, caller] = [accountCredentials(accounts), { principal: ANN }];
  expect(await refuse(credentials, caller)).toBe(true);
  await expect(refuse(credentials, caller)).rejects.toThrow("no longer accepts");
  expect(await accounts.idsOf([ANN])).toEqual([expect.any(String)]);
});

test("an account without a refresh token outlasts a server that refuses it once", async () => {
  const { accounts, connect } = await setUp();
  await connect();
  await accounts
    .stored(ANN)
    .exclusively((found, save) =>
      save(found && { ...found, tokens: { ...found.tokens, refresh_token: undefined } }),
    );
  const [credentials, caller] = [accountCredentials(accounts), { principal: ANN }];
  const headers = await credentials.headers(caller);
  await expect(credentials.refused(caller, { status: 401 })).rejects.toMatchObject({
    code: "account_required",
  });
  expect(await credentials.headers({ principal: ANN })).toEqual(headers);
});

test.each([
  [403, "<h1>Blocked by the firewall</h1>", true],
  [400, '{"error":"temporarily_unavailable"}', true],
  [403, '{"error":"invalid_grant"}', false],
  [401, "Unauthorized", false],
])("after a refresh that gets %i %s, the account is kept: %s", async (status, body, isKept) => {
  const { accounts, connect } = await setUp();
  await connect();
  const token_endpoint = await site((_request, response) => response.writeHead(status).end(body));
  await accounts.stored(ANN).exclusively((found, save) => {
    Object.assign(found?.discovery.authorizationServerMetadata ?? {}, { token_endpoint });
    return save(found && { ...found, renewAt: 0 });
  });
  await Promise.allSettled([accountCredentials(accounts).headers({ principal: ANN })]);
  expect(await accounts.idsOf([ANN])).toEqual([isKept ? expect.any(String) : undefined]);
});

test("more scopes lead to a link each time, also where the issuer does not say which it gave", async () => {
  const { accounts, connect } = await setUp();
  await connect();
  await accounts
    .stored(ANN)
    .exclusively((found, save) => save(found && { ...found, tokens: { ...found.tokens, scope: undefined } }));
  const [credentials, caller] = [accountCredentials(accounts), { principal: ANN }];
  await credentials.headers(caller);
  const refuse = (challenge: string) => credentials.refused(caller, { status: 403, challenge });
  for (const _time of [1, 2])
    await expect(refuse('Bearer error="insufficient_scope", scope="write"')).rejects.toThrow(
      "needs more access",
    );
  expect(await refuse('Bearer error="insufficient_scope", scope="read"')).toBe(false);
  expect((await beginConnecting(accounts, AT_CONSOLE)).searchParams.get("scope")).toBe(
    "read offline_access write",
  );
});

test("a holder that stalled past its lease does not bring back what was removed", async () => {
  const { vault, advance } = await surroundings();
  const record = new SharedRecord<string>(vault, "record");
  await record.exclusively((_none, save) => save("old"));
  const stalled = record.exclusively(async (_old, save) => {
    advance(MINUTE);
    await record.exclusively((_same, remove) => remove(undefined));
    await save("refreshed");
  });
  await expect(stalled).rejects.toThrow("Another process");
  expect(await record.read()).toBeUndefined();
});

test("an issuer's answer is read only up to a limit", async () => {
  const url = await site((_request, response) => response.end("x".repeat(300_000)));
  await expect((await fetchFor(url)(url)).text()).rejects.toThrow("larger than");
});

test.each([
  ["console: { enabled: false }", "", /:6: servers.a.credentials.type .*`console.enabled` is false/],
  ["auth: { dangerouslyAllowAnonymous: true }", "", /:6: .*anonymous callers/],
  ["url: http://mcp.example.com", "", /:6: .*top-level `url`/],
  ["listen: 0.0.0.0:8787", "", /:6: .*top-level `url`/],
  ["", "      clientSecret: s", /:7: .*needs `clientId`/],
  ["", "      authMethod: post", /:7: .*needs `clientSecret`/],
  ["", "      metadataDocument: true", /:7: .*to be https/],
  ["", "    cache: { allowPublic: true }", /:7: .*shared cache/],
  ["", "    shared: true", /:7: .*one connection/],
  ["", "    headers: { Authorization: x }", /:7: .*would be replaced/],
  [
    "",
    "  b: { url: 'http://b.example/mcp', credentials: { type: oauth } }",
    /:7: servers.b.url .*in the clear/,
  ],
])("%s%s is a start-up error", (top, more, problem) => {
  const text = `${top}\nservers:\n  a:\n    url: https://a.example/mcp\n    credentials:\n      type: oauth\n${more}`;
  expect(() => requireServable(parseConfig(text, "f.yaml"))).toThrow(problem);
});

test("an account is among what a restored store loses, since it may have been disconnected", async () => {
  const { accounts, connect, vault } = await setUp(BY_HAND);
  await connect();
  expect(await accounts.idsOf([ANN])).toEqual([expect.any(String)]);
  for (const prefix of REVOCABLE_PREFIXES)
    for await (const { key } of vault.scan(prefix)) await vault.transact({ write: [{ key, value: null }] });
  expect(await accounts.idsOf([ANN])).toEqual([undefined]);
});
