import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { findingsOf } from "../../src/scan/finding.js";
import { parseCode } from "../../src/scan/source/parse.js";
import { checkSources, scanTree } from "../../src/scan/source/tree.js";
import { FLOW_FIXTURES, mailbox } from "./flow-fixtures.js";
import { GO_FIXTURES, goShop } from "./go-fixtures.js";
import { FIXTURES, scriptShop } from "./source-fixtures.js";
import { TWINS } from "./twins.js";

const check = (files: Record<string, string>) =>
  findingsOf(checkSources(Object.entries(files).map(([path, text]) => parseCode(path, text))).drafts, ".");
const rulesIn = (files: Record<string, string>) => check(files).map(({ rule }) => rule);

describe("source rules", () => {
  it.each([...FIXTURES, ...FLOW_FIXTURES, ...GO_FIXTURES])("$rule: $name", ({ rule, files, fix }) => {
    const corrected = Object.entries(files).map(([path, text]) => [
      path,
      fix.reduce((code, [from, to]) => code.replace(from, () => to), text),
    ]);
    expect(rulesIn(files)).toContain(rule);
    expect(rulesIn(Object.fromEntries(corrected))).not.toContain(rule);
  });

  it.each(TWINS)("$rule: $name", ({ rule, faulty, safe }) => {
    expect(rulesIn(faulty)).toContain(rule);
    expect(rulesIn(safe)).not.toContain(rule);
  });

  it.each([
    ["unowned-state", "a closure over a map", "high"],
    ["unowned-state", "a map that is injected", "high"],
    ["session-id-reliance", "the header, read in a tool's helper", "medium"],
    ["token-passthrough", "a header that a setting names", "high"],
    ["token-passthrough", "headers that the environment names", "medium"],
    ["token-passthrough", "middleware that keeps headers", "medium"],
    ["token-passthrough", "a chain of dependencies", "high"],
    ["token-passthrough", "a key in a header of the service's own", "medium"],
  ])("rates %s in %s %s", (rule, name, severity) => {
    const twin = TWINS.find((one) => one.rule === rule && one.name === name);
    expect(check(twin?.faulty ?? {}).filter((finding) => finding.rule === rule)).toMatchObject([
      { severity },
    ]);
  });

  it("does not take a map for shared if a library may make one for each request", () => {
    const built = (use: string) =>
      check({ "a.ts": `function build() {${scriptShop["server.ts"]}}\n${use}` })[0];
    expect(built("listen(build());")).toMatchObject({ rule: "unowned-state", severity: "high" });
    expect(built("listen(build()); createMcpHandler(build);")).toMatchObject({
      rule: "unowned-state",
      severity: "medium",
    });
  });

  it("gets past a constructor without brackets", () => {
    const code = scriptShop["server.ts"].replace(
      "baskets.get(basket_id)",
      "baskets.get(basket_id) ?? (new shop.Empty).basket()",
    );
    expect(rulesIn({ "a.ts": `${code}\nconst made = (new shop.Empty).open(); made();` })).toContain(
      "unowned-state",
    );
  });

  it("points at the line, past characters of any width", () => {
    const [finding] = check({ "a.ts": `// é€🙂${scriptShop["server.ts"]}` });
    expect(finding).toMatchObject({ rule: "unowned-state", severity: "high", file: "a.ts", line: 9 });
    expect(finding?.evidence).toEqual(["const basket = baskets.get(basket_id);"]);
  });

  it("reads JavaScript that is not valid TypeScript", () => {
    expect(parseCode("a.js", "let abstract = 1; abstract\nrun();").garbled).toBe(0);
  });

  it("keeps a finding's id when its line moves", () => {
    const ids = (text: string) => check({ "a.ts": text }).map(({ id }) => id);
    expect(ids(`\n\n${scriptShop["server.ts"]}`)).toEqual(ids(scriptShop["server.ts"]));
  });

  it("rates a server with one user lower", () => {
    const severities = check({ ...scriptShop, "main.ts": "serveStdio(factory);" }).map(
      ({ severity }) => severity,
    );
    expect(severities).toContain("medium");
    expect(severities).not.toContain("high");
  });

  it("rates a chosen identity by who can call", () => {
    const over = (transport: string) =>
      check({ ...mailbox, "tools.py": mailbox["tools.py"].replace("streamable-http", transport) });
    expect(over("streamable-http")).toMatchObject([{ severity: "high", file: "tools.py", line: 5 }]);
    expect(over("stdio")).toMatchObject([{ severity: "low" }]);
  });

  it("points into the Go package that holds the state", () => {
    expect(check(goShop)[0]).toMatchObject({
      rule: "unowned-state",
      severity: "high",
      file: "baskets/shelf.go",
      line: 14,
    });
  });

  it("rates a sink lower when only a helper's result reaches it, and not at all when the helper escapes", () => {
    const page = (value: string) => ({
      "app.js": `const row = (item) => "<li>" + ${value};\napp.ontoolresult = (result) => { list.innerHTML = result ? row(result) : ""; };`,
    });
    expect(check(page("item.title"))).toMatchObject([{ rule: "app-html-sink", severity: "medium" }]);
    expect(check(page("escapeHtml(item.title)"))).toEqual([]);
  });

  it("does not mix up the callers of a shared helper", () => {
    const code = (token: string) => ({
      "a.ts": `const tidy = (text) => text.trim();
        const seen = (req) => tidy(req.headers.authorization);
        const call = (req) => fetch(API, { headers: { authorization: ${token} } });`,
    });
    expect(rulesIn(code("seen(req)"))).toEqual(["token-passthrough"]);
    expect(rulesIn(code("tidy(SERVICE_KEY)"))).toEqual([]);
  });

  it("follows a map that is handed to a function", () => {
    const code =
      "decks = {}\ndef register(app, held):\n    @app.tool()\n    def edit(deck_id):\n        held[deck_id] = held[deck_id].copy()\nregister(app, decks)\n";
    expect(rulesIn({ "a.py": code })).toContain("unowned-state");
  });

  it("finds the faults of the demo's careless server, whose state is in a closure", () => {
    const code = readFileSync("src/app/demo/careless-server.ts", "utf8");
    expect(rulesIn({ "a.ts": code })).toEqual(["unowned-state", "predictable-id", "no-expiry"]);
  });

  it("reads past a zero and no-break spaces, and says that it cannot read UTF-16", () => {
    const folder = mkdtempSync(join(tmpdir(), "scan-"));
    const code = scriptShop["server.ts"];
    writeFileSync(join(folder, "zero.ts"), `const separator = "\0";\n${code.replaceAll(" ", "\u00a0")}`);
    writeFileSync(join(folder, "wide.ts"), `\uFEFF${code}`, "utf16le");
    const { drafts, unread } = scanTree(folder);
    rmSync(folder, { recursive: true });
    expect(drafts.map(({ rule }) => rule)).toContain("unowned-state");
    expect(unread).toEqual([expect.stringContaining("wide.ts: it is not UTF-8")]);
  });

  it("takes a sweep that compares an age for an expiry", () => {
    const code = `${scriptShop["server.ts"]}
      const drop = (id) => baskets.delete(id);
      server.registerTool("discard", {}, async ({ basket_id }) => drop(basket_id));`;
    const sweep =
      "function check() { for (const [id, age] of ages) if (age > limit) (async () => drop(id))(); }";
    expect(rulesIn({ "a.ts": code })).toContain("no-expiry");
    expect(rulesIn({ "a.ts": `${code}\n${sweep}` })).not.toContain("no-expiry");
  });

  it("follows a method with a map's name into the class of a field", () => {
    const files = {
      "shelf.ts": `export class Shelf {
        items = new Map();
        get(name) { return this.items.get(name); }
        set(name, item) { this.items.set(name, item); } }`,
      "server.ts": `class Link {
        constructor() { this.sessions = new Shelf(); }
        open(name) { this.sessions.set(name, {}); }
        read(name) { return this.sessions.get(name); } }
        server.tool("open", {}, ({ name }) => link.open(name));
        server.tool("read", {}, ({ name }) => link.read(name));`,
    };
    expect(check(files)).toContainEqual(expect.objectContaining({ rule: "unowned-state", file: "shelf.ts" }));
  });

  it("leaves alone comments, strings, tables, caches and unrelated randomness", () => {
    const code = `
      // baskets.get(basket_id); jwt.verify(token, key)
      const units = new Map([["m", 1]]), weatherCache = new Map();
      server.tool("weather", shape, async ({ cityId, unitName }) => {
        const seen = new Map(), delay = Math.random() * 100, requestId = Date.now();
        seen.set(cityId, "jwtVerify(token, keys)");
        weatherCache.set(cityId, seen.get(cityId));
        return weatherCache.get(cityId) * units.get(unitName);
      });`;
    expect(rulesIn({ "a.ts": code })).toEqual([]);
  });
});
