// Runs the blocks of docs/deployment.md as they are written.
import { execFile, spawn, spawnSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { Redis } from "ioredis";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { generateKey } from "../../../src/core/keys/keyring.js";
import { snippets } from "../../docs/manual.js";
import {
  atEnd,
  CLI,
  end,
  envFor,
  ROOT,
  runCli,
  scratch,
  startGateway,
  writeConfig,
} from "../../support/cli.js";
import { connectHttp, refusalOf, textOf } from "../../support/clients.js";
import {
  type Database,
  PASSWORD,
  POSTGRES,
  REDIS,
  startPostgres,
  startRedis,
} from "../../support/databases.js";
import { program } from "../../support/programs.js";

const run = promisify(execFile);
const LAST_RELEASE = "9eb9dd9";
const hasHistory = spawnSync("git", ["cat-file", "-e", LAST_RELEASE], { cwd: ROOT }).status === 0;
// Unlike a program, history cannot be installed into a shallow clone or an archive.
if (!hasHistory)
  process.stderr.write("Skipped, because this clone lacks the last release: the test of an upgrade.\n");

const STORES = [
  { name: "SQLite", installed: program("sqlite3", "the test of a backup of SQLite"), start: undefined },
  { name: "Redis", installed: REDIS, start: () => startRedis() },
  { name: "PostgreSQL", installed: POSTGRES, start: () => startPostgres() },
];
const blocks = (label: string) =>
  snippets("docs/deployment.md", "sh").flatMap(({ source, code }) => (source === label ? code : []));

const FIXTURES = join(ROOT, "test/fixtures/stores/0.1.0");
const MAIL = { to: "billing@elsewhere.example", body: "hello" };

async function call(url: string, token: string, name: string, args: Record<string, string> = {}) {
  try {
    const client = await connectHttp(url, token, { era: 2026 });
    const result = await client.callTool({ name, arguments: args }).finally(() => client.close());
    return refusalOf(result) ?? textOf(result);
  } catch (error) {
    return /token|\b401\b/i.test(String(error)) ? "token refused" : String(error);
  }
}

/** A store, a configuration and a state folder, with a shell in which the manual's variables are set. */
async function deployment({ name, start }: (typeof STORES)[number]) {
  const database: Database | undefined = await start?.();
  if (database) atEnd(database.remove);
  const desk = {
    command: [process.execPath, join(FIXTURES, "server.mjs")],
    handles: {
      basket: { mint: { tool: "create_basket", field: "basket_id" }, argument: "basket_id", durable: true },
    },
  };
  const config = { listen: "127.0.0.1:0", store: database?.url, servers: { desk } };
  const cwd = dirname(writeConfig(config));
  writeFileSync(join(cwd, "handleguard"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, {
    mode: 0o755,
  });
  const redis = name === "Redis" ? new Redis(database?.url ?? "") : undefined;
  const [, folder] = ((await redis?.config("GET", "dir").finally(() => redis.disconnect())) ??
    []) as string[];
  const env: Record<string, string | undefined> = {
    HANDLEGUARD_KEYS: database && generateKey(),
    PATH: cwd + delimiter + process.env.PATH,
    STORE_URL: database?.url,
    REDIS_HOST: "127.0.0.1",
    REDIS_PORT: String(database?.port),
    REDIS_DIR: folder,
    REDISCLI_AUTH: PASSWORD,
  };
  const self = {
    home: scratch(),
    env,
    cwd,
    sh: async (script = "false") =>
      (await run("sh", ["-ec", script], { cwd, env: envFor(self.home, env) })).stdout.trim(),
    serve: () => startGateway(config, { home: self.home, env }),
    backUp: () => self.sh(`rm -f backup.*\n${blocks(name)[0]}`),
    async restore() {
      if (redis) await database?.stop();
      await self.sh(blocks(name)[1]);
      await database?.start();
    },
  };
  return self;
}

describe.each(STORES)("$name", (store) => {
  describe.skipIf(!store.installed)("a backup of a running gateway", () => {
    let site: Awaited<ReturnType<typeof deployment>>;
    const tokens = { alice: "", revoked: "", later: "" };
    const basket = { basket_id: "basket_1001" };

    beforeAll(async () => {
      site = await deployment(store);
      const gateway = await site.serve();
      tokens.alice = await site.sh("handleguard token alice");
      tokens.revoked = await site.sh("handleguard token mallory");
      expect(await call(gateway.url("desk"), tokens.alice, "create_basket")).toContain("basket_1001");
      await vi.waitUntil(async () => (await site.sh("handleguard audit")).includes("handle.bound"), 20_000);
      await site.backUp();
      await site.sh("handleguard token revoke mallory");
      tokens.later = await site.sh("handleguard token bob");
      await gateway.stop();
    });

    async function expectLoss() {
      const gateway = await site.serve();
      const url = gateway.url("desk");
      expect(await call(url, tokens.revoked, "read_ticket", { id: "quiet" })).toBe("token refused");
      const fresh = await site.sh("handleguard token alice");
      expect(await call(url, fresh, "view_basket", basket)).toBe("handle_lost");
      expect(await call(url, fresh, "send_mail", MAIL)).toBe("approval_required");
      expect(await site.sh("handleguard audit")).toContain("handle.bound");
      await gateway.stop();
    }

    it("is noticed when it is restored under the same state folder", async () => {
      await site.restore();
      await expectLoss();
    });

    it("opens on a new machine with everything that it had, a revoked token too", async () => {
      site.home = join(scratch(), "new");
      await site.restore();
      const gateway = await site.serve();
      const url = gateway.url("desk");
      expect(await call(url, tokens.alice, "view_basket", basket)).toBe("It is empty.");
      expect(await call(url, tokens.revoked, "view_basket", basket)).toBe("handle_unknown");
      expect(await call(url, tokens.later, "view_basket", basket)).toBe("token refused");
      await gateway.stop();
    });

    it("brings nothing revoked back on a new machine after `restored`", async () => {
      site.home = join(scratch(), "new");
      await site.restore();
      expect(await site.sh(blocks("afterwards")[0])).toContain("Ended the tokens");
      await expectLoss();
    });

    it("opens only while its key is among the keys", async () => {
      site.home = join(scratch(), "new");
      await site.restore();
      const old = site.env.HANDLEGUARD_KEYS ?? readFileSync(join(site.cwd, "backup.keys"), "utf8").trim();
      const withKeys = (...keys: string[]) =>
        runCli(["restored"], { home: site.home, cwd: site.cwd, env: { HANDLEGUARD_KEYS: keys.join(",") } });
      expect(await withKeys(generateKey())).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("None of the keys"),
      });
      expect(await withKeys(generateKey(), old)).toMatchObject({ status: 0 });
    });
  });

  it.skipIf(!store.installed || !hasHistory)(
    "is upgraded from the last release while that runs",
    { timeout: 300_000 },
    async () => {
      const site = await deployment(store);
      const [node, ...args] = await lastRelease();
      const options = { cwd: site.cwd, env: envFor(site.home, site.env) };
      const before = async (...words: string[]) =>
        (await run(node, [...args, ...words], options)).stdout.trim();
      const old = spawn(node, [...args, "serve"], options);
      atEnd(() => end(old, "SIGTERM"));
      let output = "";
      for (const stream of [old.stdout, old.stderr])
        stream.on("data", (text) => {
          output += text;
        });
      await expect.poll(() => output, { timeout: 90_000 }).toContain("/desk/mcp");
      const oldUrl = /desk: (\S+)/.exec(output)?.[1] ?? "";
      const [alice, bob, revoked] = [
        await before("token", "alice"),
        await before("token", "bob"),
        await before("token", "eve"),
      ];
      await before("token", "revoke", "eve");
      await call(oldUrl, alice, "create_basket");
      await call(oldUrl, bob, "read_ticket", { id: "planted" });

      await site.sh(blocks("upgrade")[0]);
      await site.backUp();
      const gateway = await site.serve();
      const expectCarriedOver = async (url: string) => {
        const basket = { basket_id: "basket_1001" };
        expect(await call(url, alice, "view_basket", basket)).toBe("It is empty.");
        expect(await call(url, bob, "view_basket", basket)).toBe("handle_unknown");
        expect(await call(url, revoked, "view_basket", basket)).toBe("token refused");
        expect(await call(url, bob, "send_mail", MAIL)).toBe("approval_required");
        expect(await call(url, alice, "send_mail", MAIL)).toBe("Sent.");
      };
      await expectCarriedOver(gateway.url("desk"));
      await expectCarriedOver(oldUrl);
      await end(old, "SIGTERM");
      await expectCarriedOver(gateway.url("desk"));
      expect(gateway.output.stderr).not.toContain("lost data");
    },
  );
});

let installed: Promise<[string, ...string[]]> | undefined;

/** The command of the last release, from its sources in Git and its own dependencies. */
function lastRelease() {
  installed ??= (async () => {
    const folder = scratch();
    await run("sh", ["-ec", `git archive ${LAST_RELEASE} | tar -x -C "$0"`, folder], { cwd: ROOT });
    await run("npm", ["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--prefer-offline"], {
      cwd: folder,
    });
    const compiler = join(ROOT, "node_modules/.bin/tsc");
    await run(
      compiler,
      [
        "-p",
        "tsconfig.build.json",
        "--noCheck",
        "--declaration",
        "false",
        "--typeRoots",
        join(ROOT, "node_modules/@types"),
      ],
      { cwd: folder },
    );
    cpSync(join(folder, "src/console/assets"), join(folder, "dist/console/assets"), { recursive: true });
    return [process.execPath, join(folder, "dist/cli/main.js")];
  })();
  return installed;
}
