import { once } from "node:events";
import { Pool } from "undici";
import { META, VERSION_2026 } from "../../src/core/protocol.js";
import type { Contestant } from "./stage.js";

/** For a call that asks for progress. Its client reads nothing until `after` settles. */
export type Reading = { after?: Promise<unknown> };

/** Sends one `tools/call`, and throws unless it succeeds. */
export type Caller = (tool: string, args: object, reading?: Reading) => Promise<string>;

const pools = new Map<string, Pool>();

/** Through `dispatch`, since a load generator that is slower than a contestant lets it sleep between calls. */
function post(url: URL, headers: Record<string, string>, body: string, reading?: Reading) {
  const pool = pools.get(url.origin) ?? new Pool(url.origin);
  pools.set(url.origin, pool);
  return new Promise<{ text: string; session: unknown }>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let session: unknown;
    pool.dispatch(
      { path: url.pathname, method: "POST", headers, body },
      {
        onRequestStart() {},
        onResponseStart(controller, _status, answered) {
          if (reading?.after) controller.pause();
          reading?.after?.then(() => controller.resume());
          session = answered["mcp-session-id"];
        },
        onResponseData: (_controller, chunk) => void chunks.push(chunk),
        onResponseEnd: () => resolve({ text: Buffer.concat(chunks).toString(), session }),
        onResponseError: (_controller, error) => reject(error),
      },
    );
  });
}

/** A contestant's users share its connections, as they do behind a load balancer. */
export async function connect({ name, url, era, prefix = "" }: Contestant, token: string): Promise<Caller> {
  const address = new URL(url);
  const headers: Record<string, string> = {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    authorization: `Bearer ${token}`,
    "mcp-protocol-version": era === 2026 ? VERSION_2026 : "2025-11-25",
  };
  let ids = 0;
  const send = (message: object, more = {}, reading?: Reading) =>
    post(address, { ...headers, ...more }, JSON.stringify({ jsonrpc: "2.0", ...message }), reading);

  if (era === 2025) {
    const params = {
      protocolVersion: "2025-11-25",
      capabilities: {},
      clientInfo: { name: "bench", version: "1" },
    };
    headers["mcp-session-id"] = String((await send({ id: ++ids, method: "initialize", params })).session);
    await send({ method: "notifications/initialized" });
  }
  const _meta = era === 2026 ? { [META.version]: VERSION_2026, [META.capabilities]: {} } : undefined;
  return async (ownName, args, reading) => {
    const tool = prefix + ownName;
    const meta = reading ? { ..._meta, progressToken: 1 } : _meta;
    const request = { id: ++ids, method: "tools/call", params: { name: tool, arguments: args, _meta: meta } };
    const { text } = await send(request, _meta && { "mcp-method": "tools/call", "mcp-name": tool }, reading);
    if (!text.includes('"content"') || text.includes('"isError":true') || text.includes("handleguard/"))
      throw new Error(`${name} answered: ${text.slice(0, 500)}`);
    return text;
  };
}

/** A user with some baskets, who adds to them in turn. `bytes` asks for a result of that size. */
export async function shopper(call: Caller, basketCount = 1) {
  const baskets: (string | undefined)[] = [];
  while (baskets.length < basketCount) baskets.push(/bsk_\w+/.exec(await call("create_basket", {}))?.[0]);
  let turn = 0;
  return (bytes?: number) =>
    call("add_item", { basket_id: baskets[turn++ % basketCount], item: `green tea, ${turn} g`, bytes });
}

export async function meter({ child }: Contestant) {
  child.send("");
  const [reading] = await once(child, "message");
  return reading as { cpuBefore: number; cpuAfter: number; bytes: number; switches: number };
}

export interface Sample {
  /** Of the contestant's own process, in microseconds. */
  cpuPerCall: number;
  /** Context switches. Each costs CPU, so a contestant with many was starved or left idle. */
  switchesPerCall: number;
  callsPerSecond: number;
  /** Milliseconds. */
  p50: number;
  p99: number;
  slowest: number;
}

/** Each worker makes one call after another, for as long as `goOn` says. */
export async function measure(
  contestant: Contestant,
  workers: (() => Promise<unknown>)[],
  goOn: (calls: number) => boolean,
): Promise<Sample> {
  const latencies: number[] = [];
  const before = await meter(contestant);
  const started = performance.now();
  const work = async (call: () => Promise<unknown>) => {
    while (goOn(latencies.length)) {
      const sent = performance.now();
      await call();
      latencies.push(performance.now() - sent);
    }
  };
  await Promise.all(workers.map(work));
  const seconds = (performance.now() - started) / 1000;
  const after = await meter(contestant);
  latencies.sort((a, b) => a - b);
  const at = (share: number) => latencies[Math.ceil(share * latencies.length) - 1] ?? 0;
  const calls = latencies.length;
  const cpuPerCall = (after.cpuBefore - before.cpuAfter) / calls;
  const switchesPerCall = (after.switches - before.switches) / calls;
  return {
    cpuPerCall,
    switchesPerCall,
    callsPerSecond: calls / seconds,
    p50: at(0.5),
    p99: at(0.99),
    slowest: at(1),
  };
}

export interface Entry {
  name: string;
  run(isWarmUp: boolean): Promise<Sample>;
}

/** Runs the entries forwards, then backwards, and so on. After warming up, each figure is its rounds' median. */
export async function alternate(entries: Entry[], rounds: number): Promise<Map<string, Sample>> {
  const samples = new Map(entries.map(({ name }) => [name, [] as Sample[]]));
  for (let round = -2; round < rounds; round++) {
    for (const { name, run } of round % 2 === 0 ? entries : entries.toReversed()) {
      const sample = await run(round < 0);
      if (round >= 0) samples.get(name)?.push(sample);
    }
  }
  const medianOf = (all: Sample[]) => {
    const of = (figure: keyof Sample) =>
      all.map((sample) => sample[figure]).sort((a, b) => a - b)[Math.floor(all.length / 2)] ?? 0;
    const latencies = { p50: of("p50"), p99: of("p99"), slowest: of("slowest") };
    return {
      cpuPerCall: of("cpuPerCall"),
      switchesPerCall: of("switchesPerCall"),
      callsPerSecond: of("callsPerSecond"),
      ...latencies,
    };
  };
  return new Map([...samples].map(([name, all]) => [name, medianOf(all)]));
}
