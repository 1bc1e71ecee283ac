// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the configuration's own variables
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadConfig, parseConfig } from "../../src/app/config/load.js";
import { requireServable } from "../../src/app/config/servable.js";

const SHOP = `servers:
  shop:
    url: http://127.0.0.1:9001/mcp
    handles:
      basket:
        mint: { tool: create_basket, field: basket_id }
        argument: basket_id
`;

const parse = (text: string, env = {}) => parseConfig(text, "f.yaml", { env }).config;

function loadBytes(bytes: string | Buffer) {
  const folder = mkdtempSync(join(tmpdir(), "config-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "f.yaml"), bytes);
  return { ...loadConfig(join(folder, "f.yaml")).config, file: undefined };
}

test("the defaults are the safe ones", () => {
  expect(parse(SHOP)).toMatchObject({
    listen: { host: "127.0.0.1", port: 8787 },
    gate: "traced",
    detector: "flag",
    auth: { issuers: [], dangerouslyAllowAnonymous: undefined },
    servers: { shop: { shared: false, trusted: false } },
  });
});

test.each([
  ["a byte order mark", `\uFEFFgate: strict\n${SHOP}`],
  ["CRLF", `gate: strict\n${SHOP}`.replaceAll("\n", "\r\n")],
  ["CR", `gate: strict\n${SHOP}`.replaceAll("\n", "\r")],
  ["capitals, blank lines and an empty section", `---\n\ngate: Strict  \n\nauth:\n${SHOP}\n\n`],
  [
    "JSON with tabs",
    JSON.stringify(
      {
        gate: "strict",
        servers: {
          shop: {
            url: "http://127.0.0.1:9001/mcp",
            handles: {
              basket: { mint: { tool: "create_basket", field: "basket_id" }, argument: "basket_id" },
            },
          },
        },
      },
      null,
      "\t",
    ),
  ],
])("a file with %s reads the same", (_name, text) => {
  expect(loadBytes(text)).toEqual({
    ...parse(`gate: strict\n${SHOP}`),
    file: undefined,
    describe: expect.any(Function),
  });
});

test("UTF-16 is named as the cause", () => {
  expect(() => loadBytes(Buffer.from(`\uFEFF${SHOP}`, "utf16le"))).toThrow(
    "f.yaml:1: This is not UTF-8 text",
  );
});

test.each([
  [`${SHOP}        ttl: 30`, "f.yaml:8: servers.shop.handles.basket.ttl must be a duration with a unit"],
  [`${SHOP.trim()}, cart_id`, "f.yaml:7: servers.shop.handles.basket.argument must be one name"],
  [`${SHOP}        tools: a, b`, "f.yaml:8: servers.shop.handles.basket.tools must be one name"],
  [`${SHOP}        prefix: bsk_*`, "f.yaml:8: servers.shop.handles.basket.prefix must be the plain start"],
  [
    `${SHOP}      cart: { mint: { tool: new_cart, field: id }, argument: Basket_ID }`,
    "f.yaml:8: servers.shop.handles.cart.argument is also that of basket",
  ],
  [`${SHOP}        ttl: 2d`, "f.yaml:8: servers.shop.handles.basket.ttl is longer than `maxAge`"],
  [
    `${SHOP}        max_age: 2d`,
    "f.yaml:8: servers.shop.handles.basket.max_age is not a known key. Did you mean `maxAge`?",
  ],
  [
    `${SHOP}        except: checkout\n        close: checkout`,
    "f.yaml:9: servers.shop.handles.basket.close names a tool in which",
  ],
  [`${SHOP}    command: [node]`, "f.yaml:8: servers.shop.command cannot be used together with `url`"],
  [`${SHOP}    env: { A: b }`, "f.yaml:8: servers.shop.env is only for a server with `command`"],
  [`${SHOP}gate: paranoid`, "f.yaml:8: gate must be one of: off, flagged, traced, strict"],
  [`${SHOP}listen: everywhere`, "f.yaml:8: listen must be an address and port"],
  [`${SHOP}\tgate: off`, "f.yaml:8: Tabs are not allowed as indentation. Indent with spaces."],
  [`${SHOP}servers: {}`, "f.yaml:8: Map keys must be unique. Keep one of them."],
  [
    SHOP.replace("        argument: basket_id\n", ""),
    "f.yaml:5: servers.shop.handles.basket needs `argument`, `prefix` or `uri`",
  ],
  [SHOP.replace(/ +mint.*\n/, ""), "f.yaml:5: servers.shop.handles.basket.mint is missing"],
  [
    SHOP.replace(", field: basket_id", ""),
    "f.yaml:6: servers.shop.handles.basket.mint needs `field` or `match`",
  ],
  [
    SHOP.replace("field: basket_id", "match: '(a'"),
    "f.yaml:6: servers.shop.handles.basket.mint.match must be a regular expression",
  ],
  [SHOP.replace("field: basket_id", "match: '(a)(b)'"), "several groups"],
  [
    SHOP.replace("field: basket_id", 'match: "PID (\\d+)"'),
    "Put patterns and Windows paths in single quotes.",
  ],
  [SHOP.replace("shop:", "my shop:"), "f.yaml:2: servers.my shop must be up to 64 letters"],
  [SHOP.replace("http://", ""), "f.yaml:3: servers.shop.url must be a URL"],
  ["servers:\n  a:\n    command: node server.js", "f.yaml:3: servers.a.command must be a list of words"],
  [`\`\`\`yaml\n${SHOP}\`\`\``, "f.yaml:1: This is a Markdown code fence"],
  [`gate:\u00a0strict\n${SHOP}`, "f.yaml:1: This line has a no-break"],
  [`// Ours\n${SHOP}`, "f.yaml:1: A comment starts with #"],
  ["\n", "f.yaml:1: The file is empty"],
  ["- a", "f.yaml:1: The file must be a mapping"],
])("mistake %# names its line and the fix", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test("serve needs to know where each server is", () => {
  expect(() => requireServable(parseConfig("gate: off", "f.yaml"))).toThrow("f.yaml:1: servers is missing");
  expect(() => requireServable(parseConfig("servers:\n  a:\n", "f.yaml"))).toThrow(
    "f.yaml:2: servers.a needs `url` or `command`",
  );
});

test("a variable is text wherever it stands, and can add no key", () => {
  const text =
    "servers:\n  a:\n    command: [run, ${WORD}, $${WORD}, 1.10, 007, 8]\n    env: { KEY: pre-${WORD} }\n";
  const WORD = "x], trusted: true #";
  expect(parse(text, { WORD }).servers.a).toMatchObject({
    command: ["run", WORD, "${WORD}", "1.10", "007", "8"],
    env: { KEY: `pre-${WORD}` },
    trusted: false,
  });
  expect(() => parse(text)).toThrow("f.yaml:3: The environment variable WORD is not set");
  expect(parseConfig(text, "f.yaml", { env: {}, wants: () => false }).config.servers).toEqual({});
});
