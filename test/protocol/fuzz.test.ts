import fc from "fast-check";
import { afterEach, describe, expect, it } from "vitest";
import { type Loose, NS } from "../fixtures/server/rpc.js";
import { startGateway } from "../support/cli.js";
import { ERAS } from "../support/clients.js";
import { damaged, meaningOf, objectText, reshaped, runs } from "./arbitraries.js";
import { fixtureCommand, httpFixture } from "./stage.js";
import { wireAs } from "./wire.js";

const fixtures = { 2025: await httpFixture({ eras: [2025] }), 2026: await httpFixture({ eras: [2026] }) };
const handles = { file: { mint: { tool: "open_file", field: "file" }, argument: "file" } };
const entry = (era: 2025 | 2026) => ({ url: fixtures[era].url, shared: true, handles });
const gateway = await startGateway({
  gate: "off",
  servers: {
    s2025: entry(2025),
    s2026: entry(2026),
    piped: { command: fixtureCommand(2025), shared: true, handles },
  },
});

afterEach(() => {
  expect(gateway.child.exitCode).toBeNull();
  const lines = gateway.output.stderr.split("\n");
  gateway.output.stderr = "";
  expect(lines.find((line) => /"level":"error"|handleguard failed/.test(line))).toBeUndefined();
});

const fillingWith = (secret: string) => [secret, [secret], { file: secret }, `see ${secret}.`];

/** Something that a server says besides its answer. */
function asideWith(secret: string) {
  const asides: Loose[] = [
    { method: "notifications/message", params: { level: "error", data: secret } },
    { method: "notifications/progress", params: { progressToken: "$ID", progress: 1, message: secret } },
    { method: "notifications/resources/updated", params: { uri: secret } },
    { method: "notifications/tasks/status", params: { taskId: "t", statusMessage: secret } },
    { method: "notifications/cancelled", params: { requestId: 1, reason: secret } },
    { method: "x/unknown", params: { data: secret } },
    { id: 1, method: "elicitation/create", params: { message: secret } },
  ];

  return fc
    .constantFrom(...asides)
    .chain((aside) =>
      reshaped(aside.params, fillingWith(secret)).map((params) => ({ ...aside, params, extra: secret })),
    );
}

const PAIRS = ERAS.flatMap((era) => ERAS.map((serverEra) => ({ era, serverEra })));

