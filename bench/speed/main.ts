// What a guarded call costs, beside what else could stand in its place.
// `npm run bench -- http stdio` runs some parts. `--quick` is for tuning: it is short, and runs only `http` on SQLite
// unless parts are named. `--profile FOLDER` leaves a CPU profile of each gateway there.
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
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

const { values: flags, positionals: asked } = parseArgs({
  allowPositionals: true,
  options: { quick: { type: "boolean" }, profile: { type: "string" } },
});
const IN_FLIGHT = 16;
const CALLS = flags.quick ? 3000 : 10_000;
/** Reached only on a busy machine. */
const MAX_ROUND_MS = flags.quick ? 5000 : 15_000;
const ROUNDS = flags.quick ? 3 : 5;
const MB = 1_000_000;

const { url: issuer, tokenFor } = await startIssuer();
const nodeFlags = flags.profile ? ["--cpu-prof", `--cpu-prof-dir=${flags.profile}`] : [];

interface Load {
  users?: number;
  basketsEach?: number;
  /** Of each result. */
  bytes?: number;
}

/** The users take turns. */
async function workersFor(contestant: Contestant, { users = 100, basketsEach = 1, bytes }: Load = {}) {
  const shoppers: Awaited<ReturnType<typeof shopper>>[] = [];
  for (let user = 0; user < users; user++)
    shoppers.push(await shopper(await connect(contestant, await tokenFor(`user${user}`)), basketsEach));
  let turn = 0;
  return Array.from({ length: IN_FLIGHT }, () => async () => shoppers[turn++ % users]?.(bytes));
}

async function entryFor(contestant: Contestant, load?: Load): Promise<Entry> {
  const workers = await workersFor(contestant, load);
  const run = (isWarmUp: boolean) => {
    // Compiling takes a number of calls, however long they take.
    const until = isWarmUp ? Number.POSITIVE_INFINITY : performance.now() + MAX_ROUND_MS;
    return measure(contestant, workers, (calls) => calls < CALLS && performance.now() < until);
  };
  return { name: contestant.name, run };
}

async function compare(entries: Entry[]): Promise<(name: string) => Sample> {
  const results = await alternate(entries, ROUNDS);
  const rows = [...results].map(([name, { cpuPerCall, switchesPerCall, callsPerSecond, p50, p99 }]) => {
    const figures = {
      "CPU µs a call": cpuPerCall,
      "switches a call": switchesPerCall,
      "calls a second": callsPerSecond,
      "p50 ms": p50,
      "p99 ms": p99,
    };
    const rounded = Object.entries(figures).map(([label, n]) => [label, Number(n.toPrecision(3))]);
    return [name, Object.fromEntries(rounded)];
  });
  console.table(Object.fromEntries(rows));
  if ([...results.values()].some(({ callsPerSecond }) => callsPerSecond * (MAX_ROUND_MS / 1000) < CALLS))
    console.log("Calls were too slow to fill a round. On a busy machine, do not trust these figures.");
  return (name) => results.get(name) as Sample;
}

function judge(what: string, ratio: number, bound: "at most" | "at least", target: number): void {
  const met = bound === "at most" ? ratio <= target : ratio >= target;
  console.log(`${what}: ${ratio.toFixed(2)} (target: ${bound} ${target}; ${met ? "met" : "MISSED"})`);
}

