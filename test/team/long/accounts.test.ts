import type { Client, ElicitResult } from "@modelcontextprotocol/client";
import { decodeJwt } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import { PERSONAL_ISSUER } from "../../../src/auth/inbound/personal-tokens.js";
import { Accounts } from "../../../src/auth/outbound/accounts/accounts.js";
import type { Era } from "../../../src/core/protocol.js";
import { startHostedServer } from "../../auth/hosted-server.js";
import { contentsUnder, signIn, Visitor, withStore } from "../../console/visitor.js";
import { relayTo, site } from "../../network/sites.js";
import { atEnd, type RunningGateway, runCli, scratch, startGateway, writeConfig } from "../../support/cli.js";
import { connectAs, connectHttp, ERAS, refusalOf, textOf } from "../../support/clients.js";
import { freePort } from "../../support/databases.js";
import type { TestIssuer } from "../../support/issuer.js";
import {
  CONNECT,
  connectAccount,
  consent,
  linkIn,
  pageOf,
  pressConnect,
  startAccountIssuer,
  startAccountServer,
  toolsOf,
  WHOAMI,
} from "../accounts.js";
import { listening, reloadWith } from "../reloading.js";

const REGISTERED = { clientId: "by-hand", clientSecret: "s3cret: with+odd/characters%" };
const SERVERS = ["s2025", "s2026"] as const;

let issuer: TestIssuer;
let hosted: Record<(typeof SERVERS)[number], Awaited<ReturnType<typeof startAccountServer>>>;
let replicas: [RunningGateway, RunningGateway];
let plain: { url: string };
let url: string;
let users = 0;

beforeAll(async () => {
  let turn = 0;
  url = await site((request, response) =>
    relayTo(new URL(replicas[turn++ % 2 ? 0 : 1].origin).port)(request, response),
  );
  const client = {
    client_id: REGISTERED.clientId,
    client_secret: REGISTERED.clientSecret,
    grant_types: ["authorization_code", "refresh_token"],
    redirect_uris: [`${url}/console/accounts/byhand/callback`],
  };
  issuer = await startAccountIssuer({ more: { clients: [client] } });
  hosted = { s2025: await startAccountServer(issuer, 2025), s2026: await startAccountServer(issuer, 2026) };
  const open = await startHostedServer();
  atEnd(open.close);
  plain = open;
  const home = scratch();
  replicas = [await startGateway(configOf(), { home }), await startGateway(configOf(), { home })];
});

function configOf(more: object = {}) {
  const credentials = { type: "oauth" };
  const servers = {
    s2025: { url: hosted.s2025.url, credentials },
    s2026: { url: hosted.s2026.url, credentials },
    plain: { url: plain.url },
    docs: {
      url: hosted.s2026.url,
      credentials,
      handles: { doc: { mint: { tool: "open_doc", field: "doc" }, argument: "doc", cleanup: "close_doc" } },
    },
    once: { url: hosted.s2026.url, credentials },
    staff: { url: hosted.s2026.url, credentials, allow: { groups: "staff" } },
    byhand: { url: hosted.s2026.url, credentials: { ...credentials, ...REGISTERED } },
    ...more,
  };
  return { url, gate: "off", approvals: { wait: "2s" }, servers };
}

/** Someone new, signed in to the console. Their requests go to the two replicas in turn. */
async function person(groups: string[] = []) {
  const name = `user${++users}`;
  const token = await replicas[0].token(name, { groups });
  const browserAt = async (origin: string) => {
    const visitor = new Visitor(`${origin}/console`);
    for (const cookie of (await signIn(replicas[0], name)).cookies) visitor.cookies.set(...cookie);
    return visitor;
  };
  const browser = await browserAt(url);
  return {
    name,
    token,
    browser,
    browserAt,
    principal: { issuer: PERSONAL_ISSUER, subject: name, scopes: [], groups },
    connect: (server: string, account = `${name}-there`) =>
      connectAccount(issuer, account, browser, `accounts?server=${server}`),
    /** With `onLink`, its client opens links. With no `server`, it is at /mcp. */
    async agent(server: string, era: Era, onLink?: (link: string) => ElicitResult["action"], origin = url) {
      const heard: string[] = [];
      const agent = await connectHttp(`${origin}/${server && `${server}/`}mcp`, token, {
        era,
        capabilities: onLink && { elicitation: { url: {} } },
        setUp(client: Client) {
          client.fallbackNotificationHandler = async ({ method }) => void heard.push(method);
          if (onLink)
            client.setRequestHandler("elicitation/create", ({ params }) => ({
              action: onLink(params.mode === "url" ? params.url : ""),
            }));
        },
      });
      const changes = () => heard.filter((method) => method === "notifications/tools/list_changed").length;
      const listen = async () => void (era === 2026 && (await agent.listen({ toolsListChanged: true })));
      return Object.assign(agent, { heard, changes, hearChanges: listen });
    },
  };
}

