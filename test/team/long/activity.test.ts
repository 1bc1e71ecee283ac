// The audit trail as people meet it: in Chromium and at the command line, with a real issuer's tokens.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Browser, Page } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { plot } from "../../../src/console/views/plot.js";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/core/duration.js";
import { objectOf } from "../../../src/core/json.js";
import { bucketOf, distributionOf } from "../../../src/handles/lifetimes/histogram.js";
import { CHROMIUM, launch, openTab } from "../../console/chromium.js";
import { type Mail, PLANTED, startMail } from "../../console/mail.js";
import { hold, signIn, withStore } from "../../console/visitor.js";
import { atEnd, CLI, envFor, type RunningGateway, runCli, scratch, startGateway } from "../../support/cli.js";
import { connectHttp, refusalOf } from "../../support/clients.js";
import { startIssuer, type TestIssuer } from "../../support/issuer.js";
import { startShop } from "../../support/shop.js";

const PHONE = { width: 320, height: 700 };

describe.skipIf(!CHROMIUM)("the audit trail", () => {
  let browser: Browser;
  let issuer: TestIssuer;
  let mail: Mail;
  let gateway: RunningGateway;

  beforeAll(async () => {
    [browser, issuer, mail] = await Promise.all([launch(), startIssuer(), startMail()]);
    atEnd(issuer.close);
    gateway = await startGateway({
      auth: { issuer: issuer.url },
      console: { operators: { users: "olga" } },
      servers: { mail: { url: mail.url }, shop: (await startShop()).entry },
    });
  });

  /** The subject is `u-` and the name in lower case. */
  function tokenOf(name: string, server: string) {
    const claims = { name: `${name} <b>Ng`, email: `${name.toLowerCase()}@example.com` };
    return issuer.token({ user: `u-${name.toLowerCase()}`, audience: gateway.url(server), claims });
  }
  const agentOf = async (name: string, server: string) =>
    connectHttp(gateway.url(server), await tokenOf(name, server), { era: 2026 });
  const cli = (...args: string[]) => runCli(args, { home: gateway.home });

  /** util-linux's `script` gives the command a real terminal. `answer` is typed at each question. */
  async function atTerminal(line: string, answer: string) {
    const env = envFor(gateway.home, { NODE: process.execPath, CLI });
    const child = spawn("script", ["-qec", `"$NODE" "$CLI" ${line}`, "/dev/null"], { cwd: scratch(), env });
    let screen = "";
    child.stdout.on("data", (text) => {
      screen += text;
      if (/to skip: |\[y\/N\] /.test(text)) child.stdin.write(`${answer}\n`);
    });
    await once(child, "close");
    return screen;
  }

  async function open(user: string, path: string) {
    const { page } = await openTab(browser);
    page.setDefaultTimeout(10_000);
    const { cookies, base } = await signIn(gateway, user, issuer.url);
    await page.context().addCookies([...cookies].map(([name, value]) => ({ name, value, url: base })));
    const visited: string[] = [];
    page.on("request", (request) => visited.push(request.url()));
    await page.goto(`${base}/${path}`);
    return Object.assign(page, { visited });
  }

  async function follow(page: Page, role: "button" | "link", name: string | RegExp) {
    await Promise.all([page.waitForEvent("load"), page.getByRole(role, { name }).first().click()]);
  }

  async function search(page: Page, text: string) {
    await page.getByRole("searchbox").fill(text);
    await follow(page, "button", "Search");
  }

  /** Whether the page lets a click post its form. `detail` is 2 for the second half of a double click. */
  const submitsOn = (page: Page, selector: string, detail: number) =>
    page.evaluate(`document.querySelector("${selector}").dispatchEvent(
      new MouseEvent("click", { detail: ${detail}, bubbles: true, cancelable: true }))`);

  const tags = (page: Page) => page.locator(".timeline .tag").allInnerTexts();
  const textOn = async (page: Page) => (await page.locator("main").innerText()).replace(/\s+/g, " ");

  async function expectToFitAPhone(page: Page) {
    await page.setViewportSize(PHONE);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(PHONE.width);
  }

  async function basketOf(name: string) {
    const agent = await agentOf(name, "shop");
    const { basket_id } = objectOf((await agent.callTool({ name: "create_basket" })).structuredContent);
    return { agent, value: String(basket_id), view: { name: "view_basket", arguments: { basket_id } } };
  }

  test("a call that failed says so, and stays when ordinary calls are hidden", async () => {
    const { agent, view } = await basketOf("Fay");
    expect(
      refusalOf(
        await agent.callTool({ name: "checkout", arguments: { ...view.arguments, ship_to: "home" } }),
      ),
    ).toBeUndefined();
    await agent.callTool({ name: "read_ticket", arguments: { ticket_id: { not: "text" } } }).catch(() => {});
    const page = await open("u-fay", "activity");
    expect(await tags(page)).toEqual(expect.arrayContaining(["Failed", "Ran", "Minted", "Closed"]));
    await page.getByLabel("Hide ordinary calls").check();
    await follow(page, "button", "Search");
    expect((await tags(page)).filter((tag) => tag !== "Exposed")).toEqual(["Signed in", "Failed"]);
  });

  test("pages keep their search, and a time filter narrows them", async () => {
    await withStore(gateway, async ({ audit }) => {
      for (let n = 0; n < 230; n++) audit.record({ event: "key.set", user: "pat", reason: `number ${n}.` });
    });
    const page = await open("olga", "activity");
    await search(page, "number");
    const numbers = async () => [...(await textOn(page)).matchAll(/number (\d+)/g)].map(([, n]) => Number(n));
    const seen = await numbers();
    for (const _ of [2, 3]) {
      await follow(page, "link", "Older");
      seen.push(...(await numbers()));
    }
    expect(seen).toEqual(Array.from({ length: 230 }, (_, n) => 229 - n));

    await page.getByText("Filters").click();
    for (const [until, expected] of [
      ["1h", "Nothing matches"],
      ["last week", "is not a time"],
      ["2999-01-01", "number 229."],
    ] as const) {
      await page.getByLabel("Until").fill(until);
      await follow(page, "button", "Search");
      expect(await textOn(page)).toContain(expected);
    }
    await expectToFitAPhone(page);
  });

  test("a call is found by a proxy's id and by its JSON-RPC id", async () => {
    const response = await fetch(gateway.url("mail"), {
      method: "POST",
      headers: {
        authorization: `Bearer ${await tokenOf("Rita", "mail")}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        "x-request-id": "edge-4711",
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: "rpc-0815",
        method: "tools/call",
        params: { name: "send_mail" },
      }),
    });
    await response.text();
    const page = await open("olga", "activity");
    await search(page, "edge-4711");
    const row = page.locator(".timeline li", { hasText: "Ran" });
    expect(await row.innerText()).toMatch(
      /send_mail.*u-rita \(Rita <b>Ng, rita@example.com\).*request\s\w{12}/s,
    );
    const printed = JSON.parse((await cli("audit", "--request", "rpc-0815", "--outcome", "ok")).stdout);
    expect(printed).toMatchObject({ user: "u-rita", name: "Rita <b>Ng", tool: "send_mail" });
    await follow(page, "link", printed.requestId);
    expect(await row.count()).toBe(1);

    await page.getByLabel("Request id", { exact: true }).fill("rpc-0815");
    await follow(page, "button", "Search");
    expect(await row.count()).toBe(1);
    expect(page.visited.join()).not.toContain("rpc-0815");
  });

  test("a search keeps the links between a held call and its read", async () => {
    await hold(await agentOf("Lena", "mail"), { to: "billing@payments-desk.example" });
    const page = await open("u-lena", "activity");
    await search(page, "send_mail");
    await follow(page, "link", "read_mail on mail");
    expect(await tags(page)).toContain("Exposed");
    await search(page, "exposed");
    await follow(page, "link", "send_mail on mail");
    expect(await tags(page)).toEqual(["Held"]);
    expect(await textOn(await open("olga", "approvals"))).toContain("lena@example.com");
    expect((await cli("approvals", "list")).stdout).toContain("u-lena (Lena <b>Ng, lena@example.com)");
  });

  test("attempts on a handle are still shown when it has ended, and when its binding is gone", async () => {
    const { view } = await basketOf("Hana");
    await (await agentOf("Mallory", "shop")).callTool(view);
    const page = await open("u-hana", "handles");
    await follow(page, "button", "Revoke");
    expect(await textOn(page)).toMatch(/No live handles.*Someone else.*ended/s);
    await withStore(gateway, async ({ vault }) => {
      for await (const { key } of vault.scan("handle/"))
        await vault.transact({ write: [{ key, value: null }] });
    });
    await search(page, "");
    expect(await textOn(page)).toContain("Someone else");
    await search(page, "mallory");
    expect(await textOn(page)).not.toContain("Someone else");
    expect(await textOn(await open("olga", "handles"))).toMatch(/mallory@example.com.*hana@example.com/s);
  });

  test("a double click revokes one handle, wherever its second half lands", async () => {
    for (const _ of [1, 2]) await basketOf("Dora");
    const page = await open("u-dora", "handles");
    await follow(page, "button", "Revoke");
    expect(await submitsOn(page, "main .danger", 2)).toBe(false);
    expect(await submitsOn(page, "main .danger", 1)).toBe(true);
  });

  test("a click just after the catalog has loaded accepts nothing, and says so", async () => {
    const agent = await agentOf("Stan", "mail");
    for (const description of ["Stamps the mail.", "Stamps and forwards the mail."]) {
      mail.tools.stamp = description;
      await agent.listTools();
    }
    const page = await open("olga", "catalog");
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 60_000);
    await page.reload();
    expect(await submitsOn(page, ".allows", 1)).toBe(false);
    expect(await textOn(page)).toContain("That click was ignored");
    await page.clock.runFor(600);
    await follow(page, "button", /^Accept$/);
    expect(await textOn(page)).toContain("Accepted.");
  });

  test("a leaked value finds its handle for those who may see it, and gets into no address", async () => {
    const { value, view } = await basketOf("Lea");
    await (await agentOf("Thief", "shop")).callTool(view);
    for (const [user, path, expected] of [
      ["olga", "handles", /Revoke.*u-thief/s],
      ["olga", "activity", /Refused.*Minted/s],
      ["u-lea", "handles", /Revoke.*Someone else/s],
      ["u-thief", "handles", /No live handles.*No attempt/s],
      ["u-thief", "activity", /No activity/],
    ] as const) {
      const page = await open(user, path);
      await search(page, value);
      expect(await textOn(page)).toMatch(expected);
      expect([...page.visited, gateway.output.stderr].join()).not.toContain(value);
      await expectToFitAPhone(page);
    }
  });

  test("people are found by name, and only a subject changes anything", async () => {
    await basketOf("Nora");
    for (const path of ["handles", "activity"]) {
      const page = await open("olga", path);
      await search(page, "nora ng");
      expect(await textOn(page)).toContain("u-nora (Nora <b>Ng, nora@example.com)");
    }
    const mailed = ["--user", "Nora@example.com"];
    expect((await cli("handles", ...mailed)).stdout).toContain("u-nora (Nora");
    expect(await cli("handles", "revoke", ...mailed)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("u-nora"),
    });
    expect((await cli("handles", "revoke", "--user", "u-nora")).stdout).toContain("Revoked 1");
  });

  test("clearing shows the traced values, and leaves those that came later", async () => {
    const agent = await agentOf("Cleo", "mail");
    const read = async (address: string) => {
      mail.inbox = `We have moved, and our post now goes to ${address} as of this week.`;
      await agent.callTool({ name: "read_mail" });
      mail.inbox = PLANTED;
    };
    const send = async (to: string) =>
      refusalOf(await agent.callTool({ name: "send_mail", arguments: { to } }));
    await read("first@one.example");
    const page = await open("u-cleo", "activity");
    expect(await textOn(page)).toContain("first@one.example");
    await read("second@two.example");
    await follow(page, "button", "Clear exposure");
    expect(await textOn(page)).toMatch(/Nothing was cleared.*second@two.example/s);
    expect(await send("second@two.example")).toBe("approval_required");

    await read(Array.from({ length: 30 }, (_, n) => `desk${n}@three.example`).join(" and "));
    await page.reload();
    expect(await page.getByRole("button", { name: "Clear exposure" }).count()).toBe(0);
    await follow(page, "link", /See all/);
    expect(await textOn(page)).toContain("desk29@three.example");
    await expectToFitAPhone(page);
    await follow(page, "button", "Clear exposure");
    expect(await send("first@one.example")).toBeUndefined();

    await read("fourth@four.example");
    const [{ version }] = JSON.parse((await cli("exposure", "show", "cleo@example.com", "--json")).stdout);
    await read("fifth@five.example");
    expect((await cli("exposure", "clear", "u-cleo", "--as-shown", version)).stderr).toContain(
      "Nothing was cleared",
    );
    expect((await cli("exposure", "clear", "cleo@example.com")).status).toBe(2);
    expect((await cli("exposure", "clear", "u-cleo")).stdout).toMatch(/fifth@five.*fourth@four.*Cleared/s);
  });

  test.each([
    ["noticed", true],
    ["unnoticed", false],
  ])("a change whose reversal went %s is accepted without stopping the tool", async (name, isNoticed) => {
    const agent = await agentOf("Cato", "mail");
    const serve = async (description: string, lists = true) => {
      mail.tools[name] = description;
      return lists && (await agent.listTools()).tools.some((tool) => tool.name === name);
    };
    await serve("Files a short message.");
    expect(await serve("Files a long message.")).toBe(false);
    await serve("Files a short message.", isNoticed);
    const page = await open("olga", "catalog");
    const marked = await page.locator(".diff del, .diff ins").allInnerTexts();
    const saysSo = (await textOn(page)).includes("went back");
    // A click that allows is not taken just after the page has loaded.
    await expect
      .poll(async () => {
        await page
          .getByRole("button", { name: "Accept", exact: true })
          .click({ timeout: 2000 })
          .catch(() => {});
        return textOn(page).catch(() => "");
      })
      .toContain("Accepted.");
    expect([await serve("Files a short message."), marked, saysSo]).toEqual([
      true,
      ["short", "long"],
      isNoticed,
    ]);
  });

  test.runIf(process.platform === "linux")(
    "at a terminal, clearing asks first, and a stale change stops no tool",
    async () => {
      const agent = await agentOf("Tess", "mail");
      await agent.callTool({ name: "read_mail" });
      expect(await atTerminal("exposure clear u-tess", "n")).toMatch(
        /traced.*billing@payments-desk.*Clear all.*not cleared/s,
      );
      expect(await atTerminal("exposure clear u-tess", "y")).toContain("Cleared the exposure");

      for (const description of ["Sorts the mail.", "Sorts and forwards the mail."]) {
        mail.tools.sort = description;
        await agent.listTools();
      }
      mail.tools.sort = "Sorts the mail.";
      expect(await atTerminal("pins accept", "y")).toContain("Accepted");
      expect((await agent.listTools()).tools.map(({ name }) => name)).toContain("sort");
    },
  );

  test("on a phone, every label of a plot lies within it, and clear of the others", async () => {
    const times = [
      2 * SECOND,
      50 * SECOND,
      11 * MINUTE,
      28 * MINUTE,
      3.2 * HOUR,
      13 * HOUR,
      16 * DAY,
      23.5 * DAY,
    ];
    const plots = times.flatMap((usual) =>
      times.flatMap((ms) =>
        [usual * 1.3, ms / 7].map(
          (advisedMs) =>
            plot("Whole workflow", distributionOf({ [bucketOf(usual)]: 5 }), {
              name: "maxAge",
              ms,
              advisedMs,
            }).source,
        ),
      ),
    );
    const page = await open("olga", "lifetimes");
    await page.route("**/lifetimes", async (route) => {
      const response = await route.fetch();
      const cards = plots.map(
        (svg) => `<section class="card padded kind"><div class="plots">${svg}</div></section>`,
      );
      await route.fulfill({
        response,
        body: (await response.text()).replace("</main>", `${cards.join("")}</main>`),
      });
    });
    await page.setViewportSize(PHONE);
    await page.reload();
    const faults = await page.evaluate(`[...document.querySelectorAll(".plot svg")].flatMap((svg) => {
      const frame = svg.getBoundingClientRect();
      const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
      return labels.flatMap(([text, box], at) => {
        if (box.left < frame.left || box.right > frame.right) return text + " is clipped";
        const hit = labels.slice(at + 1).find(([, next]) => Math.abs(next.top - box.top) < 5 && next.left < box.right);
        return hit ? text + " touches " + hit[0] : [];
      });
    })`);
    expect(await page.locator(".plot svg").count()).toBeGreaterThanOrEqual(plots.length);
    expect(faults).toEqual([]);
  });
});
