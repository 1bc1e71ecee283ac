import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { type Loose, NS } from "../fixtures/server/rpc.js";
import { startGateway } from "../support/cli.js";
import { ERAS } from "../support/clients.js";
import { httpFixture } from "./stage.js";
import { HttpWire, StdioWire, type Wire, wireAs } from "./wire.js";

const fixture = await httpFixture({ eras: [2025, 2026] });
const PAGE = "https://app.example.com";
const gateway = await startGateway({ origins: [PAGE], servers: { one: { url: fixture.url } } });
const http = {
  2025: await wireAs(gateway, "ada", "one", 2025),
  2026: await wireAs(gateway, "ada", "one", 2026),
};
const stdio = await new StdioWire(["--url", fixture.url], 2025).greet();
const LIMIT = 32 * 2 ** 20;

/** In every refused message, so that it shows if any part of one gets through. */
const MARK = "never-forwarded";
const params = { name: "echo", arguments: { mark: MARK } };
const valid = { jsonrpc: "2.0", id: 7, method: "tools/call", params };
const spoiled = (change: Loose) => JSON.stringify({ ...valid, ...change });
const withArgument = (json: string) => spoiled({}).replace('"mark"', `"more":${json},"mark"`);
const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);

beforeEach(() => void fixture.posts.splice(0));
afterEach(() => expect(fixture.posts.filter(({ body }) => body.includes(MARK))).toEqual([]));

const MALFORMED: [string, string | Buffer, number, unknown][] = [
  ["cut-off JSON", spoiled({}).slice(0, -1), -32700, null],
  ["two messages in one", spoiled({}).repeat(2), -32700, null],
  ["a comment", `/**/${spoiled({})}`, -32700, null],
  ["NaN", withArgument("NaN"), -32700, null],
  ["bytes that are not UTF-8", Buffer.from(withArgument('"\xff"'), "latin1"), -32700, null],
  ["a batch", `[${spoiled({})}]`, -32600, null],
  ["a string", JSON.stringify(MARK), -32600, null],
  ["no version", spoiled({ jsonrpc: undefined }), -32600, 7],
  ["a null id", spoiled({ id: null }), -32600, null],
  ["an id that is an object", spoiled({ id: {} }), -32600, null],
  ["a call without an id", spoiled({ id: undefined }), -32600, null],
  ["a method that is a list", spoiled({ method: ["tools/call"] }), -32600, 7],
  ["params by position", spoiled({ params: ["echo", MARK] }), -32600, 7],
  ["a request that is a response too", spoiled({ result: {} }), -32600, 7],
  ["a second method in other letters", spoiled({ method: "ping", Method: "tools/call" }), -32600, 7],
  ["a second name in other letters", spoiled({ params: { ...params, NAME: "exit" } }), -32600, 7],
  [
    "a progress token in other letters",
    spoiled({ params: { ...params, _meta: { ProgressToken: 1 } } }),
    -32600,
    7,
  ],
  ["a tool name that is a list", spoiled({ params: { ...params, name: ["echo"] } }), -32602, 7],
  [
    "arguments in a string",
    spoiled({ params: { ...params, arguments: JSON.stringify(params.arguments) } }),
    -32602,
    7,
  ],
  ["257 levels", withArgument(nested(254)), -32600, 7],
  ["a million levels", withArgument(nested(1e6)), -32600, 7],
];