const toolsAs = (account: string) => ["close_doc", `only_${account}`, "open_doc", "whoami", "write"];
const grantsSince = (from: number) =>
  issuer.requests.slice(from).filter((request) => request.startsWith("grant"));

describe.each(SERVERS.flatMap((server) => ERAS.map((era) => [era, server] as const)))(
  "a %i client at %s",
  (era, server) => {
    test("that opens no links finds one in a refusal, and then hears of its tools", async () => {
      const { agent: start, browser, name } = await person();
      const seen = hosted[server].seen.length;
      const agent = await start(server, era);
      await agent.hearChanges();
      expect(await toolsOf(agent)).toEqual([CONNECT.name]);
      expect((await agent.listPrompts()).prompts).toEqual([]);
      const refused = await agent.callTool(CONNECT);
      expect([refusalOf(refused), textOf(refused)]).toEqual([
        "account_required",
        expect.stringContaining(linkIn(refused)),
      ]);
      expect(refusalOf(await agent.callTool(WHOAMI))).toBe("account_required");
      expect(hosted[server].seen).toHaveLength(seen);

      await connectAccount(issuer, `${name}-there`, browser, linkIn(refused));
      await expect.poll(agent.changes).toBeGreaterThan(0);
      expect(await toolsOf(agent)).toEqual(toolsAs(`${name}-there`));
      expect((await agent.listPrompts(undefined, { cacheMode: "refresh" })).prompts).toEqual([]);
      expect(textOf(await agent.callTool(WHOAMI))).toBe(`${name}-there`);
      expect(textOf(await agent.callTool(CONNECT))).toContain("is connected");
    });

    test("that opens links is asked once, and its call runs; more scopes are asked for the same way", async () => {
      const { agent: start, browser } = await person();
      const signingIn: Promise<void>[] = [];
      const agent = await start(server, era, (link) => {
        signingIn.push(connectAccount(issuer, "there", browser, link));
        return "accept";
      });
      expect(textOf(await agent.callTool(WHOAMI))).toBe("there");
      expect(await Promise.all(signingIn)).toHaveLength(1);
      expect(agent.heard.includes("notifications/elicitation/complete")).toBe(era === 2025);

      expect(textOf(await agent.callTool({ name: "write" }))).toBe("written");
      expect(await Promise.all(signingIn)).toHaveLength(2);
      const { scope, aud } = decodeJwt(String(hosted[server].lastCall().authorization).slice(7));
      expect([scope, aud]).toEqual(["read write", hosted[server].url]);
    });

    test("keeps nothing of an account that was disconnected or replaced", async () => {
      const { agent: start, browser, connect } = await person();
      await connect(server, "first");
      const others = new Set(hosted[server].streams);
      const ownStreams = () => [...hosted[server].streams].filter((stream) => !others.has(stream)).length;
      const agent = await start(server, era);
      await agent.hearChanges();
      expect(await toolsOf(agent)).toContain("only_first");
      await connect(server, "second");
      expect(textOf(await agent.callTool(WHOAMI))).toBe("second");
      expect(await toolsOf(agent)).toEqual(toolsAs("second"));

      const before = agent.changes();
      expect(await browser.submit("accounts", { server, disconnect: "yes" })).toContain(
        "revoked at its issuer",
      );
      await expect.poll(ownStreams).toBe(0);
      await expect.poll(agent.changes).toBeGreaterThan(before);
      expect(refusalOf(await agent.callTool(WHOAMI))).toBe("account_required");
      expect(await toolsOf(agent)).toEqual([CONNECT.name]);
    });
  },
);