const PARTS: Record<string, () => Promise<void>> = {
  async http() {
    const server = await startServer();
    const floors = [
      await startBareProxy(server, "node:http"),
      await startBareProxy(server, "undici"),
    ] as const;
    const contestants = [...floors, await startGuard("SQLite", { issuer, server, nodeFlags })];
    for (const { name, start } of DATABASES.filter(
      ({ installed }) => installed && (!flags.quick || asked.length > 0),
    )) {
      const database = await start();
      atClear(database.remove);
      contestants.push(await startGuard(name, { issuer, server, nodeFlags, store: database.url }));
    }
    const of = await compare(await Promise.all(contestants.map((contestant) => entryFor(contestant))));
    const ratioTo = ({ name }: Contestant) => of("SQLite").cpuPerCall / of(name).cpuPerCall;
    judge("CPU on SQLite, to the node:http proxy's", ratioTo(floors[0]), "at most", 2.5);
    console.log(`CPU on SQLite, to the undici proxy's: ${ratioTo(floors[1]).toFixed(2)}`);
  },

  /** Few users, since supergateway and handleguard start a process for each. */
  async stdio() {
    const peers = await startPeers();
    const contestants = [...peers, await startGuard("handleguard", { issuer, nodeFlags })];
    const of = await compare(await Promise.all(contestants.map((each) => entryFor(each, { users: 4 }))));
    for (const { name } of peers)
      judge(
        `Calls a CPU second, to ${name}'s`,
        of(name).cpuPerCall / of("handleguard").cpuPerCall,
        "at least",
        2,
      );
  },

  /** One gateway on both paths. The server that is called is the last of the ten. */
  async endpoint() {
    const server = await startServer();
    const others = Array.from({ length: 9 }, (_, index) => [`other${index}`, { url: server.url }]);
    const setup = { issuer, server, nodeFlags, servers: Object.fromEntries(others) };
    const own = await startGuard("/shop/mcp", setup);
    const combined = { ...own, name: "/mcp", url: new URL("/mcp", own.url).href, prefix: "shop__" };
    const of = await compare([await entryFor(own), await entryFor(combined)]);
    const ratio = of(combined.name).cpuPerCall / of(own.name).cpuPerCall;
    judge("CPU at /mcp with ten servers, to the server's own path", ratio, "at most", 1.1);
  },

  async scale() {
    const server = await startServer();
    const loads: Record<string, Load> = {
      "100 users, 100 handles, 1 KB": {},
      "1,000 users": { users: 1000 },
      "1,000 handles": { basketsEach: 10 },
      "10 KB": { bytes: 10 * 1024 },
    };
    const entries: Entry[] = [];
    for (const [name, load] of Object.entries(loads))
      entries.push(await entryFor(await startGuard(name, { issuer, server, nodeFlags }), load));
    await compare(entries);
  },

  /** Both gateways are called with the same number of handles, so both renew as often. */
  async handles() {
    const server = await startServer();
    const few = await startGuard("a thousand handles", { issuer, server });
    const many = await startGuard("a million handles", { issuer, server });
    const entries = [await entryFor(few, { basketsEach: 10 }), await entryFor(many, { basketsEach: 10 })];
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

  /** One call brings 400,000 progress notifications, and the heap is 512 MB. */
  async flood() {
    const setups = {
      "an HTTP server": { server: await startServer() },
      "own processes": {},
      "a shared process": { shared: true },
    };
    for (const [name, setup] of Object.entries(setups)) {
      const guard = await startGuard(name, {
        issuer,
        ...setup,
        nodeFlags: [...nodeFlags, "--max-old-space-size=512"],
      });
      const call = await connect(guard, await tokenFor("flooder"));
      const bystander = await shopper(await connect(guard, await tokenFor("bystander")));
      for (const stallMs of flags.quick ? [0] : [0, 8000]) {
        let over = false;
        const beside = measure(guard, [() => bystander().then(() => sleep(10))], () => !over);
        const text = await call(
          "create_basket",
          { progress: flags.quick ? 20_000 : 400_000 },
          { after: sleep(stallMs) },
        );
        over = true;
        const { slowest } = await beside;
        const delivered = text.split("notifications/progress").length - 1;
        console.log(
          `${name}, unread for ${stallMs / 1000} s: ${delivered} delivered; another user's slowest call: ${slowest.toFixed(0)} ms`,
        );
      }
    }
  },

  async memory() {
    const guard = await startGuard("handleguard", {
      issuer,
      server: await startServer(),
      nodeFlags: ["--expose-gc"],
    });
    const held: string[] = [];
    for (let round = 0; round < 10; round++) {
      await measure(guard, await workersFor(guard, { basketsEach: 4 }), (calls) => calls < 20_000);
      held.push(((await meter(guard)).bytes / MB).toFixed(1));
    }
    console.log(`MB held after each 20,000 calls and 400 new handles: ${held.join(", ")}`);
  },
};

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
for (const part of asked.length > 0 ? asked : flags.quick ? ["http"] : Object.keys(PARTS)) {
  const run = PARTS[part];
  if (!run) throw new Error(`There is no part "${part}". The parts are: ${Object.keys(PARTS).join(", ")}.`);
  console.log(`\n${part}`);
  await run().finally(clearStage);
}
process.exit();
