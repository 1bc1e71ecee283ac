import { type ChildProcess, execFile, execFileSync, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Redis } from "ioredis";
import pg from "pg";
import { program } from "./programs.js";

/** For `describe.skipIf(!REDIS)`. */
export const REDIS = program("redis-server", "the tests of the Redis store");
export const POSTGRES = program("postgres", "the tests of the PostgreSQL store");

export const PASSWORD = "scratch-password";

/** A database server of a test's own, on loopback. */
export interface Database {
  /** For `store:`. It holds `PASSWORD`. */
  url: string;
  port: number;
  /** Ends it as a crash would. What it has committed stays on disk. */
  stop(): Promise<void>;
  start(): Promise<void>;
  restart(): Promise<void>;
  /** Removes everything that handleguard has put there. */
  empty(): Promise<void>;
  /** Stops it and removes its files. Call this when done. */
  remove(): Promise<void>;
}

export const DATABASES = [
  { name: "Redis", installed: REDIS !== undefined, start: () => startRedis() },
  { name: "PostgreSQL", installed: POSTGRES !== undefined, start: () => startPostgres() },
];

/** `options` are more arguments for the server, such as `--maxmemory-policy`, `allkeys-lru`. */
export async function startRedis(...options: string[]): Promise<Database> {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "handleguard-redis-")), await freePort()];
  const url = `redis://:${PASSWORD}@127.0.0.1:${port}`;
  const settings = {
    port,
    bind: "127.0.0.1",
    dir: folder,
    requirepass: PASSWORD,
    save: "",
    appendonly: "yes",
  };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  return running({
    url,
    port,
    folder,
    launch: () => launch(REDIS as string, [...args, ...options], /Ready to accept/),
    crash: "SIGKILL",
    async empty() {
      const client = new Redis(url);
      await client.flushall().finally(() => client.disconnect());
    },
  });
}

/** `options` are more settings for the server, such as `max_connections=10`. */
export async function startPostgres(...options: string[]): Promise<Database> {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "handleguard-postgres-")), await freePort()];
  const url = `postgres://handleguard:${PASSWORD}@127.0.0.1:${port}/postgres`;
  // PostgreSQL refuses to run as root.
  const id = (flag: string) => Number(execFileSync("id", [flag, "postgres"]));
  const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const as = { ...user, cwd: folder, env: { ...process.env, LC_ALL: "C" } };
  writeFileSync(join(folder, "password"), PASSWORD, { mode: 0o644 });
  const init = "-D data -U handleguard --pwfile password -A password -E UTF8 --no-sync".split(" ");
  await promisify(execFile)(join(dirname(POSTGRES as string), "initdb"), init, as);
  const settings = [`port=${port}`, "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"];
  const args = ["-D", "data", ...[...settings, ...options].flatMap((setting) => ["-c", setting])];
  return running({
    url,
    port,
    folder,
    launch: () => launch(POSTGRES as string, args, /ready to accept connections/, as),
    crash: "SIGQUIT",
    async empty() {
      const client = new pg.Client(url);
      await client.connect();
      await client.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public").finally(() => client.end());
    },
  });
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

interface Recipe extends Pick<Database, "url" | "port" | "empty"> {
  folder: string;
  crash: NodeJS.Signals;
  launch(): Promise<ChildProcess>;
}

async function running({ folder, crash, launch, ...rest }: Recipe): Promise<Database> {
  let child = await launch();
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const stop = async () => {
    if (isRunning() && child.kill(crash)) await once(child, "exit");
  };
  const start = async () => {
    if (!isRunning()) child = await launch();
  };
  const remove = () => stop().then(() => rmSync(folder, { recursive: true, force: true }));
  return { ...rest, stop, start, restart: () => stop().then(start), remove };
}

function launch(path: string, args: string[], ready: RegExp, options?: SpawnOptions): Promise<ChildProcess> {
  const child = spawn(path, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  return new Promise((resolve, reject) => {
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on("data", (chunk) => {
        output = output.slice(-2000) + chunk;
        if (ready.test(output)) resolve(child);
      });
    }
    child.once("error", reject).once("close", () => reject(new Error(`${path} did not start: ${output}`)));
  });
}
