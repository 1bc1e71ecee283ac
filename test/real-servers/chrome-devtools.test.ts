import { expect, test } from "vitest";
import { realServer } from "../support/cli.js";
import { textOf } from "../support/clients.js";
import { program } from "../support/programs.js";
import { firstMatch, loopbackSite, stage, type User } from "./stage.js";

const chromium = program("chromium", "the test of chrome-devtools-mcp");

test.skipIf(!chromium)("a page, a line in a list of everybody's pages, is its opener's alone", async () => {
  const site = await loopbackSite(
    "text/html",
    (path) => `<title>${path.slice(1)}</title><button>Buy</button>`,
  );
  const command = realServer(
    "chrome-devtools-mcp/out/Default/gen/src/bin/chrome-devtools-mcp.js",
    ...["--headless", "--isolated", `--executablePath=${chromium}`],
    ...["--no-usage-statistics", "--no-performance-crux"],
    // Chromium's own sandbox does not start in a container. No name resolves, so it cannot call home.
    "--chromeArg=--no-sandbox",
    "--chromeArg=--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  );
  const env = { CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1", CHROME_DEVTOOLS_MCP_NO_CONFIG_DISCOVERY: "1" };
  const real = await stage(command, { preset: "chrome-devtools", env });
  const [alice, bob] = [await real.user("alice"), await real.user("bob", 2026)];
  const open = async (user: User, title: string, isolatedContext: string) =>
    textOf(await user.call("new_page", { url: `${site}/${title}`, isolatedContext, timeout: 60_000 }));

  const pageId = Number(firstMatch(await open(alice, "payroll", "work"), /^(\d+): payroll/m));
  const opened = await open(bob, "weather", "home");
  const own = Number(firstMatch(opened, /^(\d+): weather/m));

  await real.expectStopped(() => bob.call("take_snapshot", { pageId }));
  await real.expectStopped(() => bob.call("close_page", { pageId }));
  await real.expectStopped(() => bob.call("new_page", { url: site, isolatedContext: "work" }));
  const listings = [
    opened,
    textOf(await bob.call("list_pages")),
    textOf(await bob.call("select_page", { pageId: own })),
    textOf(await bob.call("navigate_page", { pageId: own, type: "reload" })),
  ];
  for (const listing of listings) {
    expect(listing.match(/^\d+(?=: )/gm)).toEqual([String(own)]);
    expect(listing).not.toContain("payroll");
  }

  const uid = firstMatch(textOf(await alice.call("take_snapshot", { pageId })), /uid=(\w+) button "Buy"/);
  expect(textOf(await alice.call("click", { pageId, uid }))).toContain("Successfully clicked");
  expect(textOf(await alice.call("close_page", { pageId }))).not.toContain("weather");

  await real.expectRecognised();
});