describe.each(PAIRS)("a $era client and a $serverEra server", async ({ era, serverEra }) => {
  const fixture = fixtures[serverEra];
  const bob = await wireAs(gateway, "bob", `s${serverEra}`, era, { elicitation: {} });
  bob.onRequest = () => ({ action: "cancel" });
  const ada = await wireAs(gateway, "ada", `s${serverEra}`, era);
  const secret: string = (await ada.call("open_file", { body: "Ada's" })).result.structuredContent.file;
  const FILLING = fillingWith(secret);

  /** Has the server answer the next marked request with these messages. Gives what the client then heard. */
  async function play(request: Loose, text: string, messages: string[]) {
    let script = messages;
    fixture.intercept = ({ id, params }, response) => {
      if (!params?.marked) return false;
      const events = script.map((message) => `data: ${message.replaceAll('"$ID"', id)}\n\n`);
      script = ['{"jsonrpc":"2.0","id":"$ID","result":{}}'];
      return response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
    };
    fixture.posts.splice(0);
    bob.texts.splice(0);
    await bob.post(text, bob.headersFor(request)).reply;
    fixture.intercept = undefined;
    return bob.texts;
  }

  it("pass on with the same meaning what the guard has no reason to change", async () => {
    const check = async (method: string, sent: string, progress: string, answer: string, fails: boolean) => {
      const request = bob.message(method, {
        name: "echo",
        marked: true,
        arguments: "$",
        other: "$",
        _meta: { progressToken: "p", other: "$" },
      });
      const text = JSON.stringify(request)
        .replaceAll('"$"', () => sent)
        .replace(/"id":\d+/, '"id":9007199254740993');
      const [outcome, key] = fails ? ["error", "data"] : ["result", "other"];
      const [notice = "", reply = ""] = await play(request, text, [
        `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"$ID","progress":1,"other":${progress}}}`,
        `{"jsonrpc":"2.0","id":"$ID","${outcome}":{"code":1,"message":"m","${key}":${answer}}}`,
      ]);

      const arrived = fixture.posts.find(({ body }) => body.includes('"marked"'))?.body ?? "{}";
      for (const path of [["arguments"], ["other"], ["_meta", "other"]])
        expect(meaningOf(arrived, "params", ...path)).toEqual(meaningOf(sent));
      expect(meaningOf(notice, "params", "other")).toEqual(meaningOf(progress));
      expect(meaningOf(reply, outcome, key)).toEqual(meaningOf(answer));
      expect(meaningOf(reply, "id")).toEqual({ digits: "9007199254740993" });
    };
    const method = fc.constantFrom("tools/call", "prompts/get", "x/unknown");
    await fc.assert(
      fc.asyncProperty(method, objectText, objectText, objectText, fc.boolean(), check),
      runs(60),
    );
  });

  const REQUESTS: [string, Loose][] = [
    ["tools/call", { name: "read_file", arguments: { file: secret } }],
    [
      "tools/call",
      {
        name: "echo",
        arguments: { note: "a" },
        task: {},
        _meta: { progressToken: 1, [`${NS}logLevel`]: "info" },
      },
    ],
    ["resources/read", { uri: `test://template/${secret}/data` }],
    ["resources/subscribe", { uri: "test://static-text" }],
    ["resources/unsubscribe", { uri: "test://static-text" }],
    ["prompts/get", { name: "test_prompt_with_arguments", arguments: { arg1: secret } }],
    [
      "completion/complete",
      { ref: { type: "ref/prompt", name: "p" }, argument: { name: "a", value: secret } },
    ],
    ["logging/setLevel", { level: "info" }],
    ["tasks/get", { taskId: "t" }],
    ["x/unknown", { data: [secret] }],
  ];

  it("let no reshaped or damaged request carry another user's handle to the server", async () => {
    const shaped = fc.constantFrom(...REQUESTS).chain(([method, params]) =>
      reshaped(params, FILLING).map((params) => {
        const message = bob.message(method, params ?? {}, 1);
        return { headers: bob.headersFor(message), bytes: Buffer.from(JSON.stringify(message)) };
      }),
    );
    const broken = fc.constantFrom(...REQUESTS).chain(([method, params]) => {
      const message = bob.message(method, params, 1);
      return damaged(fc.constant(JSON.stringify(message))).map((bytes) => ({
        headers: bob.headersFor(message),
        bytes,
      }));
    });
    const check = async ({ headers, bytes }: Loose) => {
      fixture.posts.splice(0);
      const plain = Object.entries(headers).map(([name, value]) => [
        name,
        typeof value === "string" ? value : undefined,
      ]);
      const { status, result, error } = await bob.post(bytes, Object.fromEntries(plain)).reply;
      expect(status).toBeLessThan(500);
      expect(status === 202 || result || error).toBeTruthy();
      // The whole value: with a letter more it is another one.
      for (const { body } of fixture.posts)
        expect(body).not.toMatch(new RegExp(`(?<![\\w-])${secret}(?![\\w-])`));
    };
    await fc.assert(
      fc.asyncProperty(fc.oneof({ arbitrary: shaped, weight: 3 }, { arbitrary: broken, weight: 1 }), check),
      runs(200),
    );
  });

  const form = { message: secret, requestedSchema: { type: "object", properties: {} } };
  const RESULTS: [string, Loose][] = [
    ["tools/call", { content: [{ type: "text", text: secret }], structuredContent: { file: secret } }],
    [
      "tools/call",
      {
        resultType: "input_required",
        inputRequests: { a: { method: "elicitation/create", params: form } },
        requestState: secret,
      },
    ],
    ["tools/call", { resultType: "task", taskId: "t", status: "working", statusMessage: secret }],
    [
      "tools/list",
      {
        tools: [
          {
            name: "x",
            description: secret,
            inputSchema: { type: "object", properties: { a: {} } },
            outputSchema: {},
          },
        ],
      },
    ],
    ["resources/read", { contents: [{ uri: secret, text: secret }] }],
    ["prompts/get", { messages: [{ role: "user", content: { type: "text", text: secret } }] }],
  ];

  it("let no reshaped answer carry another user's handle to the client", async () => {
    const answer = fc.constantFrom(...RESULTS).chain(([method, result]) =>
      fc
        .oneof(
          { weight: 4, arbitrary: reshaped(result, FILLING).map((result) => ({ result })) },
          {
            weight: 1,
            arbitrary: reshaped({ code: 1, message: secret, data: secret }, FILLING).map((error) => ({
              error,
            })),
          },
        )
        .map((reply): [string, Loose] => [method, { id: "$ID", ...reply, extra: secret }]),
    );
    const check = async (before: Loose, [method, reply]: [string, Loose]) => {
      // That would be the server giving Bob a task of this name, which he may then see.
      fc.pre(!JSON.stringify(reply.result?.taskId ?? "").includes(secret));
      const _meta = { progressToken: 1, ...(era === 2026 && { [`${NS}logLevel`]: "debug" }) };
      const request = bob.message(method, {
        name: method === "resources/read" ? undefined : "echo",
        uri: "a:b",
        marked: true,
        _meta,
      });
      const heard = await play(
        request,
        JSON.stringify(request),
        [before, reply].map((message) => JSON.stringify({ jsonrpc: "2.0", ...message })),
      );
      expect(JSON.parse(heard.at(-1) ?? "{}").id).toBe(request.id);
      expect(heard.join()).not.toContain(secret);
    };
    await fc.assert(fc.asyncProperty(asideWith(secret), answer, check), runs(120));
  });
});

it.each(ERAS)(
  "nothing that a shared process writes ends the gateway, or shows a %i client another's handle",
  async (era) => {
    const ada = await wireAs(gateway, "ada", "piped", era, { elicitation: {} });
    const bob = await wireAs(gateway, "bob", "piped", 2025);
    const secret: string = (await ada.call("open_file")).result.structuredContent.file;
    bob.listen();
    await bob.request("resources/subscribe", { uri: "" });
    const lines = asideWith(secret).map((aside) =>
      JSON.stringify({ jsonrpc: "2.0", ...aside, id: undefined }).replace('"$ID"', "$ID"),
    );
    const check = async (line: string | Buffer) => {
      const _meta = { progressToken: 1, [`${NS}logLevel`]: "debug" };
      expect(await ada.call("write", { raw: `${line}\n` }, { _meta })).toMatchObject({
        status: 200,
        result: {},
      });
    };
    await fc.assert(fc.asyncProperty(fc.oneof(lines, lines, damaged(lines)), check), runs(200));
    await ada.say("test_trigger_prompt_change");
    await expect.poll(() => bob.paramsOf("notifications/prompts/list_changed")).toHaveLength(1);
    expect(bob.texts.join()).not.toContain(secret);
  },
);
