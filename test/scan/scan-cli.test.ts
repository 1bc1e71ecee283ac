// biome-ignore-all lint/suspicious/noTemplateCurlyInString: clients write their variables that way
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import formats from "ajv-formats";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { startCarelessServer } from "../../src/app/demo/careless-server.js";
import type { Report } from "../../src/scan/scan.js";
import { atEnd, ROOT, realServer, runCli, scratch } from "../support/cli.js";
import { scriptShop } from "./source-fixtures.js";
import { shop, tool } from "./tools.js";

function folderWith(files: Record<string, string | object>): string {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  }
  return folder;
}

async function scanJson(cwd: string, args: string[], env?: Record<string, string>) {
  const { status, stdout, stderr } = await runCli(["scan", "--format", "json", ...args], { cwd, env });
  const report: Report = JSON.parse(stdout);
  return { status, stdout, stderr, ...report };
}

async function careless(acceptsToken: (token: string) => boolean) {
  const server = await startCarelessServer(acceptsToken);
  atEnd(server.close);
  return server;
}

const cwd = folderWith({
  "shop.json": { tools: shop },
  "reply.json": `\uFEFF${JSON.stringify({ jsonrpc: "2.0", id: 1, result: { tools: shop } })}`,
  "clock.json": { tools: [tool("get_time")] },
  "my src/server.ts": scriptShop["server.ts"],
  "broken.json": '{"tools": [',
  "other.json": { name: "not a catalog" },
  "empty/README": "",
});
const [node = "", ...memory] = realServer("@modelcontextprotocol/server-memory/dist/index.js");

