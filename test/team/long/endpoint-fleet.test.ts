import { expect, it } from "vitest";
import { startBalanced } from "../../faults/replicas.js";
import { allServers, SERVERS } from "../../protocol/stage.js";
import { HttpWire } from "../../protocol/wire.js";
import { ERAS } from "../../support/clients.js";
import { describeFeatures, HANDLES } from "./endpoint-features.js";

const { servers } = await allServers({ handles: HANDLES });
const { url, replicas } = await startBalanced(2, { gate: "off", limits: { listWait: "1m" }, servers });
const [one, two] = replicas as [(typeof replicas)[0], (typeof replicas)[0]];

/** Makes each replica the owner of half of a user's servers, and gives the servers' instances. */
async function split(token: string, era: 2025 | 2026): Promise<string[]> {
  const instances: string[] = [];
  for (const [index, { server }] of SERVERS.entries()) {
    const { origin } = index === 0 || index === 3 ? one : two;
    const own = await new HttpWire(`${origin}/${server}/mcp`, token, era, {
      elicitation: { form: {} },
      sampling: {},
    }).greet();
    instances.push((await own.json("whoami")).instance);
  }
  return instances;
}

for (const era of ERAS) await split(await one.token(`user${era}`), era);

describeFeatures(url, one.token);

it("reaches the same process from either replica, and goes on when one stops", async () => {
  const token = await one.token("ada");
  const instances = await split(token, 2025);
  const { session } = await new HttpWire(`${one.origin}/mcp`, token, 2025).greet();
  const [here, there] = [one, two].map(({ origin }) =>
    Object.assign(new HttpWire(`${origin}/mcp`, token, 2025), { session }),
  ) as [HttpWire, HttpWire];
  for (const client of [here, there])
    for (const [index, { server }] of SERVERS.entries())
      expect((await client.json(`${server}__whoami`)).instance).toBe(instances[index]);

  here.listen();
  await here.say("stdio2025__test_trigger_tool_change");
  await expect.poll(() => here.paramsOf("notifications/tools/list_changed")).toHaveLength(1);
  await two.stop();
  await here.request("resources/subscribe", { uri: "mcp://stdio2025/test://watched-resource" });
  await here.say("stdio2025__touch", { uri: "test://watched-resource" });
  await expect.poll(() => here.paramsOf("notifications/resources/updated")).toHaveLength(1);
});