describe.each<[string, Wire]>([
  ["serve", http[2025]],
  ["wrap", stdio],
])("%s", (_name, wire) => {
  it.each(MALFORMED)("refuses %s, and the next call works", async (_what, text, code, id) => {
    expect(await wire.exchange(text, id).reply).toMatchObject({ jsonrpc: "2.0", id, error: { code } });
    expect(await wire.say("echo")).toBe("echo");
  });

  it("takes 256 levels", async () => {
    const { result } = await wire.call("release", { tag: "deep", more: JSON.parse(nested(253)) });
    expect(result.content[0].text).toBe("false");
  });

  const ordinary = spoiled({ params: { name: "echo", arguments: { a: "é" } } });
  it.each([
    ["a byte order mark", `\ufeff${ordinary}`],
    ["padding and a carriage return", ` \t${ordinary.replaceAll(":", " : ")}\r`],
    [
      "escapes in keys and names",
      ordinary.replace("method", "m\\u0065thod").replace("/call", "\\/c\\u0061ll").replace("é", "\\u00e9"),
    ],
    ["a repeated key", ordinary.replace('"name"', `"name":"${MARK}","name"`)],
    ["an id with a fraction of zero", ordinary.replace('"id":7', '"id":7.0')],
  ])("reads a request with %s as the usual one", async (_what, text) => {
    expect((await wire.exchange(text, 7).reply).result.structuredContent).toEqual({
      name: "echo",
      arguments: { a: "é" },
    });
  });
});

it.each<[string, Wire]>([
  ["serve", http[2026]],
  ["wrap", stdio],
])("%s carries a message just under 32 MB both ways", async (_name, wire) => {
  const data = "QUJD".repeat(LIMIT / 4 - 512);
  const { result } = await wire.call("echo", { data });
  expect(result.structuredContent.arguments.data === data).toBe(true);
});

describe("a message over 32 MB", () => {
  const huge = withArgument(`"${"x".repeat(LIMIT)}"`);

  it.each([
    ["of known length", {}],
    ["in chunks", { "transfer-encoding": "chunked" }],
  ])("gets 413 when it is sent %s", async (_how, headers) => {
    expect(await http[2025].post(huge, headers).reply).toMatchObject({
      status: 413,
      error: { code: -32600 },
    });
    expect(await http[2025].say("echo")).toBe("echo");
  });

  it.each([
    ["first", huge],
    ["last", `${huge.replace('"id":7,', "").replace('"more"', '"id":1,"more"').slice(0, -1)},"id":7}`],
  ])("gets an error from wrap under its id, when that comes %s", async (_where, text) => {
    expect((await stdio.exchange(text, 7).reply).error.message).toContain("32 MB");
    expect(await stdio.say("echo")).toBe("echo");
  });
});

describe("the headers of a 2026 request", () => {
  const wire = http[2026];
  const call = wire.message("tools/call", { name: "read_file", arguments: { mark: MARK, file: "a" } }, 7);
  const base64 = (text: string) => `=?base64?${btoa(text)}?=`;

  it.each<[string, Loose]>([
    ["no version", { "mcp-protocol-version": undefined }],
    ["another version", { "mcp-protocol-version": "2025-11-25" }],
    ["no method", { "mcp-method": undefined }],
    ["another method", { "mcp-method": "tools/list" }],
    ["the method in other letters", { "mcp-method": "Tools/Call" }],
    ["no name", { "mcp-name": undefined }],
    ["another name", { "mcp-name": "echo" }],
    ["two names", { "mcp-name": ["read_file", "echo"] }],
    ["another name in base64", { "mcp-name": base64("echo") }],
    ["no mirrored argument", { "mcp-param-file": undefined }],
    ["another mirrored argument", { "mcp-param-file": "b" }],
    ["base64 without its padding", { "mcp-param-file": "=?base64?YQ?=" }],
  ])("are refused with %s", async (_what, headers) => {
    expect(await wire.post(call, headers).reply).toMatchObject({
      status: 400,
      id: 7,
      error: { code: -32020 },
    });
  });

  it("are accepted in base64, and unknown mirrors go on to the server but nothing else", async () => {
    const headers = { "mcp-name": base64("echo"), "mcp-param-other": "kept", cookie: "secret" };
    expect((await wire.post(wire.message("tools/call", { name: "echo" }), headers).reply).status).toBe(200);
    const sent = fixture.posts.at(-1)?.headers;
    expect(sent).toMatchObject({ "mcp-name": "echo", "mcp-param-other": "kept" });
    expect([sent.cookie, sent.authorization]).toEqual([undefined, undefined]);
  });

  it("need no name for a method that has none", async () => {
    expect((await wire.request("fixture/echo", { "": "x" })).result.got[""]).toBe("x");
  });

  it("must not disagree with a 2025 body either", async () => {
    expect(await http[2025].post(valid, { "mcp-name": "journal" }).reply).toMatchObject({
      status: 400,
      error: { code: -32020 },
    });
  });

  it.each<[string, Loose, number]>([
    ["no envelope", { _meta: undefined }, -32602],
    ["no capabilities", { _meta: { [`${NS}protocolVersion`]: "2026-07-28" } }, -32602],
  ])("do not make up for a body with %s", async (_what, change, code) => {
    expect(await wire.post({ ...call, params: { ...call.params, ...change } }).reply).toMatchObject({
      status: 400,
      error: { code },
    });
  });

  it("name the supported version when theirs is unknown", async () => {
    const message = wire.message("tools/call", {
      ...params,
      _meta: { [`${NS}protocolVersion`]: "2099-01-01" },
    });
    const { status, error } = await wire.post(message, { "mcp-protocol-version": "2099-01-01" }).reply;
    expect([status, error.code, error.data.supported]).toEqual([400, -32022, ["2026-07-28"]]);
  });
});