test.each(ERAS)(
  "a %i client that declines the link, or whose user never signs in, gets it as text",
  async (era) => {
    const { agent } = await person();
    for (const action of ["decline", "accept"] as const) {
      let asked = 0;
      const refused = await (
        await agent("s2026", era, () => {
          asked++;
          return action;
        })
      ).callTool(WHOAMI);
      expect([asked, textOf(refused)]).toEqual([
        1,
        expect.stringContaining(`${url}/console/accounts?server=s2026&link=`),
      ]);
    }
  },
);

test.each(ERAS)("a %i client of /mcp connects one account, and hears of that server's tools", async (era) => {
  const { token, browser, name } = await person();
  let changes = 0;
  const agent = await connectHttp(`${url}/mcp`, token, { era });
  agent.setNotificationHandler("notifications/tools/list_changed", () => void changes++);
  if (era === 2026) await agent.listen({ toolsListChanged: true });
  expect(await toolsOf(agent)).toContain(`s2025__${CONNECT.name}`);
  const refused = await agent.callTool({ name: `s2025__${CONNECT.name}` });
  await connectAccount(issuer, `${name}-there`, browser, linkIn(refused));
  await expect.poll(() => changes).toBeGreaterThan(0);
  expect(await toolsOf(agent)).toEqual(expect.arrayContaining(["s2025__whoami", `s2026__${CONNECT.name}`]));
  expect(textOf(await agent.callTool({ name: "s2025__whoami" }))).toBe(`${name}-there`);
});

