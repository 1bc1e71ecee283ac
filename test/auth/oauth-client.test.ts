import { decodeJwt } from "jose";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { oauthCredentials } from "../../src/auth/outbound/oauth/client.js";
import { checkDestination } from "../../src/auth/outbound/oauth/fetch.js";
import { StoredSession } from "../../src/auth/outbound/oauth/session.js";
import { HOUR, SECOND } from "../../src/core/duration.js";
import { LOCAL_USER } from "../../src/core/principal.js";
import { NATIVE_CLIENT_ID, startIssuer } from "../support/issuer.js";
import { browse } from "./browser.js";
import { surroundings } from "./harness.js";
import { startHostedServer } from "./hosted-server.js";

afterEach(() => void vi.useRealTimers());

async function setUp(edit?: Parameters<typeof browse>[1], metadataAt?: (issuer: string) => string) {
  const issuer = await startIssuer();
  const server = await startHostedServer({ issuer: issuer.url, metadataAt: metadataAt?.(issuer.url) });
  onTestFinished(server.close);
  onTestFinished(issuer.close);
  const around = await surroundings();
  const opened: URL[] = [];
  const open = (page: URL) => {
    opened.push(page);
    void browse(page, edit);
  };
  const stored = new StoredSession(around.vault, server.url);

  /** Each has only the store in common with the others, as processes have. */
  function client(settings: { clientId?: string; headers?: Record<string, string> } = {}) {
    const credentials = oauthCredentials({ url: server.url, ...settings }, { ...around, open });
    return async (name = "read") => {
      const caller = { principal: LOCAL_USER };
      const send = async () =>
        fetch(server.url, {
          method: "POST",
          headers: {
            "content-type": "application/json",
            accept: "application/json, text/event-stream",
            ...(await credentials.headers(caller)),
          },
          body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name } }),
        });
      const { ok, status, headers } = await send();
      const challenge = headers.get("www-authenticate") ?? undefined;
      return !ok && (await credentials.refused(caller, { status, challenge }))
        ? (await send()).status
        : status;
    };
  }

  async function edited(change: (session: NonNullable<Awaited<ReturnType<typeof stored.read>>>) => void) {
    await stored.exclusively((session, save) => {
      if (!session) throw new Error("Nobody is signed in.");
      change(session);
      return save(session);
    });
  }

  const grants = () => issuer.requests.filter((request) => request.startsWith("grant"));
  const lastClaims = () => decodeJwt(String(server.seen.at(-1)?.authorization).slice(7));
  return { ...around, issuer, server, opened, stored, client, edited, grants, lastClaims };
}

const CODE = "grant:authorization_code";
const REFRESH = "grant:refresh_token";

