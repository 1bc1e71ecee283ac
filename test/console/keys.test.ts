import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { beforeAll, expect, test, vi } from "vitest";
import { parseConfig } from "../../src/app/config/load.js";
import { PERSONAL_ISSUER } from "../../src/auth/inbound/personal-tokens.js";
import { UserKeys } from "../../src/auth/outbound/user-keys.js";
import {
  fixture,
  type RunningGateway,
  scratch,
  spawnCli,
  startGateway,
  writeConfig,
} from "../support/cli.js";
import { connectAs, connectWrap, ERAS, textOf } from "../support/clients.js";
import { type Mail, startMail } from "./mail.js";
import { contentsUnder, signIn, Visitor, withStore } from "./visitor.js";

let mail: Mail;
let gateway: RunningGateway;

beforeAll(async () => {
  mail = await startMail();
  const userKey = { header: "Authorization", scheme: "Bearer" };
  gateway = await startGateway({
    gate: "off",
    console: { operators: { users: "olga" } },
    servers: {
      mail: { url: mail.url, userKey },
      plain: { url: mail.url, userKey: { header: "Authorization" } },
      payroll: { url: mail.url, userKey, allow: { users: "olga" } },
      local: { command: fixture("whose-key.ts"), userKey: { env: "API_KEY" } },
    },
  });
});

async function withKey(user: string, server: string, key: string) {
  const visitor = await signIn(gateway, user);
  await visitor.submit("keys", { server, key });
  return visitor;
}

/** What the agent is told, be it a result or an error. */
const told = (call: Promise<unknown>) => call.then(textOf, String);

test("each user's requests carry their own key, as it is now", async () => {
  const alice = await withKey("alice", "mail", " alice-one\r\n");
  await withKey("bob", "mail", "bob-one");
  const agents = await Promise.all(
    ["alice", "bob"].map((user) => connectAs(gateway, user, "mail", { era: 2026 })),
  );
  const sentBy = async (agent?: Client) => {
    await agent?.callTool({ name: "send_mail" });
    return mail.headers.authorization;
  };
  expect([await sentBy(agents[0]), await sentBy(agents[1])]).toEqual(["Bearer alice-one", "Bearer bob-one"]);
  await alice.submit("keys", { server: "mail", key: "alice-two" });
  expect([await sentBy(agents[0]), await sentBy(agents[1])]).toEqual(["Bearer alice-two", "Bearer bob-one"]);

  await alice.submit("keys", { server: "mail", remove: "yes" });
  expect(await told((agents[0] as Client).callTool({ name: "send_mail" }))).toContain('under "My keys"');
  expect(mail.sent).toHaveLength(4);
});

test("a key may be pasted with its scheme, or as the line that a manual shows", async () => {
  const erin = await withKey("erin", "mail", "first");
  await erin.submit("keys", { server: "plain", key: "authorization: Bearer her-own" });
  const sentTo = async (agent: Client) =>
    (await agent.callTool({ name: "send_mail" })) && mail.headers.authorization;
  const agent = await connectAs(gateway, "erin", "mail", { era: 2026 });
  const pasted = [
    "Bearer K",
    " bEARER \t K\n",
    "Bearer\u00a0K",
    "Bearer Bearer K",
    '"K"',
    "Authorization: Bearer K",
    "authorization:K",
    "-H 'Authorization: Bearer K'",
  ];
  for (const [at, text] of pasted.entries()) {
    await erin.submit("keys", { server: "mail", key: text.replace("K", `Bearer-${at}:x=`) });
    expect(await sentTo(agent), text).toBe(`Bearer Bearer-${at}:x=`);
  }
  expect(await sentTo(await connectAs(gateway, "erin", "plain", { era: 2026 }))).toBe("Bearer her-own");

  const principal = { issuer: PERSONAL_ISSUER, subject: "erin", scopes: [], groups: [] };
  await withStore(gateway, ({ vault }) => new UserKeys(vault, "mail").save(principal, "Bearer from-before"));
  expect(await sentTo(agent)).toBe("Bearer from-before");
});