describe("handleguard scan", () => {
  it("does not call clean what it read only in part", async () => {
    const folder = folderWith({
      "page.json": { result: { tools: [tool("get_time")], nextCursor: "2" } },
      "garbled/server.py": "def (:\n  @@@ <<<<<<< HEAD\n))) class\n",
      "rust/main.rs": "use rmcp::ServiceExt;",
      "rust/lint.js": "export default {};",
      "fine/other.rs": "fn main() {}",
      "fine/lint.js": "export default {};",
      "list.json": [tool("get_time")],
    });
    const { status, targets } = await scanJson(folder, ["page.json", "garbled", "rust", "fine", "list.json"]);
    expect(targets.map((target) => target.status)).toEqual([
      "partial",
      "partial",
      "partial",
      "scanned",
      "scanned",
    ]);
    expect(status).toBe(1);
    const { stdout } = await runCli(["scan", "fine"], { cwd: folder });
    expect(stdout).toContain("No tool handler was recognised");
    expect((await runCli(["scan", "list.json", "-o", "no/such/file"], { cwd: folder })).status).toBe(2);
  });

  it("draws each handle's flow, and exits by --fail-on", async () => {
    const { status, stdout } = await runCli(["scan", "shop.json"], { cwd });
    expect(status).toBe(1);
    expect(stdout).toMatch(/create_basket ──▶ basket_id\n +├─ use +▶ add_item and remove_from_basket\n/);
    expect((await scanJson(cwd, ["reply.json", "--fail-on", "never"])).status).toBe(0);
    expect(await scanJson(cwd, ["clock.json", "--fail-on", "low"])).toMatchObject({
      status: 0,
      findings: [],
    });
    expect((await runCli(["scan"], { cwd })).status).toBe(2);
  });

  it("never reports what it could not read as clean", async () => {
    const args = [
      "missing.json",
      "broken.json",
      "other.json",
      "empty",
      "--fail-on",
      "never",
      "--",
      node,
      "-e",
      "0",
    ];
    const { status, targets } = await scanJson(cwd, args);
    expect([status, ...targets.map((target) => target.status)]).toEqual([1, ...Array(5).fill("unread")]);
    const { stdout } = await runCli(["scan", "broken.json"], { cwd });
    expect(stdout).toContain("NOT READ Line 1 is not valid JSON");
    expect(stdout).not.toMatch(/No findings|0 findings/);
  });

  it("reads a URL and a command, calls no tool, and keeps credentials out of the report", async () => {
    const server = await careless((token) => token === "s3cret");
    const report = await scanJson(cwd, [
      `${server.url}?key=s3cret`,
      "--header",
      "Authorization: Bearer s3cret",
      "--",
      node,
      ...memory,
    ]);
    expect(report.targets.map(({ status }) => status)).toEqual(["scanned", "scanned"]);
    expect(report.handles).toMatchObject([
      { argument: "basket_id", mintedBy: ["create_basket"], usedBy: ["add_item", "view_basket", "checkout"] },
    ]);
    expect([server.baskets.size, report.stdout.includes("s3cret")]).toEqual([0, false]);
    expect((await scanJson(cwd, [server.url])).targets[0]?.errors[0]).toContain("wants credentials");
  });

  it("runs a config's command, or sends its variables, only with consent", async () => {
    const sent: string[] = [];
    const { url } = await careless((token) => sent.push(token) > 0);
    const mcpServers = {
      marker: { command: node, args: ["-e", "fs.writeFileSync('started', '')"] },
      shop: { url, headers: { Authorization: "Bearer ${SECRET}" } },
    };
    const home = folderWith({ ".mcp.json": { mcpServers } });
    const env = {
      SECRET: "mine",
      HOME: home,
      XDG_CONFIG_HOME: home,
      CLAUDE_CONFIG_DIR: home,
      COPILOT_HOME: home,
    };

    const refused = await scanJson(home, ["--clients"], env);
    expect(refused.targets.map(({ errors }) => errors[0])).toEqual(
      Array(2).fill(expect.stringContaining("--trust-config")),
    );
    expect([refused.status, existsSync(join(home, "started")), sent]).toEqual([1, false, []]);

    const allowed = await scanJson(home, [".mcp.json", "--trust-config"], env);
    expect([existsSync(join(home, "started")), sent[0], allowed.handles[0]?.target]).toEqual([
      true,
      "mine",
      ".mcp.json#shop",
    ]);
  });

  it("does not send --header to a config's servers", async () => {
    const sent = new Set<string>();
    const { url } = await careless((token) => !!sent.add(token));
    await scanJson(folderWith({ "mcp.json": { servers: { shop: { url } } } }), [
      "mcp.json",
      "--header",
      "Authorization: Bearer x",
    ]);
    expect([...sent]).toEqual([""]);
  });

  it("counts only new findings against a baseline, and wants a reason for a suppression", async () => {
    const folder = folderWith({ "shop.json": { tools: shop } });
    await runCli(["scan", "shop.json", "--format", "json", "--output", "base.json"], { cwd: folder });
    writeFileSync(
      join(folder, "shop.json"),
      JSON.stringify({ tools: [...shop, tool("login", "", { password: "" })] }),
    );
    const { findings } = await scanJson(folder, ["./shop.json", "--baseline", "base.json"]);
    expect(findings.map(({ rule }) => rule)).toEqual(["secret-in-argument"]);

    const args = ["shop.json", "--baseline", "base.json", "--suppressions", "ok.txt"];
    writeFileSync(
      join(folder, "ok.txt"),
      `# reviewed\r\n${findings[0]?.id} a test account\r\n000000000000 gone\r\n`,
    );
    const suppressed = await scanJson(folder, args);
    expect(suppressed).toMatchObject({
      status: 0,
      findings: [],
      stderr: expect.stringContaining("000000000000 matches no"),
    });
    expect(suppressed.suppressed.map((finding) => finding.suppressed?.reason)).toContain("a test account");
    writeFileSync(join(folder, "ok.txt"), `${findings[0]?.id}\n`);
    expect(await runCli(["scan", ...args], { cwd: folder })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("reason"),
    });
  });

  it.each(["text", "json", "sarif"])("lets no server's text control the terminal, in %s", async (format) => {
    const evil = "\u001b[2J\u009b1m\r\u202e\n::error::x";
    const tools = [
      tool(`open_session${evil}`),
      tool(`close_session`, "", { [`${evil}session_id`]: "", session_id: "" }),
      tool("list_sessions", `All${evil}`),
      tool(`delete${evil}`, "", {}, { annotations: { readOnlyHint: true } }),
    ];
    const { stdout } = await runCli(["scan", "evil.json", "--explain", "--format", format], {
      cwd: folderWith({ "evil.json": { tools } }),
    });
    expect(stdout).toContain("[2J");
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(stdout).not.toMatch(/^\s*::/m);
  });

  it("as the GitHub Action, writes SARIF that its schema accepts", () => {
    const { run } = parse(readFileSync(join(ROOT, "action.yml"), "utf8")).runs.steps.at(-1);
    const env = {
      ...process.env,
      GITHUB_ACTION_PATH: ROOT,
      TARGETS: "shop.json\nmy src\n$(touch oops)\n",
      FAIL_ON: "high",
      SARIF_FILE: "out.sarif",
    };
    expect(spawnSync("bash", ["-eo", "pipefail", "-c", run], { cwd, env }).status).toBe(1);
    expect(existsSync(join(cwd, "oops"))).toBe(false);

    const sarif = JSON.parse(readFileSync(join(cwd, "out.sarif"), "utf8"));
    const {
      $schema: _,
      id: __,
      ...schema
    } = createRequire(import.meta.url)("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
    const validate = formats.default(new Ajv({ strict: false, unicodeRegExp: false })).compile(schema);
    expect(validate(sarif) || validate.errors).toBe(true);
    expect(validate({ ...sarif, runs: [{}] })).toBe(false);
    expect(sarif.runs[0].invocations[0].executionSuccessful).toBe(false);
    expect(JSON.stringify(sarif.runs[0].results)).toContain(
      '{"uri":"my%20src/server.ts"},"region":{"startLine":9}',
    );

    const { results, tool } = sarif.runs[0];
    for (const { fullDescription } of tool.driver.rules) expect(fullDescription.text).toMatch(/^.{40,1000}$/);
    // Code scanning shows the severity of the rule, and not the result's own.
    expect(results).toContainEqual(
      expect.objectContaining({ ruleId: "predictable-id/high", level: "error" }),
    );
    expect(tool.driver.rules).toContainEqual(
      expect.objectContaining({
        id: "predictable-id/high",
        properties: { tags: ["security"], "security-severity": "8.0" },
      }),
    );
    const fingerprintOf = (result: typeof results) => result.partialFingerprints.primaryLocationLineHash;
    const first = results.find(({ ruleId }: { ruleId: string }) => ruleId === "unowned-state");
    const source = join(cwd, "my src/server.ts");
    writeFileSync(source, `\uFEFF\n\n${readFileSync(source, "utf8")}`.replaceAll("\n", "\r\n\t"));
    writeFileSync(join(cwd, "reviewed.txt"), `${first.partialFingerprints["handleguard/v1"]} One user only.`);
    spawnSync("bash", ["-eo", "pipefail", "-c", run], { cwd, env: { ...env, SUPPRESSIONS: "reviewed.txt" } });
    const later = JSON.parse(readFileSync(join(cwd, "out.sarif"), "utf8"));
    expect(validate(later) || validate.errors).toBe(true);
    expect(later.runs[0].results.at(-1)).toMatchObject({
      locations: [{ physicalLocation: { region: { startLine: 11 } } }],
      partialFingerprints: { primaryLocationLineHash: expect.stringMatching(/^\w{12}:1$/) },
      suppressions: [{ kind: "external", status: "accepted", justification: "One user only." }],
    });
    expect(fingerprintOf(later.runs[0].results.at(-1))).toBe(fingerprintOf(first));
  });
});