describe("signing in", () => {
  it("checks where a redirect for metadata leads, at a server that names no issuer", async () => {
    const { client, logged, opened } = await setUp(undefined, () => "data:application/json,{}");
    expect(await client()()).toBe(401);
    expect([opened, logged.join()]).toEqual([[], expect.stringContaining("not a remote https:// address")]);
  });

  it("follows that redirect to another origin, as the official client does", async () => {
    const { client, issuer } = await setUp(undefined, (url) => `${url}/.well-known/openid-configuration`);
    await client()();
    expect(issuer.requests).toContain("/.well-known/openid-configuration");
  });

  it("opens one page for all processes, and keeps the tokens sealed", async () => {
    const { client, opened, lastClaims, server, stored, dump, logged } = await setUp();
    const [one, other] = [client({ headers: { "X-Team": "blue" } }), client()];
    expect(await Promise.all([one(), one(), other()])).toEqual([200, 200, 200]);
    expect(await one()).toBe(200);
    expect(opened).toHaveLength(1);
    expect(lastClaims()).toMatchObject({ sub: "alice", aud: server.url, scope: "read" });
    expect(server.seen.at(-1)?.["x-team"]).toBe("blue");

    const { access_token, refresh_token } = (await stored.read())?.tokens ?? {};
    for (const token of [access_token, refresh_token]) {
      expect(token).toBeTypeOf("string");
      expect((await dump()) + logged.join()).not.toContain(token);
    }
  });

  it("uses a client that was registered by hand", async () => {
    const { client, issuer, lastClaims } = await setUp();
    expect(await client({ clientId: NATIVE_CLIENT_ID })()).toBe(200);
    expect(lastClaims().client_id).toBe(NATIVE_CLIENT_ID);
    expect(issuer.requests).not.toContain("/reg");
  });

  it("does not happen when the user gave an Authorization header", async () => {
    const { client, opened } = await setUp();
    expect(await client({ headers: { Authorization: "Bearer mistyped" } })()).toBe(401);
    expect(opened).toEqual([]);
  });

  it("steps up, keeping the scopes that it had", async () => {
    const { client, lastClaims } = await setUp();
    const call = client();
    await call();
    expect(await call("write")).toBe(200);
    expect(lastClaims().scope).toBe("read write");
  });

  it("ignores a callback without its state, and goes on waiting", async () => {
    let stray: number | undefined;
    const { client } = await setUp(async (url) => {
      if (url.pathname === "/callback") stray = (await fetch(`${url.origin}/callback?code=x&state=y`)).status;
    });
    expect(await client()()).toBe(200);
    expect(stray).toBe(400);
  });

  it("does not redeem a code that says it is from another issuer", async () => {
    const { client, grants } = await setUp((url) => {
      if (url.pathname === "/callback") url.searchParams.set("iss", "https://other.invalid");
    });
    expect(await client()()).toBe(401);
    expect(grants()).toEqual([]);
  });

  it("reports a refusal, and does not open a page for each call after it", async () => {
    const { client, opened, logged } = await setUp(({ pathname, searchParams }) => {
      if (pathname !== "/callback") return;
      searchParams.delete("code");
      searchParams.set("error", "access_denied");
    });
    const call = client();
    expect([await call(), await call()]).toEqual([401, 401]);
    expect(opened).toHaveLength(1);
    expect(logged.at(-1)).toMatch(/Cannot sign in.*access_denied/);
  });

  it.each([
    "file:///tmp/page",
    "app://sign-in",
    "http://idp.invalid/",
    "http://127.0.0.1:1/",
    "https://localhost/",
    "https://localhost./",
    "https://admin.localhost/",
    "https://0.0.0.0/",
    "https://[::]/",
    "https://[::ffff:127.0.0.1]/",
  ])("does not let a remote server lead to %s", (address) => {
    expect(() => checkDestination("https://mcp.invalid/mcp", new URL(address))).toThrow(/not a remote https/);
  });

  it("does not happen for a server that would get its token in the clear", async () => {
    const around = await surroundings();
    const { refused } = oauthCredentials({ url: "http://mcp.invalid/mcp" }, { ...around, open: () => {} });
    expect(await refused({ principal: LOCAL_USER }, { status: 401 })).toBe(false);
    expect(around.logged.join()).toMatch(/in the clear/);
  });
});

describe("refreshing", () => {
  it("happens once for all processes, before the token expires", async () => {
    const { client, grants, server } = await setUp();
    await client()();
    server.seen.length = 0;
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + HOUR - 29 * SECOND, shouldAdvanceTime: true });
    expect(await Promise.all([client()(), client()(), client()()])).toEqual([200, 200, 200]);
    expect(grants()).toEqual([CODE, REFRESH]);
    expect(server.seen).toHaveLength(3);
  });

  it("happens once for all processes, after a 401", async () => {
    const { client, grants, server } = await setUp();
    await client()();
    server.rejectTokens();
    expect(await Promise.all([client()(), client()(), client()()])).toEqual([200, 200, 200]);
    expect(grants()).toEqual([CODE, REFRESH]);
  });

  it("gives way to a new sign-in when the issuer has ended the session", async () => {
    const { client, edited, grants } = await setUp();
    await client()();
    await edited((session) => {
      session.renewAt = 0;
      session.tokens.refresh_token = "revoked";
    });
    expect(await client()()).toBe(200);
    expect(grants()).toEqual([CODE, "grant failed:refresh_token", CODE]);
  });

  it("keeps the session while the issuer is down", async () => {
    const { client, issuer, server, opened } = await setUp();
    await client()();
    server.rejectTokens();
    issuer.setDown(true);
    expect(await client()()).toBe(401);
    issuer.setDown(false);
    expect(await client()()).toBe(200);
    expect(opened).toHaveLength(1);
  });

  it("does not wait for ever on a process that died with the lease", async () => {
    const { vault, advance } = await surroundings();
    vi.useFakeTimers({ toFake: ["setInterval"] });
    const stored = new StoredSession(vault, "https://mcp.invalid/mcp");
    await new Promise((held) => stored.exclusively(() => new Promise(() => held(true))));
    const waiting = stored.exclusively(async () => "my turn");
    advance(15 * SECOND);
    expect(await waiting).toBe("my turn");
  });
});