test("each user's process gets their own key, and is replaced when it changes", async () => {
  const alice = await withKey("alice", "local", "alice-one");
  await withKey("bob", "local", "bob-one");
  const [hers, his] = await Promise.all(
    ERAS.map((era, at) => connectAs(gateway, at ? "bob" : "alice", "local", { era })),
  );
  const ask = (agent?: Client) => told((agent as Client).callTool({ name: "whose_key" }));
  const [first, bobs] = [JSON.parse(await ask(hers)), JSON.parse(await ask(his))];
  expect([first.key, bobs.key]).toEqual(["alice-one", "bob-one"]);
  expect(JSON.parse(await ask(hers))).toEqual(first);

  await alice.submit("keys", { server: "local", key: 'export API_KEY="alice-two"' });
  expect(JSON.parse(await ask(hers)).key).toBe("alice-two");
  expect(() => process.kill(first.pid, 0)).toThrow();
  expect(JSON.parse(await ask(his))).toEqual(bobs);

  await alice.submit("keys", { server: "local", remove: "yes" });
  expect(await ask(hers)).toContain('under "My keys"');
});

test.each(["mail", "local"])(
  "a client that connects to %s without a key is told where to enter one",
  async (server) => {
    const client = new Client({ name: "new", version: "1" }, { versionNegotiation: { mode: "auto" } });
    const requestInit = { headers: { authorization: `Bearer ${await gateway.token("newcomer")}` } };
    const transport = new StreamableHTTPClientTransport(new URL(gateway.url(server)), { requestInit });
    await expect(client.connect(transport)).rejects.toThrow("My keys");
  },
);

test("`handleguard console` takes a key for `wrap`, without the other servers' secrets", async () => {
  const home = scratch();
  const servers = {
    mail: { url: mail.url, userKey: { header: "X-Key" } },
    other: { url: mail.url, headers: { "X-Key": `\${NOT_SET}` } },
  };
  const config = ["--config", writeConfig({ gate: "off", servers })];
  const { output } = spawnCli(["console", "--json", "--port", "0", ...config], { home });
  await vi.waitUntil(() => output.stdout, 20_000);
  const { url, code } = JSON.parse(output.stdout);
  const visitor = new Visitor(url);
  await visitor.send("sign-in", { code });
  expect(await visitor.submit("keys", { server: "mail", key: "mine" })).toContain("Saved.");
  const agent = await connectWrap([...config, "--name", "mail"], { era: 2026, home });
  await agent.callTool({ name: "send_mail" });
  expect(mail.headers["x-key"]).toBe("mine");
});

test("a key is in no page, file or log, even when the server prints it", async () => {
  const secret = "bad-9f8e7d6c5b4a";
  const carol = await withKey("carol", "local", secret);
  await expect(connectAs(gateway, "carol", "local", { era: 2025 })).rejects.toThrow();
  await expect.poll(() => gateway.output.stderr).toContain("is not a valid key");
  const olga = await signIn(gateway, "olga");
  const pages = await Promise.all([carol.page("keys"), carol.page("activity"), olga.page("activity")]);
  const files = contentsUnder(gateway.home);
  expect(pages[0]).toContain("Saved");
  expect(await olga.page("keys")).not.toContain("Saved");
  expect([...pages, ...files, gateway.output.stderr].join()).not.toContain(secret);
});

test("a key that could split a header is refused, and so is one for a server that is not the user's", async () => {
  const dave = await signIn(gateway, "dave");
  for (const key of ["a\r\nx-admin: 1", "a\0b", "“quoted”", "", "Bearer ", "x".repeat(5000)])
    expect(await dave.submit("keys", { server: "mail", key })).toContain("Nothing was saved");
  const page = await dave.submit("keys", { server: "payroll", key: "k" });
  expect(page).toContain("takes no key of yours");
  expect(page).not.toContain("payroll");
});

test.each([
  ["{ command: [a], shared: true, userKey: { env: K } }", /cannot be used with `shared`/],
  ["{ url: 'http://a', shared: true, userKey: { header: K } }", /cannot be used with `shared`/],
  ["{ command: [a], userKey: { header: K } }", /needs `env`/],
  ["{ url: 'http://a', userKey: { env: K } }", /needs `header`/],
  ["{ url: 'http://a', userKey: {} }", /needs either/],
  ["{ url: 'http://a', headers: { X-Key: v }, userKey: { header: x-key } }", /would replace X-Key/],
])("%s is a mistake", (server, problem) => {
  expect(() => parseConfig(`servers:\n  a: ${server}`, "f.yaml")).toThrow(problem);
});
