// What a guarded call costs, beside what else could stand in its place. `npm run bench -- http stdio` runs some parts.
import { cpus } from "node:os";
import { DATABASES } from "../../test/support/databases.js";
import { addHandles } from "./crowd.js";
import { alternate, connect, type Entry, measure, meter, type Sample, shopper } from "./load.js";
import {
  atClear,
  type Contestant,
  clearStage,
  startBareProxy,
  startGuard,
  startIssuer,
  startPeers,
  startServer,
} from "./stage.js";

const USERS = 4;
const IN_FLIGHT = 16;
const CALLS = 5000;
const ROUNDS = 5;
const MB = 1_000_000;

const { url: issuer, tokenFor } = await startIssuer();

async function workersFor(contestant: Contestant, baskets = IN_FLIGHT) {
  const workers: (() => Promise<unknown>)[] = [];
  for (let user = 0; user < USERS; user++) {
    const add = await shopper(await connect(contestant, await tokenFor(`user${user}`)), baskets / USERS);
    workers.push(...Array(IN_FLIGHT / USERS).fill(() => add()));
  }
  return workers;
}

async function entryFor(contestant: Contestant, baskets?: number): Promise<Entry> {
  const workers = await workersFor(contestant, baskets);
  return { name: contestant.name, run: () => measure(contestant, workers, (calls) => calls < CALLS) };
}

async function compare(entries: Entry[]): Promise<(name: string) => Sample> {
  const results = await alternate(entries, ROUNDS);
  const rows = [...results].map(([name, { cpuPerCall, callsPerSecond, p50, p99 }]) => {
    const figures = {
      "CPU µs a call": cpuPerCall,
      "calls a second": callsPerSecond,
      "p50 ms": p50,
      "p99 ms": p99,
    };
    const rounded = Object.entries(figures).map(([label, n]) => [label, Number(n.toPrecision(3))]);
    return [name, Object.fromEntries(rounded)];
  });
  console.table(Object.fromEntries(rows));
  return (name) => results.get(name) as Sample;
}

function judge(what: string, ratio: number, bound: "at most" | "at least", target: number): void {
  const met = bound === "at most" ? ratio <= target : ratio >= target;
  console.log(`${what}: ${ratio.toFixed(2)} (target: ${bound} ${target}; ${met ? "met" : "MISSED"})`);
}

const PARTS: Record<string, () => Promise<void>> = {
  async http() {
    const server = await startServer();
    const contestants = [
      server,
      await startBareProxy(server),
      await startGuard("SQLite", { issuer, server }),
    ];
    for (const { name, start } of DATABASES.filter(({ installed }) => installed)) {
      const database = await start();
      atClear(database.remove);
      contestants.push(await startGuard(name, { issuer, server, store: database.url }));
    }
    const of = await compare(await Promise.all(contestants.map((contestant) => entryFor(contestant))));
    judge(
      "CPU on SQLite, to the bare proxy's",
      of("SQLite").cpuPerCall / of("bare proxy").cpuPerCall,
      "at most",
      1.75,
    );
  },

  async stdio() {
    const peers = await startPeers();
    const contestants = [...peers, await startGuard("handleguard", { issuer })];
    const of = await compare(await Promise.all(contestants.map((contestant) => entryFor(contestant))));
    const faster = Math.min(...peers.map(({ name }) => of(name).cpuPerCall));
    judge("Calls a CPU second, to the faster peer's", faster / of("handleguard").cpuPerCall, "at least", 3);
  },

  /** Both gateways are called with the same number of handles, so both renew as often. */
  async handles() {
    const server = await startServer();
    const few = await startGuard("a thousand handles", { issuer, server });
    const many = await startGuard("a million handles", { issuer, server });
    const entries = [await entryFor(few, 1000), await entryFor(many, 1000)];
    await addHandles(many.home ?? "", 999_000);
    const of = await compare(entries);
    judge(
      "CPU with a million, to a thousand",
      of(many.name).cpuPerCall / of(few.name).cpuPerCall,
      "at most",
      1.2,
    );
  },

  async size() {
    const guard = await startGuard("handleguard", { issuer, server: await startServer() });
    const reader = await shopper(await connect(guard, await tokenFor("reader")));
    const bystander = await shopper(await connect(guard, await tokenFor("bystander")));
    const reading = (size: number) => measure(guard, [() => reader(size * MB)], (calls) => calls * size < 30);
    const of = await compare([1, 10].map((size) => ({ name: `${size} MB`, run: () => reading(size) })));
    judge("CPU a byte at 10 MB, to 1 MB", of("10 MB").cpuPerCall / 10 / of("1 MB").cpuPerCall, "at most", 1);

    let reads = 0;
    const beside = measure(guard, [bystander], () => reads < 5);
    for (; reads < 5; reads++) await reader(10 * MB);
    const { p99, slowest } = await beside;
    console.log(`Another user's calls meanwhile: p99 ${p99.toFixed(0)} ms, slowest ${slowest.toFixed(0)} ms`);
  },

  async memory() {
    const guard = await startGuard("handleguard", {
      issuer,
      server: await startServer(),
      nodeFlags: ["--expose-gc"],
    });
    const held: string[] = [];
    for (let round = 0; round < 10; round++) {
      await measure(guard, await workersFor(guard, 400), (calls) => calls < 20_000);
      held.push(((await meter(guard)).bytes / MB).toFixed(1));
    }
    console.log(`MB held after each 20,000 calls and 400 new handles: ${held.join(", ")}`);
  },
};

const asked = process.argv.slice(2);
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
for (const part of asked.length > 0 ? asked : Object.keys(PARTS)) {
  const run = PARTS[part];
  if (!run) throw new Error(`There is no part "${part}". The parts are: ${Object.keys(PARTS).join(", ")}.`);
  console.log(`\n${part}`);
  await run().finally(clearStage);
}
process.exit();
