// The console as a team runs it: behind nginx with TLS, on two replicas with PostgreSQL, and with a real issuer.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type ElicitResult, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Browser, Page } from "playwright-core";
import { Agent, type RequestInit, fetch as undiciFetch } from "undici";
import { beforeAll, describe, expect, test } from "vitest";
import { generateKey } from "../../../src/core/keys/keyring.js";
import { CHROMIUM, launch, openTab } from "../../console/chromium.js";
import { type Mail, startMail } from "../../console/mail.js";
import { hold } from "../../console/visitor.js";
import { NGINX, startNginx } from "../../faults/nginx.js";
import { type Replica, startReplicas } from "../../faults/replicas.js";
import { atEnd, runCli, scratch } from "../../support/cli.js";
import { type ClientOptions, connect, refusalOf, textOf } from "../../support/clients.js";
import { freePort, POSTGRES, startPostgres } from "../../support/databases.js";
import { startIssuer, type TestIssuer } from "../../support/issuer.js";

describe.skipIf(!CHROMIUM || !NGINX || !POSTGRES)("behind TLS on two replicas", () => {
  const env = { HANDLEGUARD_KEYS: generateKey() };
  let browser: Browser, issuer: TestIssuer, mail: Mail, replicas: Replica[];
  let nginx: Awaited<ReturnType<typeof startNginx>>;
  /** Another site than the issuer's 127.0.0.1, so that the browser's rules for cookies apply. */
  let url: string;
  let fetchOverTls: (url: string | URL, init?: object) => Promise<Response>;

  beforeAll(async () => {
    const database = await startPostgres();
    atEnd(database.remove);
    [browser, issuer, mail] = await Promise.all([launch(), startIssuer(), startMail()]);
    atEnd(issuer.close);
    const port = await freePort();
    url = `https://localhost:${port}`;
    const registration = await fetch(`${issuer.url}/reg`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ redirect_uris: [`${url}/console/callback`] }),
    });
    const { client_id: clientId, client_secret: clientSecret } = (await registration.json()) as Record<
      string,
      string
    >;
    const config = {
      url,
      store: database.url,
      auth: { issuer: issuer.url },
      console: { signIn: { clientId, clientSecret }, operators: { users: "olga" } },
      servers: { mail: { url: mail.url } },
    };
    replicas = await startReplicas(2, config, env);

    const cwd = scratch();
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost";
    const files = "-addext subjectAltName=DNS:localhost -keyout site.key -out site.pem";
    execFileSync("openssl", `${request} ${files}`.split(" "), { cwd, stdio: "ignore" });
    const tls = { key: join(cwd, "site.key"), certificate: join(cwd, "site.pem") };
    nginx = await startNginx(
      port,
      replicas.map(({ port }) => port),
      tls,
    );
    const dispatcher = new Agent({ connect: { ca: readFileSync(tls.certificate), autoSelectFamily: true } });
    atEnd(() => dispatcher.destroy());
    fetchOverTls = (to, init) =>
      undiciFetch(to, { ...(init as RequestInit), dispatcher }) as Promise<Response>;
  });

  async function agentOf(user: string, options: ClientOptions = { era: 2026 }) {
    const audience = `${url}/mail/mcp`;
    const headers = { authorization: `Bearer ${await issuer.token({ user, audience })}` };
    return connect(
      new StreamableHTTPClientTransport(new URL(audience), { fetch: fetchOverTls, requestInit: { headers } }),
      options,
    );
  }

  async function open(address = `${url}/console`) {
    const { page } = await openTab(browser, { ignoreHTTPSErrors: true });
    await page.goto(address);
    return page;
  }

  async function signIn(user: string, address?: string) {
    issuer.signInAs(user);
    const page = await open(address);
    await page.getByRole("button", { name: "Continue with" }).click();
    await page.getByRole("button", { name: "Sign out" }).waitFor();
    return page;
  }

  async function press(page: Page, name: string) {
    await page.waitForLoadState();
    await page.locator("#waiting:not(.unsettled)").getByRole("button", { name }).click();
    return page.getByRole("alert").innerText();
  }

  test("someone signs in through the issuer, both replicas know the session, and signing out ends it on both", async () => {
    const page = await signIn("alice");
    expect(page.url()).toBe(`${url}/console/approvals`);
    expect(issuer.requests).toContain("grant:authorization_code");
    const cookies = await page.context().cookies(url);
    const name = expect.stringMatching(/^__Host-handleguard-session/);
    expect(cookies).toMatchObject([{ name, secure: true, httpOnly: true, sameSite: "Lax" }]);
    for (const { port } of replicas) expect(nginx.requests().join()).toContain(`127.0.0.1:${port}`);

    const headers = { cookie: `${cookies[0]?.name}=${cookies[0]?.value}` };
    const statuses = () =>
      Promise.all(
        replicas.map(async ({ origin }) => (await fetch(`${origin}/console/live`, { headers })).status),
      );
    expect(await statuses()).toEqual([200, 200]);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("button", { name: "Continue with" }).waitFor();
    expect(await statuses()).toEqual([403, 403]);
  });

  test("after a wrong code the field is still there, and the right one leads to the page that was wanted", async () => {
    const { home, file } = replicas[0] as Replica;
    const { stdout: code } = await runCli(["console", "code", "bob", "--config", file], { home, env });
    const page = await open(`${url}/console/handles`);
    await page.getByText("Use a one-time code").click();
    await page.getByLabel("One-time code").fill("0000-0000-0000-0000");
    await page.keyboard.press("Enter");
    expect(await page.getByRole("alert").innerText()).toContain("That code is wrong");
    await page.locator("#code:focus").waitFor();
    await page.setViewportSize({ width: 320, height: 640 });
    expect(
      await page.evaluate(
        `[...document.querySelectorAll("button")].some((b) => b.scrollWidth > b.clientWidth)`,
      ),
    ).toBe(false);
    await page.keyboard.type(code);
    await page.waitForURL(`${url}/console/handles`);
  });

  test.each([
    ["Allow once", undefined, 1],
    ["Deny", "approval_denied", 0],
  ])("a 2026 client's open call hears of %s, pressed behind its link", async (button, refusal, runs) => {
    const user = `linked ${button}`;
    let link = "";
    const agent = await agentOf(user, {
      era: 2026,
      capabilities: { elicitation: { url: {} } },
      setUp: (client) =>
        client.setRequestHandler("elicitation/create", ({ params }): ElicitResult => {
          if (params.mode === "url") link = params.url;
          return { action: "accept" };
        }),
    });
    mail.sent.length = 0;
    await agent.callTool({ name: "read_mail" });
    const call = agent.callTool({ name: "send_mail", arguments: { to: "team@example.com" } });
    await expect.poll(() => link).toContain(`${url}/console/approvals?id=`);
    const page = await signIn(user, link);
    expect([page.url(), mail.sent]).toEqual([link, []]);
    await press(page, button);
    expect([refusalOf(await call), mail.sent.length]).toEqual([refusal, runs]);
  });

  test("a bot's answer through nginx shows in the console", async () => {
    const { home, file } = replicas[0] as Replica;
    const { stdout } = await runCli(["approvals", "token", "chat", "--all", "--config", file], { home, env });
    const id = await hold(await agentOf("cleo"), { to: "bot" });
    const page = await signIn("cleo");
    const { status } = await fetchOverTls(`${url}/api/approvals/${id}/answer`, {
      method: "POST",
      headers: { authorization: `Bearer ${stdout.trim()}` },
      body: JSON.stringify({ decision: "deny", onBehalfOf: "cleo" }),
    });
    expect(status).toBe(200);
    await page.locator(".settled").getByText("Answered elsewhere").waitFor();
  });

  test("an open page still answers when either replica has died", async () => {
    const [page, agent] = [await signIn("olga"), await agentOf("dave")];
    for (const replica of replicas) {
      const args = { to: `${replica.port}` };
      await hold(agent, args);
      await replica.stop("SIGKILL");
      // nginx shuns a replica for a second after it failed, and the other one may have only just come back.
      await expect.poll(async () => (await page.goto(`${url}/console/approvals`))?.status()).toBe(200);
      expect(await press(page, "Allow once")).toContain("Allowed.");
      expect(textOf(await agent.callTool({ name: "send_mail", arguments: args }))).toBe("Sent.");
      await replica.start();
    }
  });
});
