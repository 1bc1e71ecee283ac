import { requireBearerAuth } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { generateKey } from "../../src/core/keys/keyring.js";
import { silentLog } from "../../src/core/log.js";
import { tokenVerifier } from "../../src/index.auth.js";
import { handleguard } from "../../src/index.js";
import { memoryStore } from "../../src/store/memory.js";
import { startIssuer } from "../support/issuer.js";

const audience = "https://shop.example/mcp";

async function start() {
  const issuer = await startIssuer();
  onTestFinished(issuer.close);
  const verifier = tokenVerifier({ issuer: issuer.url, audience, log: silentLog });
  const token = await issuer.token({
    user: "alice",
    audience,
    scopes: ["read"],
    claims: { groups: ["staff"] },
  });
  const headers = { authorization: `Bearer ${token}` };
  return { issuer, authenticate: () => requireBearerAuth({ verifier })(new Request(audience, { headers })) };
}

test("it gives the SDK the token's issuer, subject, scopes and groups", async () => {
  const { issuer, authenticate } = await start();
  const extra = { iss: issuer.url, sub: "alice", groups: ["staff"] };
  expect(await authenticate()).toMatchObject({ scopes: ["read"], extra });
});

test("an issuer that is away is the server's fault, so the client keeps its token", async () => {
  const { issuer, authenticate } = await start();
  issuer.setDown(true);
  expect(await authenticate()).toMatchObject({ status: 500 });
});

test("there is no verifier without an audience", () => {
  expect(() => tokenVerifier({ issuer: "https://idp.example", audience: "" })).toThrow("`audience`");
});

test.each([
  ["with a store, a user keeps their first login, as at the gateway", true, ["ann", "ann", "ann#00u2"]],
  ["without one, the subject is the login", false, ["ann", "ann.lee", "ann"]],
])("at Okta %s", async (_name, hasStore, expected) => {
  const { issuer } = await start();
  const handles = handleguard("shop", { store: memoryStore(), keys: generateKey() });
  const verifier = tokenVerifier({ issuer: issuer.url, audience, handles: hasStore ? handles : undefined });
  const subjectOf = async (sub: string, uid: string) => {
    const token = await issuer.sign({ ver: 1, cid: "0oa1", uid, sub, aud: audience, scp: ["read"] });
    return (await verifier.verifyAccessToken(token)).extra?.sub;
  };
  expect([
    await subjectOf("ann", "00u1"),
    await subjectOf("ann.lee", "00u1"),
    await subjectOf("ann", "00u2"),
  ]).toEqual(expected);
});
