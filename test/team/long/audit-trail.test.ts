// The audit trail where processes die, and on the networked stores.
import type { Client } from "@modelcontextprotocol/client";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { Cursor } from "../../../src/app/operator/audit-filter.js";
import { auditPage } from "../../../src/app/operator/audit-query.js";
import { openState } from "../../../src/app/state.js";
import { generateKey } from "../../../src/core/keys/keyring.js";
import { silentLog } from "../../../src/core/log.js";
import { withStore } from "../../console/visitor.js";
import { envFor, fixture, scratch, startGateway } from "../../support/cli.js";
import { connectAs, ERAS, textOf } from "../../support/clients.js";
import { DATABASES } from "../../support/databases.js";

test.each(ERAS)(
  "a call of %i is in the trail when its client, its server or the gateway leaves",
  async (era) => {
    const gateway = await startGateway({
      gate: "off",
      servers: { lab: { command: fixture("server/stdio.ts", String(era)) } },
    });
    const outcomes = () =>
      withStore(gateway, async (state) =>
        (await auditPage(state, { event: "call.allowed", tool: "hold" }, 10)).events.map(
          ({ outcome }) => outcome,
        ),
      );
    const hold = (agent: Client, signal?: AbortSignal) =>
      new Promise((onprogress) => {
        agent.callTool({ name: "hold", arguments: { tag: "one" } }, { onprogress, signal }).catch(() => {});
      });
    const agent = await connectAs(gateway, "alice", "lab", { era });

    const client = new AbortController();
    await hold(agent, client.signal);
    client.abort();
    await expect.poll(outcomes).toEqual(["cancelled"]);

    const { pid } = JSON.parse(textOf(await agent.callTool({ name: "whoami" })));
    await hold(agent);
    process.kill(pid, "SIGKILL");
    await expect.poll(outcomes).toEqual(["error", "cancelled"]);

    await hold(await connectAs(gateway, "bob", "lab", { era }));
    await expect.poll(outcomes).toHaveLength(3);
    await gateway.stop("SIGKILL");
    expect(await outcomes()).toEqual([undefined, "error", "cancelled"]);
  },
);

describe.each(DATABASES)("on $name", ({ installed, start }) => {
  test.skipIf(!installed)("pages give each event once, with its outcome and its name", async () => {
    const database = await start();
    onTestFinished(database.remove);
    const env = envFor(scratch(), { HANDLEGUARD_KEYS: generateKey() });
    const state = await openState({ store: database.url }, silentLog, env);
    const [numbers, now] = [Array.from({ length: 120 }, (_, n) => n), Date.now()];
    for (const n of numbers) {
      const clock = vi.spyOn(Date, "now").mockReturnValue(now - (120 - n) ** 3);
      const end = state.audit.begin({
        event: "call.allowed",
        user: "u-1",
        owner: "0a",
        name: n ? undefined : "Ada",
        reason: String(n),
      });
      clock.mockRestore();
      await state.audit.flush();
      end("ok");
    }
    const found: number[] = [];
    let cursor: Cursor | undefined;
    do {
      const { events, next } = await auditPage(state, { user: "ada", outcome: "ok", cursor }, 50);
      found.push(...events.map(({ reason }) => Number(reason)));
      cursor = next;
    } while (cursor);
    await state.close();
    expect(found).toEqual(numbers.reverse());
  });
});
