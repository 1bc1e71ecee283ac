import { expect, test } from "vitest";
import { atEnd, realServer } from "../support/cli.js";
import { refusalOf, textOf } from "../support/clients.js";
import { POSTGRES, startPostgres } from "../support/databases.js";
import { firstMatch, stage } from "./stage.js";

test.skipIf(!POSTGRES)(
  "a transaction, in JSON before prose, is aliased, its starter's alone, and cleaned up",
  async () => {
    const database = await startPostgres();
    atEnd(database.remove);
    const command = realServer("mcp-postgres-full-access/dist/index.js", database.url);
    // Only the guard's cleanup is left to end a transaction.
    const env = { ENABLE_TRANSACTION_MONITOR: "false" };
    const real = await stage(command, { preset: "postgres-full-access", env });
    const [alice, bob] = [await real.user("alice"), await real.user("bob", 2026)];
    const begin = async (sql: string) =>
      firstMatch(textOf(await alice.call("execute_dml_ddl_dcl_tcl", { sql })), /"transaction_id": ?"(\w+)"/);
    const count = async (rows: string) => {
      const result = await bob.call("execute_query", { sql: `select count(*) as n from ${rows}` });
      return Number(firstMatch(textOf(result), /"n": "(\d+)"/));
    };

    const transaction_id = await begin("create table orders as select 1 as id");
    const value = firstMatch(real.said(), /(tx_\d+_\w+)/);
    expect(transaction_id).not.toBe(value);
    for (const stolen of [transaction_id, value]) {
      await real.expectStopped(() => bob.call("execute_rollback", { transaction_id: stolen }));
      await real.expectStopped(() => bob.call("execute_commit", { transaction_id: stolen }));
    }
    const committed = textOf(await alice.call("execute_commit", { transaction_id }));
    expect(committed).toContain(transaction_id);
    expect(committed).not.toContain(value);
    expect(await count("orders")).toBe(1);
    expect(refusalOf(await alice.call("execute_commit", { transaction_id }))).toBe("handle_closed");

    await begin("insert into orders values (2)");
    const open = () => count("pg_stat_activity where state = 'idle in transaction'");
    expect(await open()).toBe(1);
    await real.revoke("alice");
    await expect.poll(open, { interval: 300 }).toBe(0);
    expect(await count("orders")).toBe(1);

    await real.expectRecognised();
  },
);
