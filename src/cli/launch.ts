#!/usr/bin/env node
// This becomes dist/cli/main.js. It runs the bundled commands with the bytecode that V8 made of them last time,
// since compiling is a third of a start. Node 20 has no compile cache of its own.
import { accessSync, constants, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";

/** The bundles' files, each with a hash of its content in the name. The build defines them. */
declare const BUNDLES: { commands: string; hook: string };
/** A run that took longer may have compiled functions that the cache lacks. */
const SLOW_RUN_MICROSECONDS = 200_000;
/** A hook's runs are all short, and each kind of event runs other functions. This share of them adds its own. */
const HOOK_RUNS_CACHED = 0.1;

const command = /^[a-z]+$/.exec(process.argv[2] ?? "")?.[0] ?? "help";
// `serve` reloads on SIGHUP, which must not end it while it loads. It has not read its configuration yet.
if (command === "serve") process.on("SIGHUP", () => {});
run(command === "hook" ? BUNDLES.hook : BUNDLES.commands);

function run(bundle: string): void {
  const filename = join(__dirname, bundle);
  // Beside the bundle, so that only those who could change the code can change the cache.
  const cacheFile = `${filename}.${command}.${process.arch}-${process.version}.cache`;
  const cachedData = unlessFailed(() => readFileSync(cacheFile));
  const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
  const cachedBytes = cachedData && !script.cachedDataRejected ? cachedData.length : 0;

  process.once("exit", (status) => {
    const mayHaveMore =
      bundle === BUNDLES.hook
        ? Math.random() < HOOK_RUNS_CACHED
        : process.cpuUsage().user > SLOW_RUN_MICROSECONDS;
    if (status === 0 && (cachedBytes === 0 || mayHaveMore))
      unlessFailed(() => saveCache(script, cacheFile, cachedBytes));
  });
  script.runInThisContext()(require, __filename, () => run(BUNDLES.commands));
}

function saveCache(script: Script, cacheFile: string, cachedBytes: number): void {
  accessSync(__dirname, constants.W_OK);
  const data = script.createCachedData();
  if (data.length < 1.02 * cachedBytes) return;
  const draft = `${cacheFile}.${process.pid}`;
  writeFileSync(draft, data, { flush: true });
  renameSync(draft, cacheFile);
}

/** Without a cache, as in a read-only installation, the command is only slower. */
function unlessFailed<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
