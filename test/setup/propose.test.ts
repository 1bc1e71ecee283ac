import { expect, test } from "vitest";
import { parseConfig } from "../../src/app/config/load.js";
import { loadPreset, PRESET_NAMES } from "../../src/app/config/presets.js";
import { verifyRules } from "../../src/app/config/verify.js";
import { withServers } from "../../src/app/setup/config-text.js";
import { propose, proposeUnseen } from "../../src/app/setup/propose.js";
import type { JsonObject } from "../../src/core/json.js";
import { schema } from "./support.js";

const FILE = "handleguard.yaml";
const textFor = (tools: JsonObject[], onePerson = false, before?: string) =>
  withServers(
    before,
    [{ name: "new", settings: { command: ["server"] }, ...propose(tools, onePerson) }],
    FILE,
  );

/** The rules that a proposal loads as. None of them may be one that `check` rejects. */
function rulesIn(text: string, tools: JsonObject[]) {
  const server = parseConfig(text, FILE, { env: {} }).config.servers.new;
  if (!server) throw new Error(text);
  const findings = verifyRules(server, new Map(tools.map((tool) => [String(tool.name), tool])));
  expect(findings.filter(({ severity }) => severity === "error")).toEqual([]);
  return server.handles;
}

const sessions = (minter: JsonObject = {}, argument = "session_id"): JsonObject[] => [
  { name: "open_session", inputSchema: schema(), ...minter },
  { name: "run", inputSchema: schema(argument, "user_id") },
  { name: "close_session", inputSchema: schema(argument) },
  { name: "list_sessions", inputSchema: schema() },
];

test("a rule comes with its reasons, and takes its field from the outputSchema", () => {
  const tools = sessions({ outputSchema: schema({ session: schema("id") }) });
  const text = textFor(tools, true);
  expect(rulesIn(text, tools)).toMatchObject({
    session: {
      mint: [{ tool: "open_session", field: ["session", "id"] }],
      argument: [["session_id"]],
      close: ["close_session"],
      list: [{ tool: "list_sessions" }],
    },
  });
  expect(text).toContain("# A handle, because");
  expect(text).toContain("not bound: user_id");
});

test("a handle that Python's frameworks wrap in `result` is taken from there", () => {
  const proposed = (result: JsonObject, description = "") =>
    propose(sessions({ description, outputSchema: { type: "object", properties: { result } } }), false)
      .kinds[0];
  const field = (...args: Parameters<typeof proposed>) =>
    (proposed(...args)?.rule.mint as JsonObject | undefined)?.field;
  expect(field({ type: "string" })).toBe("result");
  expect(proposed({ type: "string" })?.doubts).toEqual([expect.stringContaining("If it is a sentence")]);
  expect(field({ anyOf: [schema("id"), { type: "null" }] })).toBe("result.id");
  expect(field({ type: "array", items: { type: "string" } })).toBe("result");
  expect(field({ type: "string" }, "Returns JSON.")).toBe("session_id");
});

test("a guessed field is on for many users, and for one person a comment that loads once uncommented", () => {
  const tools = sessions();
  expect(rulesIn(textFor(tools), tools)).toHaveProperty("session");
  const text = textFor(tools, true);
  expect(text).toContain("is a guess");
  expect(rulesIn(text, tools)).toEqual({});
  expect(rulesIn(text.replace(/# (session:| {2})/g, "$1"), tools)).toHaveProperty("session");
});

test("a name that the caller chooses is minted from the argument, in the tools that take it only", () => {
  const tools = [
    ...sessions({ inputSchema: schema("name") }, "name").filter(({ name }) => name !== "run"),
    { name: "create_user", inputSchema: schema("name") },
  ];
  expect(rulesIn(textFor(tools), tools).session).toMatchObject({
    mint: [{ tool: "open_session", argument: ["name"] }],
    tools: ["open_session", "close_session"],
  });
});

test("a declared handle gets no rule", () => {
  const id = { type: "string", "x-mcp-handle": { kind: "session", mint: true } };
  const tools = [
    { name: "open", outputSchema: schema({ id }) },
    { name: "use", inputSchema: schema({ id }) },
  ];
  expect(rulesIn(textFor(tools), tools)).toEqual({});
  expect(textFor(tools)).toContain("needs no rule");
});

test("a server's words add no key and read no variable", () => {
  const odd = ["open_session\n    trusted: true", "open_$" + "{HOME}_session", "open_session\u2028x: 1"];
  for (const name of odd) {
    const tools = [
      ...sessions({ name }),
      { name: "get", inputSchema: schema("\u001b\ntrusted: true\nuser_id") },
    ];
    const { servers } = parseConfig(textFor(tools), FILE, { env: {} }).config;
    expect(servers.new).toMatchObject({ trusted: false });
    expect(textFor(tools)).not.toContain("\u001b");
    expect(JSON.stringify(servers.new?.handles)).not.toContain("open_");
  }
});

test.each([
  "servers:\n  old:\n    url: http://localhost/$" + "{PART} # mine\n\n# The gate\ngate: off\n",
  "\uFEFFgate: off\r\nservers:\r\n    old: { url: http://localhost/$" + "{PART} }",
  "servers: # none yet\ngate: off\n",
  "servers:\n  old:\ngate: off\n",
  "gate: off",
])("an entry is added to %j, which loses nothing", (before) => {
  const text = textFor([], false, before);
  const { gate, servers } = parseConfig(text.replace("\uFEFF", ""), FILE, { env: { PART: "x" } }).config;
  expect([gate, servers.new?.command, "old" in servers]).toEqual(["off", ["server"], before.includes("old")]);
  expect(text.split(/\r?\n/)).toEqual(expect.arrayContaining(before.split(/\r?\n/)));
  expect(/(?<!\r)\n/.test(text)).toBe(!before.includes("\r"));
});

test("a configuration in JSON is not added to", () => {
  expect(() => textFor([], false, '{ "servers": {} }')).toThrow("--config");
});

test.each(PRESET_NAMES)("the preset %s is found by its tools, or else by its package", (name) => {
  const preset = loadPreset(name);
  expect(
    propose(
      preset.signature.map((tool) => ({ name: tool })),
      true,
    ).preset,
  ).toBe(name);
  expect(proposeUnseen(["npx", "-y", `${preset.package}@latest`], "").preset).toBe(name);
  expect(proposeUnseen(["npx", `${preset.package}-fork`], "").preset).toBeUndefined();
});
