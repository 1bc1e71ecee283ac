import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { onTestFinished } from "vitest";
import { atEnd } from "../support/cli.js";
import { program } from "../support/programs.js";

export const CHROMIUM = program("chromium", "the console's tests in a browser");

export async function launch(): Promise<Browser> {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"];
  const browser = await chromium.launch({ executablePath: CHROMIUM, args });
  atEnd(() => browser.close());
  return browser;
}

/** A tab with cookies of its own. `trouble` lists script errors, dialogs, breaches of the policy and foreign requests. */
export async function openTab(browser: Browser, options?: BrowserContextOptions) {
  const context = await browser.newContext(options);
  onTestFinished(() => context.close());
  const page = await context.newPage();
  const trouble: string[] = [];
  page.on("pageerror", ({ message }) => trouble.push(message));
  page.on("dialog", (dialog) => {
    trouble.push(dialog.message());
    return dialog.dismiss();
  });
  page.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && trouble.push(message.text()),
  );
  page.on(
    "request",
    (request) => new URL(request.url()).hostname !== "127.0.0.1" && trouble.push(request.url()),
  );
  return { page, trouble };
}
