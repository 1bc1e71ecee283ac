import { expect, test } from "vitest";
import { parseConfig } from "../../src/app/config/load.js";
import { refusalOf } from "../support/clients.js";
import { guardOver, text } from "../support/guard.js";

const NAMES = ["delete_file", "delete_draft", "get_file", "get_draft", "send_mail"];

async function refused(tools: object, names = NAMES): Promise<string[]> {
  const handlers = Object.fromEntries(NAMES.map((name) => [name, () => text("Done.")]));
  const { request } = await guardOver({ files: { tools: handlers, config: { tools } } });
  const found = [];
  for (const name of names) {
    const { result } = await request("alice", "tools/call", { name });
    if (refusalOf(result)) found.push(name);
  }
  return found;
}

const [deny, allow] = [{ policy: "deny" }, { policy: "allow" }];

test.each<[string, object, string[]]>([
  ["a pattern", { "delete_*": deny }, ["delete_file", "delete_draft"]],
  ["one with two stars", { "*e*_file": deny }, ["delete_file", "get_file"]],
  ["a name before a pattern", { "delete_*": deny, delete_draft: allow }, ["delete_file"]],
  [
    "a pattern's key that more specific rules do not set",
    { "delete_*": deny, delete_file: { private: true }, "delete_d*": { readOnly: false } },
    ["delete_file", "delete_draft"],
  ],
  [
    "a pattern's key that a misspelt rule does not set",
    { "send_*": { policy: "ask" }, "send-mail": { destinations: ["a@example.com"] } },
    ["send_mail"],
  ],
  ["the more specific pattern", { "get_*": allow, "*": deny }, ["delete_file", "delete_draft", "send_mail"]],
  ["the stricter of two equals", { "get_f*": allow, "*_file": deny }, ["delete_file", "get_file"]],
  ["another letter case", { Delete_File: deny }, ["delete_file"]],
  ["a slip of the pen", { delete_fiel: deny, "send-mail": { policy: "ask" } }, ["delete_file", "send_mail"]],
  ["a client's name for the tool", { mcp__files__send_mail: deny }, ["send_mail"]],
  [
    "its name at /mcp",
    { files__send_mail: deny, mcp__handleguard__files__get_file: deny },
    ["get_file", "send_mail"],
  ],
  ["a tool that the server lacks, and nothing like it", { drop_table: deny }, []],
])("rules with %s", async (_name, tools, expected) => {
  expect(await refused(tools)).toEqual(expected);
});

test("a denied tool is denied under another spelling", async () => {
  const spellings = ["DELETE_FILE", " delete_file", "delete-file"];
  expect(await refused({ delete_file: deny }, spellings)).toEqual(spellings);
});

test.each([
  ['tools:\n      "delete_.*": { policy: deny }', 5],
  ['tools:\n      "delete_{a,b}": { policy: deny }', 5],
  ['tools:\n      "a, b": { policy: deny }', 5],
  ["handles:\n      job:\n        mint: { tool: a, field: b }\n        argument: b\n        tools: get_*", 8],
])("a rule that could never match names its line: %s", (entry, line) => {
  const file = `servers:\n  files:\n    command: [node]\n    ${entry}\n`;
  expect(() => parseConfig(file, "f.yaml", { env: {} })).toThrow(new RegExp(`f\\.yaml:${line}\\b.*\\*`));
});
