// What the library adds to the CPU time of an SDK tool call: `npm run bench:library [CALLS] [VARIANT…]`.
// One server process hosts every variant over HTTP. This process takes turns between them, and reads the
// server's own CPU time, so the client's work and other programs on the machine do not count.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Pool } from "undici";
import { toolRequest } from "../test/library/requests.js";

const CALLS = Number(process.argv[2] ?? 100);
const ROUNDS = 15;
const WARM_UP_ROUNDS = 5;
const USERS = 4;
const BASELINES = ["plain", "plain-cached"];
const CHOSEN = process.argv.slice(3);
const VARIANTS = [
  ...BASELINES,
  ...(CHOSEN.length > 0 ? CHOSEN : ["memory", "sqlite", "sqlite-registerTool", "sealed"]),
];
const TOOLS = ["view", "set"];

const home = mkdtempSync(join(tmpdir(), "handleguard-bench-"));
const server = fork(new URL("library-server.ts", import.meta.url), {
  env: {
    HANDLEGUARD_HOME: home,
    TSX_TSCONFIG_PATH: fileURLToPath(new URL("tsconfig.built.json", import.meta.url)),
  },
});
const [port] = await once(server, "message");
const pool = new Pool(`http://127.0.0.1:${port}`);

async function call(variant: string, user: number, tool: string, args: object) {
  const { body } = await pool.request({ path: `/${variant}`, ...toolRequest(tool, args, `user${user}`) });
  const { result } = (await body.json()) as { result?: { structuredContent?: { basketId?: string } } };
  if (!result?.structuredContent) throw new Error(`${variant} ${tool} failed: ${JSON.stringify(result)}`);
  return result.structuredContent;
}

async function serverMicroseconds(): Promise<number> {
  server.send("cpu");
  return (await once(server, "message"))[0];
}

/** Each user works on a basket of their own, one call after another. */
async function measure(variant: string, tool: string): Promise<number> {
  const users = Array.from({ length: USERS }, (_, user) => user);
  const baskets = await Promise.all(users.map((user) => call(variant, user, "create", {})));
  const before = await serverMicroseconds();
  const work = async (user: number) => {
    for (let n = 0; n < CALLS / USERS; n++)
      await call(variant, user, tool, { ...baskets[user], ...(tool === "set" && { quantity: n }) });
  };
  await Promise.all(users.map(work));
  return ((await serverMicroseconds()) - before) / CALLS;
}

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] as number;
const rounds: Record<string, number>[] = [];
try {
  for (let round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
    const costs: Record<string, number> = {};
    // The order turns, so that no variant always inherits the same one's garbage.
    const order = VARIANTS.map((_, index) => VARIANTS[(index + round) % VARIANTS.length] as string);
    for (const tool of TOOLS)
      for (const variant of order) costs[`${tool} ${variant}`] = await measure(variant, tool);
    if (round >= WARM_UP_ROUNDS) rounds.push(costs);
  }
} finally {
  await pool.close();
  server.kill();
  await once(server, "exit");
  rmSync(home, { recursive: true });
}

const costOf = (tool: string, variant: string) =>
  rounds.map((costs) => costs[`${tool} ${variant}`] as number);
const rows = TOOLS.flatMap((tool) =>
  VARIANTS.map((variant) => {
    const added = BASELINES.map((baseline) => {
      const base = costOf(tool, baseline);
      const ratio = median(costOf(tool, variant).map((cost, round) => cost / (base[round] as number)));
      return [`over ${baseline}`, `${ratio < 1 ? "" : "+"}${Math.round((ratio - 1) * 100)}%`];
    });
    return {
      tool,
      variant,
      "CPU µs": Math.round(median(costOf(tool, variant))),
      ...Object.fromEntries(added),
    };
  }),
);
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
console.log(
  `Medians of ${ROUNDS} rounds of ${CALLS} calls. Targets on SQLite, over plain: view +10%, set +35%.`,
);
console.table(rows);
