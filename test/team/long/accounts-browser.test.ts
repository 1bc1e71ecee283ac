import type { Browser, Page } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { CHROMIUM, launch, openTab } from "../../console/chromium.js";
import { codeFor } from "../../console/visitor.js";
import { atEnd, startGateway } from "../../support/cli.js";
import { connectHttp, refusalOf, textOf } from "../../support/clients.js";
import { freePort } from "../../support/databases.js";
import { startIssuer, type TestIssuer } from "../../support/issuer.js";
import { CONNECT, linkIn, startAccountIssuer, startAccountServer, WHOAMI } from "../accounts.js";

describe.skipIf(!CHROMIUM)("connecting an account in Chromium", () => {
  let browser: Browser;
  let theirs: TestIssuer;
  let servers: object;

  beforeAll(async () => {
    [browser, theirs] = await Promise.all([
      launch(),
      startAccountIssuer({ showsPage: true, signInAs: "ann-there" }),
    ]);
    servers = {
      notes: { url: (await startAccountServer(theirs, 2025)).url, credentials: { type: "oauth" } },
    };
  });

  /** `localhost` is another site than the issuers' 127.0.0.1, so cookies are held to their SameSite. */
  async function address() {
    const port = await freePort();
    return { listen: `127.0.0.1:${port}`, url: `http://localhost:${port}` };
  }

  async function connectIn(page: Page) {
    await page.getByRole("button", { name: "Connect", exact: true }).click();
    await page.getByRole("button", { name: "Consent" }).click();
    await page.getByRole("button", { name: "Disconnect" }).waitFor();
  }

  test.each(["a personal token and a code", "an issuer's token and a code", "an issuer's token and sign-in"])(
    "with %s, the link that a client opens leads to a working call",
    async (way) => {
      const at = await address();
      const client = {
        client_id: "console",
        client_secret: "its-own",
        redirect_uris: [`${at.url}/console/callback`],
      };
      const ours = way.includes("issuer")
        ? await startIssuer({ path: "/ours", signInAs: "ann", more: { clients: [client] } })
        : undefined;
      if (ours) atEnd(ours.close);
      const signIn = way.includes("sign-in")
        ? { clientId: client.client_id, clientSecret: client.client_secret }
        : undefined;
      const gateway = await startGateway({
        ...at,
        auth: ours && { issuer: ours.url },
        console: { signIn },
        servers,
      });
      const token = await (ours
        ? ours.token({ user: "ann", audience: `${at.url}/notes/mcp` })
        : gateway.token("ann"));
      const { page, trouble } = await openTab(browser, { javaScriptEnabled: !ours });

      async function follow(link: string) {
        await page.goto(link);
        if (signIn) await page.getByRole("button", { name: /^Continue with/ }).click();
        else {
          await page.getByLabel("One-time code").fill(await codeFor(gateway, "ann", ours?.url));
          await page.getByRole("button", { name: "Sign in" }).click();
        }
        await connectIn(page);
      }
      let following: Promise<void> | undefined;
      const agent = await connectHttp(gateway.url("notes"), token, {
        era: ours ? 2026 : 2025,
        capabilities: { elicitation: { url: {} } },
        setUp: (opening) =>
          opening.setRequestHandler("elicitation/create", ({ params }) => {
            if (following) return { action: "decline" };
            following = follow(params.mode === "url" ? params.url : "");
            return { action: "accept" };
          }),
      });
      expect(textOf(await agent.callTool(WHOAMI))).toBe("ann-there");
      await following;

      await page.getByRole("button", { name: "Disconnect" }).click();
      expect(await page.getByRole("alert").textContent()).toContain("revoked at its issuer");
      expect(refusalOf(await agent.callTool(WHOAMI))).toBe("account_required");
      expect(trouble.filter((entry) => !entry.startsWith(at.url))).toEqual([]);
      await gateway.stop();
    },
  );

  test("an operator's menu, which this view makes longer, fits a phone", async () => {
    const gateway = await startGateway({ console: { operators: { users: "olga" } }, servers });
    const { page } = await openTab(browser, { viewport: { width: 360, height: 700 } });
    await page.goto(`${gateway.origin}/console/accounts`);
    await page.getByLabel("One-time code").fill(await codeFor(gateway, "olga"));
    await page.getByRole("button", { name: "Sign in" }).click();
    const { x = 360, width = 1 } = (await page.getByRole("link", { name: "Lifetimes" }).boundingBox()) ?? {};
    expect(x + width).toBeLessThanOrEqual(360);
  });

  test("someone who is handed a link, or the issuer's page, connects nothing", async () => {
    const at = await address();
    const gateway = await startGateway({ ...at, servers });
    const agent = await connectHttp(gateway.url("notes"), await gateway.token("ann"), { era: 2026 });
    const link = linkIn(await agent.callTool(CONNECT));
    const openAs = async (user: string) => {
      const { page } = await openTab(browser);
      await page.goto(link);
      await page.getByLabel("One-time code").fill(await codeFor(gateway, user));
      await page.getByRole("button", { name: "Sign in" }).click();
      return page;
    };
    const [ann, ben] = [await openAs("ann"), await openAs("ben")];
    expect(await ben.getByRole("alert").textContent()).toContain("not made for ben");

    const leaving = ann.waitForRequest((request) => request.url().includes("code_challenge"));
    await ann.getByRole("button", { name: "Connect", exact: true }).click();
    await ben.goto((await leaving).url());
    await ben.getByRole("button", { name: "Consent" }).click();
    await ben.getByText("did not start in this browser").waitFor();
    expect(refusalOf(await agent.callTool(WHOAMI))).toBe("account_required");
  });
});
