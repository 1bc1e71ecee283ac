import { describe, expect, it } from "vitest";
import { type Loose, TASKS } from "../fixtures/server/rpc.js";
import { startGateway } from "../support/cli.js";
import { connectAs, ERAS, textOf } from "../support/clients.js";
import { fixtureCommand, httpFixture, newTag, say } from "./stage.js";
import { type Wire, wireAs } from "./wire.js";

const handles = {
  note: { mint: { tool: "open_note", field: "note" }, argument: "note" },
  file: {
    mint: { tool: "open_file", field: "file" },
    argument: "file",
    uri: "test://template/{handle}/data",
    alias: true,
  },
};
const start = (era: 2025 | 2026, count: number) =>
  Promise.all(Array.from({ length: count }, () => httpFixture({ eras: [era] })));
const fleets = {
  fleet2025: await start(2025, 3),
  fleet2026: await start(2026, 3),
  shrinking: await start(2026, 2),
  lone2025: await start(2025, 1),
  lone2026: await start(2026, 1),
};
const gateway = await startGateway({
  servers: {
    ...Object.fromEntries(
      Object.entries(fleets).map(([name, fleet]) => [name, { url: fleet.map(({ url }) => url), handles }]),
    ),
    process: { command: fixtureCommand(2025), shared: true, handles },
  },
});

async function open(wire: Wire, kind: "note" | "file", body: string): Promise<Loose> {
  const { result } = await wire.call(`open_${kind}`, { body });
  return result.structuredContent?.[kind] ?? result._meta["handleguard/error"].code;
}
const mintsAt = (replica: Loose) => replica.server.journal.filter(({ opened }: Loose) => opened).length;

describe.each(["fleet2025", "fleet2026"] as const)("the replicas of %s", (server) => {
  it.each(ERAS)("share the calls of a %i client, and each handle goes back to its own", async (era) => {
    const ada = await wireAs(gateway, `ada${era}`, server, era);
    await ada.say("echo");
    const before = fleets[server].map(mintsAt);
    const bodies = ["a", "b", "c", "d", "e", "f"];
    const files: string[] = [];
    for (const body of bodies) files.push(await open(ada, "file", body));
    expect(fleets[server].map((replica, index) => mintsAt(replica) > (before[index] ?? 0))).toEqual([
      true,
      true,
      true,
    ]);
    expect(await Promise.all(files.toReversed().map((file) => ada.say("read_file", { file })))).toEqual(
      bodies.toReversed(),
    );
  });

  it("may each mint the same number for different users", async () => {
    const users = ["cy", "di", "ed"];
    const wires = await Promise.all(users.map((user) => wireAs(gateway, user, server, 2026)));
    for (const wire of wires) await wire.say("echo");
    for (const [index, wire] of wires.entries()) expect(await open(wire, "note", `${users[index]}`)).toBe(1);
    expect(await Promise.all(wires.map((wire) => wire.say("read_note", { note: 1 })))).toEqual(users);
  });

  it("are each asked about their own tasks", async () => {
    const era = server === "fleet2025" ? 2025 : 2026;
    const ada = await wireAs(gateway, "ada", server, era, { extensions: { [TASKS]: {} } });
    const { result } = await ada.call("held_task", { tag: newTag() }, { task: {} });
    const { taskId } = result.task ?? result;
    for (const _replica of fleets[server])
      expect((await ada.request("tasks/get", { taskId })).result.status).toBe("working");
  });

  it.each(ERAS)("keep the rounds of a %i client's call together", async (era) => {
    const client = await connectAs(gateway, "fay", server, {
      era,
      onForm: () => ({ action: "accept", content: { name: "Fay" } }),
    });
    for (const { posts } of fleets[server]) posts.splice(0);
    expect(await say(client, "ask_twice")).toBe("then Fay");
    expect(
      fleets[server].filter(({ posts }) => posts.some(({ body }) => body.includes("ask_twice"))),
    ).toHaveLength(1);
  });
});

it("loses only the handles of a replica that is down, and sends new calls to the others", async () => {
  const ada = await wireAs(gateway, "ada", "shrinking", 2026);
  await ada.say("echo");
  const files = [await open(ada, "file", "kept"), await open(ada, "file", "kept")];
  await fleets.shrinking[0]?.close();
  const readAll = async () => (await Promise.all(files.map((file) => ada.say("read_file", { file })))).sort();
  await expect.poll(readAll).toEqual(["handle_lost", "kept"]);
  for (let call = 0; call < 4; call++) expect(await ada.say("echo")).toBe("echo");
});

describe("after a restart", () => {
  const restart = async (server: "lone2025" | "lone2026") => {
    const [old] = fleets[server];
    await old?.close();
    await httpFixture({ eras: old?.server.options.eras ?? [], port: old?.port });
  };

  it.each(["process", "lone2025"] as const)(
    "of %s its handles are lost, and a reused number is the new owner's",
    async (server) => {
      const [ada, bob] = [
        await wireAs(gateway, "ada", server, 2026),
        await wireAs(gateway, "bob", server, 2025),
      ];
      expect(await open(ada, "note", "Ada's")).toBe(1);
      await (server === "process" ? ada.call("exit") : restart(server));
      await expect.poll(() => ada.say("read_note", { note: 1 })).toBe("handle_lost");
      expect(await open(bob, "note", "Bob's")).toBe(1);
      expect(await ada.say("read_note", { note: 1 })).toBe("handle_lost");
      expect(await bob.say("read_note", { note: 1 })).toBe("Bob's");
    },
  );

  it("that nothing shows, a reused number is withheld and lost to its old owner", async () => {
    const [ada, bob] = [
      await wireAs(gateway, "ada", "lone2026", 2026),
      await wireAs(gateway, "bob", "lone2026", 2026),
    ];
    expect(await open(ada, "note", "Ada's")).toBe(1);
    await restart("lone2026");
    await expect.poll(() => bob.say("echo")).toBe("echo");
    expect(await open(bob, "note", "Bob's")).toBeTypeOf("string");
    expect(await ada.say("read_note", { note: 1 })).toBe("handle_lost");
    expect(await open(bob, "note", "Bob's")).toBe(2);
  });
});

it.each(ERAS)(
  "restores a %i client's alias in the mirrored headers, and shows it the real value nowhere",
  async (era) => {
    const client = await connectAs(gateway, `gus${era}`, "fleet2026", { era });
    const wire = await wireAs(gateway, `gus${era}`, "fleet2026", era);
    await client.listTools();
    const body = newTag();
    const alias = await open(wire, "file", body);
    const home = fleets.fleet2026.find(({ posts }) => posts.some((post) => post.body.includes(`"${body}"`)));
    const real = home?.server.journal.findLast(({ opened }) => opened).opened;
    expect(alias).not.toBe(real);

    expect(textOf(await client.callTool({ name: "read_file", arguments: { file: alias } }))).toBe(body);
    expect(home?.posts.at(-1)?.headers["mcp-param-file"]).toBe(real);
    const { contents } = await client.readResource({ uri: `test://template/${alias}/data` });
    expect(home?.posts.at(-1)?.headers["mcp-name"]).toBe(`test://template/${real}/data`);
    expect(contents).toMatchObject([{ uri: `test://template/${alias}/data`, text: `{"id":"${alias}"}` }]);
    expect(JSON.stringify(home?.posts)).not.toContain(alias);
    expect(wire.texts.join()).not.toContain(real);
  },
);
