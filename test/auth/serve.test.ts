import {
  auth,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { createRemoteJWKSet, decodeJwt, jwtVerify } from "jose";
import { beforeAll, describe, expect, it } from "vitest";
import { atEnd, type RunningGateway, runCli, startGateway, writeConfig } from "../support/cli.js";
import { connect, connectHttp, ERAS, textOf } from "../support/clients.js";
import {
  GATEWAY_CLIENT,
  NATIVE_CLIENT_ID,
  startIssuer,
  type TestIssuer,
  type TokenRequest,
} from "../support/issuer.js";
import { browse } from "./browser.js";
import { startHostedServer } from "./hosted-server.js";

const READ = { name: "read", arguments: {} };
const WRITE = { name: "write", arguments: {} };

let issuer: TestIssuer;
let open: Awaited<ReturnType<typeof startHostedServer>>;
let locked: typeof open;
beforeAll(async () => {
  issuer = await startIssuer();
  open = await startHostedServer();
  locked = await startHostedServer({ issuer: issuer.url });
  for (const { close } of [issuer, open, locked]) atEnd(close);
});

function post(url: string, token?: string, params: object = READ) {
  return fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...(token && { authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  });
}

describe("with an issuer", () => {
  let gateway: RunningGateway;
  beforeAll(async () => {
    const client = { issuer: issuer.url, ...GATEWAY_CLIENT };
    const servers = {
      shop: { url: open.url },
      bank: { url: open.url },
      apart: { url: open.url, audience: "api://apart" },
      staff: { url: open.url, allow: { groups: "staff" } },
      scoped: {
        url: open.url,
        scopes: "read",
        tools: { "wri*": { scopes: "write" }, write: { private: true } },
      },
      keyed: { url: open.url, headers: { "X-Api-Key": "key" } },
      asserted: { url: open.url, credentials: { type: "assertion" } },
      service: { url: locked.url, credentials: { type: "client_credentials", ...client } },
      exchanged: { url: locked.url, credentials: { type: "token_exchange", ...client } },
      mistyped: {
        url: locked.url,
        credentials: { type: "token_exchange", ...client, clientSecret: "wrong" },
      },
    };
    gateway = await startGateway({ auth: { issuer: issuer.url, introspection: GATEWAY_CLIENT }, servers });
  });

  const tokenFor = (server: string, more: Partial<TokenRequest> = {}) =>
    issuer.token({ user: "alice", audience: gateway.url(server), ...more });
  const metadataUrl = (server: string) =>
    `${gateway.origin}/.well-known/oauth-protected-resource/${server}/mcp`;

  it("challenges every method, and points to metadata that names the issuer", async () => {
    for (const method of ["POST", "GET", "DELETE"]) {
      const { status, headers } = await fetch(gateway.url("scoped"), { method });
      const challenge = `Bearer resource_metadata="${metadataUrl("scoped")}", scope="read"`;
      expect([status, headers.get("www-authenticate")]).toEqual([401, challenge]);
    }
    expect(await (await fetch(metadataUrl("scoped"))).json()).toMatchObject({
      resource: gateway.url("scoped"),
      authorization_servers: [issuer.url],
      scopes_supported: ["read"],
    });
  });

  it("takes no token from the query", async () => {
    expect((await post(`${gateway.url("shop")}?access_token=${await tokenFor("shop")}`)).status).toBe(401);
  });

  it("admits by group", async () => {
    const inGroup = async (group: string) =>
      (await post(gateway.url("staff"), await tokenFor("staff", { claims: { groups: [group] } }))).status;
    expect([await inGroup("staff"), await inGroup("guests")]).toEqual([200, 403]);
  });

  it("tells the client when it gets no token for the server", async () => {
    const response = await post(gateway.url("mistyped"), await tokenFor("mistyped"));
    expect(await response.text()).toMatch(/could not get a token for mistyped/);
    await expect.poll(() => gateway.output.stderr).toMatch(/invalid_client/);
  });

  describe("at /mcp", () => {
    const url = () => `${gateway.origin}/mcp`;
    const call = async (name: string, audience = url()) =>
      post(url(), await issuer.token({ user: "alice", audience }), { ...READ, name });

    it("takes its own audience, which no server's path does, and no server's", async () => {
      const metadata = `${gateway.origin}/.well-known/oauth-protected-resource/mcp`;
      const { status, headers } = await post(url());
      const challenge = `Bearer resource_metadata="${metadata}", scope="read"`;
      expect([status, headers.get("www-authenticate")]).toEqual([401, challenge]);
      expect(await (await fetch(metadata)).json()).toMatchObject({
        resource: url(),
        scopes_supported: ["read"],
      });
      expect(await (await call("shop__read")).text()).toContain("read done");
      expect((await call("shop__read", gateway.url("shop"))).status).toBe(401);
      expect((await post(gateway.url("shop"), await tokenFor("shop", { audience: url() }))).status).toBe(401);
    });

    it("opens a server with an audience of its own to that audience, and to that audience no other", async () => {
      const answers = [
        await call("apart__read", "api://apart"),
        await call("apart__read"),
        await call("shop__read", "api://apart"),
      ];
      expect(await Promise.all(answers.map((answer) => answer.text()))).toEqual(
        ["read done", "Unknown tool", "Unknown tool"].map((text) => expect.stringContaining(text)),
      );
    });

    it("exchanges the token", async () => {
      expect(await (await call("exchanged__read")).text()).toContain("read done");
      expect(decodeJwt(locked.seen.at(-1)?.authorization?.slice(7) ?? "")).toMatchObject({
        sub: "alice",
        aud: locked.url,
      });
    });

    it.each(ERAS)("lets a %i client sign in, and step up for a tool", async (era) => {
      const { provider, finish } = signingIn(url());
      const transport = () => new StreamableHTTPClientTransport(new URL(url()), { authProvider: provider });
      await expect(connect(transport(), { era })).rejects.toThrow();
      await finish();
      const client = await connect(transport(), { era });
      expect(textOf(await client.callTool({ ...READ, name: "scoped__read" }))).toBe("read done");
      const write = { ...WRITE, name: "scoped__write" };
      await expect(client.callTool(write)).rejects.toThrow(UnauthorizedError);
      await finish();
      expect(textOf(await client.callTool(write))).toBe("write done");
    });
  });

  describe.each(ERAS)("and a %i client", (era) => {
    it.each(["jwt", "opaque"] as const)(
      "accepts the %s token at its own server and refuses it at another",
      async (format) => {
        const token = await tokenFor("shop", { format });
        const client = await connectHttp(gateway.url("shop"), token, { era });
        expect(textOf(await client.callTool(READ))).toBe("read done");

        const before = open.calls.length;
        await expect(connectHttp(gateway.url("bank"), token, { era })).rejects.toThrow();
        const { status, headers } = await post(gateway.url("bank"), token);
        expect([status, headers.get("www-authenticate")]).toEqual([
          401,
          expect.stringContaining("invalid_token"),
        ]);
        expect(open.calls).toHaveLength(before);
        await expect.poll(() => gateway.output.stderr).toContain("set the server's `audience`");
        expect(gateway.output.stderr + gateway.output.stdout).not.toContain(token);
      },
    );

    it("lets the client find the issuer, sign in, and step up for a tool", async () => {
      const serverUrl = gateway.url("scoped");
      const { provider, asked, finish } = signingIn(serverUrl);
      const transport = () =>
        new StreamableHTTPClientTransport(new URL(serverUrl), { authProvider: provider });
      await expect(connect(transport(), { era })).rejects.toThrow();
      await finish();
      const client = await connect(transport(), { era });
      expect(textOf(await client.callTool(READ))).toBe("read done");

      open.calls.length = 0;
      await expect(client.callTool(WRITE)).rejects.toThrow(UnauthorizedError);
      expect(open.calls).toEqual([]);
      await finish();
      expect(textOf(await client.callTool(WRITE))).toBe("write done");
      expect(asked).toEqual(["read offline_access", expect.stringMatching(/read.*write/)]);
    });

    /** Calls as each user in turn. Returns the headers of each call, having checked that no token got through. */
    async function reaching(name: string, server: typeof open) {
      const sent = [];
      for (const user of ["alice", "bob", "alice"]) {
        const token = await tokenFor(name, { user });
        const client = await connectHttp(gateway.url(name), token, { era });
        expect(textOf(await client.callTool(READ))).toBe("read done");
        expect(JSON.stringify(server.seen)).not.toContain(token.split(".")[2]);
        sent.push(server.lastCall());
        await client.close();
      }
      return sent;
    }
    const bearer = ({ authorization = "" }: { authorization?: string }) => authorization.slice(7);

    it("sends the server static headers and no Authorization", async () => {
      for (const headers of await reaching("keyed", open)) {
        expect([headers["x-api-key"], headers.authorization]).toEqual(["key", undefined]);
      }
    });

    it.each([
      ["service", ["gateway", "gateway", "gateway"]],
      ["exchanged", ["alice", "bob", "alice"]],
    ])("reaches %s with tokens for %j, and with new ones after a 401", async (name, subjects) => {
      for (let round = 0; round < 2; round++) {
        expect((await reaching(name, locked)).map((headers) => decodeJwt(bearer(headers)).sub)).toEqual(
          subjects,
        );
        locked.rejectTokens();
      }
    });

    it("asserts who the user is, with keys that it publishes", async () => {
      const keys = createRemoteJWKSet(new URL("/.well-known/jwks.json", gateway.origin));
      const users = [];
      for (const headers of await reaching("asserted", open)) {
        const { payload } = await jwtVerify(bearer(headers), keys, {
          issuer: gateway.origin,
          audience: open.url,
        });
        users.push(payload.user);
      }
      expect(users).toEqual(["alice", "bob", "alice"]);
    });
  });
});

describe("with personal tokens", () => {
  it.each(ERAS)("a %i client gets in with one, until it is revoked", async (era) => {
    const servers = { shop: { url: open.url, allow: { groups: "staff" } }, bank: { url: open.url } };
    const gateway = await startGateway({ servers });
    const cli = async (...args: string[]) =>
      (await runCli(["token", ...args], { home: gateway.home })).stdout.trim();
    const token = await cli("alice", "--group", "staff", "--server", "shop");
    const client = await connectHttp(gateway.url("shop"), token, { era });
    expect(textOf(await client.callTool(READ))).toBe("read done");
    expect((await post(gateway.url("bank"), token)).status).toBe(401);
    expect((await post(gateway.url("shop"), await gateway.token("bob"))).status).toBe(403);

    expect(await cli("revoke", "alice")).toBe("Revoked 1 token.");
    await expect(client.callTool(READ)).rejects.toThrow();
    expect((await post(gateway.url("shop"), token)).status).toBe(401);
  });
});

it("lets anyone in only under the opt-out", async () => {
  const gateway = await startGateway({
    auth: { dangerouslyAllowAnonymous: true },
    servers: { shop: { url: open.url } },
  });
  expect(await (await post(gateway.url("shop"))).text()).toContain("read done");
});

it.each([
  [
    { issuers: ["https://a.invalid", "https://b.invalid"] },
    { allow: { groups: "admins" } },
    /must name its `issuer`/,
  ],
  [{ dangerouslyAllowAnonymous: true }, { tools: { write: { scopes: "write" } } }, /anonymous/],
])("does not start with %j and %j", async (auth, server, problem) => {
  const file = writeConfig({ listen: "127.0.0.1:0", auth, servers: { shop: { url: open.url, ...server } } });
  const { status, stderr } = await runCli(["serve", "--config", file]);
  expect([status, stderr]).toEqual([2, expect.stringMatching(problem)]);
  expect(stderr).toMatch(/handleguard\.yaml:\d+/);
});

/** What an application gives the official client so that it can sign in. */
function signingIn(serverUrl: string) {
  const kept: Record<string, never> = {};
  const keep = (name: string) => (value: unknown) => void Object.assign(kept, { [name]: value });
  const asked: (string | null)[] = [];
  const pages: URL[] = [];
  const redirectUrl = new URL("/callback", open.url).href;
  const provider: OAuthClientProvider = {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], grant_types: ["authorization_code", "refresh_token"] },
    clientInformation: () => ({ client_id: NATIVE_CLIENT_ID, issuer: issuer.url }),
    tokens: () => kept.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => String(kept.verifier),
    saveCodeVerifier: keep("verifier"),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: keep("discovery"),
    redirectToAuthorization: (page) => void pages.push(page),
  };
  async function finish() {
    const page = pages.pop();
    if (!page) throw new Error("The client did not ask to sign in.");
    asked.push(page.searchParams.get("scope"));
    const { code, iss } = Object.fromEntries(new URL((await browse(page)).url).searchParams);
    await auth(provider, { serverUrl, authorizationCode: code, iss });
  }
  return { provider, asked, finish };
}