test("a 2025 client that takes no requests during its own gets the link in error -32042", async () => {
  const { token } = await person();
  const post = (method: string, params: object, session?: string | null) =>
    fetch(`${url}/s2025/mcp`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${token}`,
        accept: "application/json",
        "content-type": "application/json",
        ...(session && { "mcp-session-id": session }),
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    });
  const { headers } = await post("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: { elicitation: { url: {} } },
  });
  const elicitations = [
    { mode: "url", url: expect.stringContaining("&link="), elicitationId: expect.any(String) },
  ];
  expect(await (await post("tools/call", WHOAMI, headers.get("mcp-session-id"))).json()).toMatchObject({
    error: { code: -32042, data: { code: "account_required", elicitations } },
  });
});

test("a subscription from before the account hears the server's own changes too", async () => {
  const { agent: start, connect } = await person();
  const agent = await start("s2026", 2026);
  await agent.hearChanges();
  await connect("s2026");
  await expect.poll(agent.changes).toBe(1);
  await expect.poll(() => hosted.s2026.notify.toolsChanged() ?? agent.changes()).toBeGreaterThan(1);
});

test.each(SERVERS)("at %s, two users each have their own account and catalog", async (server) => {
  const [ann, ben] = [await person(), await person()];
  await ann.connect(server, "ann");
  expect(await toolsOf(await ann.agent(server, 2026))).toContain("only_ann");
  const bens = await ben.agent(server, 2026);
  expect(await toolsOf(bens)).toEqual([CONNECT.name]);
  await ben.connect(server, "ben");
  expect(await toolsOf(bens)).toEqual(toolsAs("ben"));
  expect(textOf(await (await ann.agent(server, 2025)).callTool(WHOAMI))).toBe("ann");
});

describe.each(SERVERS.flatMap((server) => ERAS.map((era) => [era, server] as const)))(
  "a %i client at /mcp, for %s",
  (era, server) => {
    const qualified = (tool: { name: string }) => ({ name: `${server}__${tool.name}` });

    test("has the other servers, finds the link, and hears of its account coming and going", async () => {
      const { agent: start, browser } = await person();
      const agent = await start("", era);
      await agent.hearChanges();
      const own = async () => (await toolsOf(agent)).filter((name) => name.startsWith(server));
      expect(await own()).toEqual([qualified(CONNECT).name]);
      expect(textOf(await agent.callTool({ name: "plain__read" }))).toBe("read done");

      const link = linkIn(await agent.callTool(qualified(CONNECT)));
      for (const account of ["first", "second"]) {
        let before = agent.changes();
        await connectAccount(issuer, account, browser, link);
        await expect.poll(agent.changes).toBeGreaterThan(before);
        await expect.poll(own).toContain(`${server}__only_${account}`);
        expect(textOf(await agent.callTool(qualified(WHOAMI)))).toBe(account);

        before = agent.changes();
        await browser.submit("accounts", { server, disconnect: "yes" });
        await expect.poll(agent.changes).toBeGreaterThan(before);
        await expect.poll(own).toEqual([qualified(CONNECT).name]);
      }
    });

    test("that opens links connects through the one tool that is listed", async () => {
      const { agent: start, browser } = await person();
      const signingIn: Promise<void>[] = [];
      const agent = await start("", era, (link) => {
        signingIn.push(connectAccount(issuer, "there", browser, link));
        return "accept";
      });
      expect(textOf(await agent.callTool(qualified(CONNECT)))).toContain("is connected");
      expect(await Promise.all(signingIn)).toHaveLength(1);
      expect(textOf(await agent.callTool(qualified(WHOAMI)))).toBe("there");
    });
  },
);

test("a call that is running when its account is disconnected is ended, and says that it may have run", async () => {
  const { agent, connect, browser, name } = await person();
  await connect("s2026", name);
  hosted.s2026.stalled.add(name);
  const running = (await agent("s2026", 2026)).callTool(WHOAMI).catch(String);
  await expect.poll(() => hosted.s2026.calls).toContain(`${name} whoami`);
  await browser.submit("accounts", { server: "s2026", disconnect: "yes" });
  expect(await running).toContain("account there changed; the call may have run");
});

test("a 2025 client that has only opened its stream again after a restart hears of its account", async () => {
  const [home, listen] = [scratch(), `127.0.0.1:${await freePort()}`];
  const config = { ...configOf(), url: undefined, listen };
  const before = await startGateway(config, { home });
  const { changes } = await listening(before.url("s2025"), await before.token("ann"), 2025);
  await before.stop();
  const after = await startGateway(config, { home });
  await connectAccount(issuer, "ann", await signIn(after, "ann"), "accounts?server=s2025");
  await expect.poll(changes).toBeGreaterThan(0);
  await after.stop();
});

test("a handle is cleaned up with its owner's account, and without one nothing is sent or logged", async () => {
  const [ann, ben] = [await person(), await person()];
  for (const { connect, agent, name } of [ann, ben]) {
    await connect("docs", name);
    await (await agent("docs", 2026)).callTool({ name: "open_doc" });
  }
  await ann.browser.submit("accounts", { server: "docs", disconnect: "yes" });
  const { file, home } = replicas[0];
  for (const { name } of [ann, ben])
    expect(await runCli(["handles", "revoke", "--user", name, "--config", file], { home })).toMatchObject({
      status: 0,
    });
  const closed = () => hosted.s2026.calls.filter((call) => call.endsWith("close_doc"));
  await expect.poll(closed).toEqual([`${ben.name} close_doc`]);
  expect(replicas.map(({ output }) => output.stderr).join()).not.toContain("Cleanup failed");
});

test("behind https, an issuer that takes metadata documents reads the gateway's, and nothing is registered", async () => {
  const PUBLIC = "https://gateway.invalid";
  const reading = await startAccountIssuer({
    more: {
      features: { clientIdMetadataDocument: { enabled: true, ack: "draft-03" } } as object,
      fetch: (address) => fetch(gateway.origin + new URL(String(address)).pathname),
    },
  });
  const server = { url: (await startAccountServer(reading, 2026)).url };
  const servers = {
    notes: { ...server, credentials: { type: "oauth" } },
    inside: { ...server, credentials: { type: "oauth", metadataDocument: false } },
  };
  const gateway: RunningGateway = await startGateway({ url: PUBLIC, servers });
  const browser = await signIn(gateway, "ann");
  const page = await pressConnect(browser, "accounts?server=notes");
  expect(page.searchParams.get("client_id")).toBe(`${PUBLIC}/console/accounts/notes/client.json`);
  expect((await browser.send(await consent(reading, "ann", page))).status).toBe(303);
  expect(textOf(await (await connectAs(gateway, "ann", "notes", { era: 2025 })).callTool(WHOAMI))).toBe(
    "ann",
  );
  expect(reading.requests).not.toContain("/reg");

  await connectAccount(reading, "ann", browser, "accounts?server=inside");
  expect(reading.requests).toContain("/reg");
  await gateway.stop();
});

describe("connecting", () => {
  test("a link does nothing for another user, and sends a stranger to sign in first", async () => {
    const [ann, ben] = [await person(), await person()];
    const page = pageOf(linkIn(await (await ann.agent("s2026", 2026)).callTool(CONNECT)));
    const shown = await ben.browser.page(page);
    expect(shown).toContain(`not made for ${ben.name}`);
    expect(shown).not.toMatch(new RegExp(`>Connect<|${ann.name}\\b`));
    await expect(pressConnect(ben.browser, page)).rejects.toThrow("nowhere");

    const { headers } = await new Visitor(`${url}/console`).send(page);
    expect(new URL(String(headers.location), url).searchParams.get("next")).toBe(page);
  });

  test("the issuer's address, opened by someone else, connects nobody's account, and its code is spent", async () => {
    const [ann, ben] = [await person(), await person()];
    const from = issuer.requests.length;
    for (const other of [ben.browser, new Visitor(`${url}/console`), await ann.browserAt(url)]) {
      const back = await consent(issuer, "ben", await pressConnect(ann.browser, "accounts?server=s2026"));
      expect((await other.send(back)).status).toBe(403);
      expect((await ann.browser.send(back)).status).toBe(403);
    }
    expect(grantsSince(from)).toEqual([]);
    for (const { browser } of [ann, ben]) expect(await browser.page("accounts")).not.toContain("Disconnect");
  });

  test("it begins on one replica, ends on the other, and only once", async () => {
    const { browser } = await person();
    const [one, other] = replicas.map(({ origin }) =>
      Object.assign(new Visitor(`${origin}/console`), { cookies: browser.cookies }),
    );
    const back = await consent(issuer, "ann", await pressConnect(one as Visitor, "accounts?server=s2026"));
    const from = issuer.requests.length;
    expect([(await other?.send(back))?.status, (await one?.send(back))?.status]).toEqual([303, 403]);
    expect(grantsSince(from)).toEqual(["grant:authorization_code"]);
  });

  test.each([
    ["another issuer's name", (back: string) => back.replace(/iss=[^&]*/, "iss=https://other.invalid")],
    ["no issuer's name", (back: string) => back.replace(/&iss=[^&]*/, "")],
    ["another server's path", (back: string) => back.replace("s2026", "s2025")],
    ["another state", (back: string) => back.replace(/(state=\w+-)\w+/, "$10")],
  ])("an answer with %s is not redeemed", async (_name, edit) => {
    const { browser } = await person();
    const back = await consent(issuer, "ann", await pressConnect(browser, "accounts?server=s2026"));
    const from = issuer.requests.length;
    expect((await browser.send(edit(back))).status).toBe(403);
    expect(grantsSince(from)).toEqual([]);
  });

  test("the gateway registers once for all users and replicas", async () => {
    const people = [await person(), await person(), await person()];
    const from = issuer.requests.length;
    const pages = await Promise.all(
      people.map(({ browser }) => pressConnect(browser, "accounts?server=once")),
    );
    expect(issuer.requests.slice(from).filter((path) => path === "/reg")).toHaveLength(1);
    expect(new Set(pages.map(({ searchParams }) => searchParams.get("client_id"))).size).toBe(1);
    expect(Object.fromEntries(pages[0]?.searchParams ?? [])).toMatchObject({
      code_challenge_method: "S256",
      resource: hosted.s2026.url,
    });
  });

  test("a client that was registered by hand signs in, refreshes and revokes with its secret", async () => {
    const { agent, connect, browser } = await person();
    const from = issuer.requests.length;
    await connect("byhand", "ann");
    const client = await agent("byhand", 2026);
    hosted.s2026.rejectTokens();
    expect(textOf(await client.callTool(WHOAMI))).toBe("ann");
    expect(await browser.submit("accounts", { server: "byhand", disconnect: "yes" })).toContain(
      "revoked at its issuer",
    );
    expect(grantsSince(from)).toEqual(["grant:authorization_code", "grant:refresh_token"]);
    expect(issuer.requests.slice(from)).not.toContain("/reg");
  });

  test("a sign-in by code knows no groups, so the link admits a member and the menu nobody", async () => {
    const { agent, browser } = await person(["staff"]);
    await expect(pressConnect(browser, "accounts?server=staff")).rejects.toThrow("nowhere");
    const client = await agent("staff", 2026);
    await connectAccount(issuer, "ann", browser, linkIn(await client.callTool(CONNECT)));
    expect(textOf(await client.callTool(WHOAMI))).toBe("ann");
  });
});

describe("tokens", () => {
  const storedOf = <T>(
    { principal }: Awaited<ReturnType<typeof person>>,
    use: (stored: ReturnType<Accounts["stored"]>) => Promise<T>,
  ) =>
    withStore(replicas[0], (state) =>
      use(
        new Accounts({ name: "s2026", url: [], credentials: { type: "oauth" } }, state, "").stored(principal),
      ),
    );

  test.each(["are about to expire", "are refused"])(
    "that %s are refreshed once for both replicas",
    async (how) => {
      const ann = await person();
      await ann.connect("s2026", "ann");
      const agents = await Promise.all(
        replicas.map(({ origin }) => ann.agent("s2026", 2026, undefined, origin)),
      );
      const from = issuer.requests.length;
      if (how === "are refused") hosted.s2026.rejectTokens();
      else
        await storedOf(ann, (stored) =>
          stored.exclusively((account, save) => save(account && { ...account, renewAt: 0 })),
        );
      const results = await Promise.all(
        [...agents, ...agents, ...agents].map((agent) => agent.callTool(WHOAMI)),
      );
      expect(results.map(textOf)).toEqual(Array(6).fill("ann"));
      expect(grantsSince(from)).toEqual(["grant:refresh_token"]);
    },
  );

  test("outlast an issuer that is down, and lead to a new link once it has ended them", async () => {
    const ann = await person();
    await ann.connect("s2026", "ann");
    const agent = await ann.agent("s2026", 2026);
    hosted.s2026.rejectTokens();
    issuer.setDown(true);
    await expect(agent.callTool(WHOAMI).finally(() => issuer.setDown(false))).rejects.toThrow(
      "could not renew",
    );
    expect(textOf(await agent.callTool(WHOAMI))).toBe("ann");

    await storedOf(ann, (stored) =>
      stored.exclusively((account, save) =>
        save(account && { ...account, tokens: { ...account.tokens, refresh_token: "ended" } }),
      ),
    );
    hosted.s2026.rejectTokens();
    expect(await toolsOf(await ann.agent("s2026", 2025))).toEqual([CONNECT.name]);
    expect(refusalOf(await agent.callTool(WHOAMI))).toBe("account_required");
  });

  test("are in no file or log, and are dead at the issuer after a disconnect, which is audited", async () => {
    const ann = await person();
    await ann.connect("s2026", "ann");
    const account = await storedOf(ann, (stored) => stored.read());
    const { access_token = "", refresh_token = "" } = account?.tokens ?? {};
    const everything = [
      ...contentsUnder(replicas[0].home),
      ...replicas.map(({ output }) => output.stderr),
      await ann.browser.page("accounts"),
    ];
    for (const token of [access_token, refresh_token]) expect(everything.join()).not.toContain(token);

    await ann.browser.submit("accounts", { server: "s2026", disconnect: "yes" });
    const body = new URLSearchParams({
      grant_type: "refresh_token",
      refresh_token,
      client_id: String(account?.client.client_id),
    });
    expect(await (await fetch(`${issuer.url}/token`, { method: "POST", body })).json()).toMatchObject({
      error: "invalid_grant",
    });
    await expect.poll(() => ann.browser.page("activity")).toMatch(/Account disconnected.*Account connected/s);
  });

  test("outlast a reload, but are not sent to the URL that it gives the server's name", async () => {
    const configAt = (url: string, more = {}) => ({
      servers: { notes: { url, credentials: { type: "oauth" }, ...more } },
    });
    const gateway = await startGateway(configAt(hosted.s2025.url));
    const browser = await signIn(gateway, "ann");
    const agent = await connectAs(gateway, "ann", "notes", { era: 2025 });
    await connectAccount(issuer, "ann", browser, "accounts?server=notes");
    await reloadWith(gateway, configAt(hosted.s2025.url, { trusted: true }));
    expect(textOf(await agent.callTool(WHOAMI))).toBe("ann");

    const elsewhere = await startAccountServer(issuer, 2025);
    await reloadWith(gateway, configAt(elsewhere.url));
    expect(refusalOf(await agent.callTool(WHOAMI))).toBe("account_required");
    expect(elsewhere.seen).toEqual([]);
    expect(await browser.page("accounts")).toContain("earlier sign-in is not used");
    await connectAccount(issuer, "ann", browser, "accounts?server=notes");
    expect(textOf(await agent.callTool(WHOAMI))).toBe("ann");
    await gateway.stop();
  });
});

test("an operator lists and disconnects a user's accounts, and those of a server that is no longer configured", async () => {
  const [leaver, other] = [await person(), await person()];
  for (const server of ["s2025", "byhand"]) await leaver.connect(server);
  for (const server of ["s2025", "docs"]) await other.connect(server);
  const [agent, othersAgent] = [await leaver.agent("s2025", 2025), await other.agent("s2025", 2025)];
  expect(textOf(await agent.callTool(WHOAMI))).toBe(`${leaver.name}-there`);
  const { home, file } = replicas[0];
  const run = (config: string, ...args: string[]) => runCli([...args, "--config", config], { home });

  const listed = await run(file, "accounts", "--user", leaver.name, "--json");
  const about = { user: leaver.name, issuer: PERSONAL_ISSUER, connectedThrough: issuer.url };
  const rest = { connectedAt: expect.any(Number), scope: expect.any(String) };
  expect(JSON.parse(listed.stdout)).toEqual(
    ["byhand", "s2025"].map((server) => ({ ...about, ...rest, server })),
  );
  expect((await run(file, "accounts", "disconnect")).status).toBe(2);

  const { stdout } = await run(file, "accounts", "disconnect", "--user", leaver.name);
  expect(stdout).toMatch(/byhand +and revoked\n.*s2025 +and revoked\n$/);
  expect(refusalOf(await agent.callTool(WHOAMI))).toBe("account_required");
  expect((await run(file, "audit", "--user", leaver.name)).stdout).toContain("at a terminal; revoked");
  expect((await run(file, "accounts", "disconnect", "--user", leaver.name)).status).toBe(1);

  const removed = await run(
    writeConfig({}),
    "accounts",
    "disconnect",
    "--server",
    "docs",
    "--user",
    other.name,
  );
  expect(removed.stdout).toMatch(/docs +and revoked\n$/);
  expect(textOf(await othersAgent.callTool(WHOAMI))).toBe(`${other.name}-there`);
});

test("`check` and `pins fetch`, which have no account, say so and pass", async () => {
  const { file, home } = replicas[0];
  const checked = await runCli(["check", "s2026", "--config", file], { home });
  expect(checked).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("needs a user who has signed in"),
  });
  const fetched = await runCli(["pins", "fetch", "--config", file], { home });
  expect(fetched).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("s2026: It needs a user's own account"),
  });
});

test("`check` says what to register at an issuer that lets no client register itself", async () => {
  const closed = await startAccountIssuer({ more: { features: { registration: { enabled: false } } } });
  const server = { url: (await startAccountServer(closed, 2026)).url };
  const check = (credentials: object) =>
    runCli(["check", "--config", writeConfig({ url, servers: { code: { ...server, credentials } } })]);
  expect(await check({ type: "oauth" })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining(
      `redirect URI ${url}/console/accounts/code/callback, and set credentials.clientId`,
    ),
  });
  expect(await check({ type: "oauth", clientId: "by-hand" })).toMatchObject({ status: 0 });
});
