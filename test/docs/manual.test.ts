// The manual stays true: its links lead somewhere, and its snippets load, parse and run.
import { execFile, spawn } from "node:child_process";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, normalize } from "node:path";
import { promisify } from "node:util";
import { Command } from "commander";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { parseConfig } from "../../src/app/config/load.js";
import { configSchema } from "../../src/app/config/schema.js";
import { objectOf } from "../../src/core/json.js";
import { atEnd, CLI, end, envFor, ROOT, runCli, scratch } from "../support/cli.js";
import { connectHttp } from "../support/clients.js";
import { freePort } from "../support/databases.js";
import { startShop } from "../support/shop.js";
import { PAGES, read, snippets } from "./manual.js";

const withoutCode = (page: string) => read(page).replace(/^```.*?^```/gms, "");
const unindented = (code: string) => code.replace(/^ +/gm, "");

function anchorsOf(page: string): string[] {
  const headings = [...withoutCode(page).matchAll(/^#+ (.*)/gm)].map(([, heading = ""]) =>
    heading.toLowerCase(),
  );
  return headings.map((heading) => heading.replace(/[^\w -]/g, "").replaceAll(" ", "-"));
}

const program = new Command().enablePositionalOptions();
for (const file of readdirSync(join(ROOT, "src/cli")).filter(
  (name) => !["main.ts", "hook-main.ts", "launch.ts"].includes(name),
))
  (await import(join(ROOT, "src/cli", file))).default?.(program);

describe.each(PAGES)("%s", (page) => {
  it("links only to files and headings that exist", () => {
    const links = [...withoutCode(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
    const broken = links.filter(([, path, anchor]) => {
      const target = path ? normalize(join(dirname(page), path)) : page;
      return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });

  it("has configurations that load", () => {
    const shaped: Record<PropertyKey, string> = {
      STORE_URL: "redis://store",
      WEBHOOK_SECRET: `whsec_${"A".repeat(32)}`,
    };
    const env = new Proxy({}, { get: (_env, name) => shaped[name] ?? "secret" });
    for (const { code } of snippets(page, "yaml")) {
      const keys = Object.keys(objectOf(parse(code.replaceAll("${", "$"), { logLevel: "silent" })));
      if (keys.some((key) => key in configSchema.shape && key !== "url"))
        expect(() => parseConfig(code, page, { env })).not.toThrow();
    }
  });

  it("names only commands and options that exist", () => {
    const lines = [...read(page).matchAll(/(?:^|[`(]|\$ )handleguard ([a-z]+)((?: [^\n`#|]*)?)/gm)];
    const inCode = [
      ...snippets(page, "sh").map(({ code }) => code),
      ...(read(page).match(/`[^`\n]+`/g) ?? []),
    ];
    for (const [line, name, rest = ""] of lines.filter(([line]) =>
      inCode.some((code) => code.includes(line)),
    )) {
      const command = program.commands.find((known) => known.name() === name);
      const options = command ? [command, ...command.commands].flatMap((each) => each.options) : [];
      expect(command, line).toBeDefined();
      for (const flag of rest.split(" -- ")[0]?.match(/--[a-z-]+/g) ?? [])
        expect([...options.map(({ long }) => long), "--help"], line).toContain(flag);
    }
  });

  it("never sends the reader to a registry for the package, which is not published", () => {
    expect(read(page)).not.toMatch(/(?:npx|npm (?:i|install)) (?:-\S+ )*handleguard(?![-\w])/);
  });
});

it("lists every page in the README, and every command in the reference", () => {
  for (const page of PAGES.filter((name) => /^docs\/[^/]+$/.test(name)))
    expect(read("README.md")).toContain(page);
  for (const command of program.commands) expect(read("docs/commands.md")).toContain(`\`${command.name()}`);
});

it("cuts each TypeScript snippet, outside the rules' pages, from an example that the tests run", () => {
  const all = PAGES.filter((page) => !page.includes("rules/")).flatMap((page) => snippets(page, "ts"));
  expect(all).not.toHaveLength(0);
  for (const { code, source = "" } of all) {
    expect(source, code).toMatch(/^examples\//);
    expect(unindented(read(source))).toContain(unindented(code));
  }
});

it("shows in the README what the demo really prints", async () => {
  const { stdout } = await runCli(["demo"]);
  const shown = snippets("README.md", "text")[0]?.code.trim().split("\n\n") ?? [];
  expect(shown).toHaveLength(2);
  for (const attack of shown) expect(stdout).toContain(attack);
});

it("gets the gateway running by the words of its first run", async () => {
  const [cwd, shop, port] = [scratch(), await startShop(), await freePort()];
  const [{ code: config = "" } = {}] = snippets("docs/gateway.md", "yaml");
  const [start = "", look = ""] = snippets("docs/gateway.md", "sh").map(({ code }) => code);
  const here = config.replace("8787", `${port}`).replace("http://127.0.0.1:9001/mcp", shop.url);
  writeFileSync(join(cwd, "handleguard.yaml"), here);
  writeFileSync(join(cwd, "handleguard"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, {
    mode: 0o755,
  });
  const options = { cwd, env: envFor(scratch(), { PATH: cwd + delimiter + process.env.PATH }) };

  const script = start.replace("handleguard serve", 'echo "token $TOKEN"; exec handleguard serve');
  const shell = spawn("sh", ["-ec", script], options);
  atEnd(() => end(shell, "SIGTERM"));
  let output = "";
  shell.stdout.on("data", (text) => {
    output += text;
  });
  await expect.poll(() => output, { timeout: 60_000 }).toContain(`http://127.0.0.1:${port}/shop/mcp`);
  const client = await connectHttp(`http://127.0.0.1:${port}/shop/mcp`, /token (\S+)/.exec(output)?.[1], {
    era: 2025,
  });
  await client.callTool({ name: "create_basket" });
  const { stdout } = await promisify(execFile)("sh", ["-ec", look], options);
  expect(stdout).toMatch(/alice +shop +basket/);
  expect(stdout).toContain('"event":"handle.bound"');
});