describe.each(ERAS)("an HTTP request of %i", (era) => {
  const wire = http[era];
  const { port } = new URL(gateway.origin);

  it.each<[Loose, number]>([
    [{ host: "evil.example" }, 403],
    [{ host: `localhost.evil.example:${port}` }, 403],
    [{ origin: "https://evil.example" }, 403],
    [{ origin: "null" }, 403],
    [{ origin: "http://localhost:1" }, 403],
    [{ origin: `${PAGE}.evil.example` }, 403],
    [{ authorization: undefined }, 401],
    [{ authorization: "Bearer nonsense" }, 401],
    [{ "content-type": "text/plain" }, 415],
    [{ "content-type": undefined }, 415],
    [{ "content-encoding": "gzip" }, 415],
    [{ accept: "text/html" }, 406],
  ])("with %o gets %i", async (headers, status) => {
    expect(await wire.post(wire.message("tools/call", params), headers).reply).toMatchObject({
      status,
      error: { code: -32600 },
    });
  });

  it.each<Loose>([
    { host: `LocalHost:${port}` },
    { origin: gateway.origin },
    { origin: PAGE },
    { "content-type": "Application/JSON; charset=utf-8" },
    { accept: "application/json" },
    { accept: "text/event-stream" },
    { accept: undefined },
    { "transfer-encoding": "chunked" },
  ])("with %o is served", async (headers) => {
    expect(
      (await wire.post(wire.message("tools/call", { name: "echo" }), headers).reply).result.content[0].text,
    ).toBe("echo");
  });
});

it("answers the preflight of a configured page, and of no other", async () => {
  const preflight = (origin: string) =>
    http[2025].post("", { origin, authorization: undefined }, "OPTIONS").reply;
  expect(await preflight(PAGE)).toMatchObject({
    status: 204,
    headers: { "access-control-allow-origin": PAGE },
  });
  expect((await preflight("https://evil.example")).status).toBe(403);
});

it("offers no GET or DELETE without a session, and nothing at other paths", async () => {
  for (const method of ["GET", "DELETE", "PUT"])
    expect((await http[2026].post("", {}, method).reply).status).toBe(405);
  expect((await new HttpWire(gateway.url("two"), http[2026].token, 2026).request("tools/list")).status).toBe(
    404,
  );
});

it("does not let a 2026 client open a session on the server's connection", async () => {
  expect((await http[2026].request("initialize", { mark: MARK })).error.code).toBe(-32601);
});
