// What a page of the audit trail costs on SQLite as the trail grows.
// Run: node --import tsx bench/audit.ts
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type AuditQuery, auditPage } from "../src/app/operator/audit-query.js";
import { openState } from "../src/app/state.js";
import { DAY } from "../src/core/duration.js";
import { silentLog } from "../src/core/log.js";

const PER_BLOCK = 50;
const RUNS = 5;

for (const count of [5000, 50_000, 500_000]) {
  const home = mkdtempSync(join(tmpdir(), "handleguard-bench-"));
  const state = await openState({}, silentLog, { HANDLEGUARD_HOME: home });
  const [clock, start] = [Date.now, Date.now() - DAY];
  for (let number = 0; number < count; number++) {
    const user = `user-${number % 100}`;
    Date.now = () => start + Math.floor(number / PER_BLOCK) * 50;
    const about = { user, owner: state.vault.hash("user", user), server: "shop", tool: "view" };
    state.audit.begin({ event: "call.allowed", ...about, requestId: crypto.randomUUID().slice(-12) })("ok");
    Date.now = clock;
    if (number % PER_BLOCK === PER_BLOCK - 1) await state.audit.flush();
  }
  const queries: Record<string, AuditQuery> = {
    newest: {},
    "in the middle": { until: start + count / 2 },
    "no match": { request: "none" },
  };
  const results = [];
  for (const [name, query] of Object.entries(queries)) {
    const times = [];
    for (let run = 0; run < RUNS; run++) {
      const started = process.cpuUsage();
      await auditPage(state, query, 100);
      const { user, system } = process.cpuUsage(started);
      times.push((user + system) / 1000);
    }
    results.push(`${name} ${times.sort((a, b) => a - b)[RUNS >> 1]?.toFixed(0)}`);
  }
  console.log(`${count} events, ms of CPU for a page of 100: ${results.join(", ")}`);
  await state.close();
  rmSync(home, { recursive: true });
}
