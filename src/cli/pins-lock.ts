import { existsSync, writeFileSync } from "node:fs";
import { catalogPolicyOf } from "../app/config/catalog.js";
import { ConfigError, loadConfig } from "../app/config/load.js";
import { lockPathOf, readLock } from "../app/config/lock-file.js";
import type { Config } from "../app/config/schema.js";
import { openEndpoint } from "../app/endpoints.js";
import { createGuard } from "../app/guard.js";
import type { State } from "../app/state.js";
import { createCredentials } from "../auth/outbound/credentials.js";
import { messageOf } from "../core/log.js";
import { PinChanges } from "../guard/catalog/changes.js";
import { labelOf } from "../guard/catalog/definition.js";
import { formatLock, type Lock } from "../guard/catalog/lock.js";
import { Pins } from "../guard/catalog/pins.js";
import { definitionsOf } from "../guard/catalog/survey.js";
import { survey } from "../proxy/survey.js";
import { plural, print, printJson } from "./output.js";

const DEFAULT_LOCK = "handleguard.lock.json";

/** Asks each configured server for its definitions, and compares them as the guard would. */
export async function fetchPins(state: State, { file }: Config, json: boolean): Promise<void> {
  if (!file) throw new ConfigError("Name the configuration whose servers to ask, with --config.");
  const { config } = loadConfig(file);
  // Before the first `pins lock`, the file is named but not there.
  const lock = existingLock(lockPathOf(config));
  const hosting = { config: { ...config, lock: undefined }, guard: createGuard(config, state), state };

  const reports = [];
  for (const [server, settings] of Object.entries(config.servers)) {
    if (settings.credentials?.type === "oauth") {
      reports.push({
        server,
        skipped: "It needs a user's own account, so it is pinned when a user first lists it.",
      });
      continue;
    }
    const credentials = createCredentials({ ...settings, name: server }, state);
    const { endpoint, close } = openEndpoint(server, settings, credentials, { ...hosting, command: "serve" });
    try {
      const definitions = await definitionsOf(await survey(endpoint));
      const policy = catalogPolicyOf(server, settings, lock).pins;
      const verdicts = await new Pins(state, server, policy).check(definitions);
      const withheld = definitions.filter((_definition, at) => verdicts[at]?.withheld).map(labelOf);
      reports.push({ server, definitions: definitions.length, withheld });
    } catch (error) {
      reports.push({ server, error: messageOf(error) });
    } finally {
      await close();
    }
  }

  if (reports.some(({ withheld, skipped }) => !skipped && withheld?.length !== 0)) process.exitCode = 1;
  if (json) return printJson(reports);
  for (const { server, definitions = 0, withheld, error, skipped } of reports) {
    const outcome = withheld?.length
      ? `${withheld.length} withheld. Review with \`handleguard pins\`.`
      : "none withheld.";
    print(`${server}: ${skipped ?? error ?? `${plural(definitions, "definition")}, ${outcome}`}`);
  }
}

/** Writes what is pinned already, so it accepts nothing and needs no person. */
export async function writeLock(state: State, config: Config, named: string | undefined, json: boolean) {
  const file = named ?? lockPathOf(config) ?? DEFAULT_LOCK;
  const base = existingLock(file) ?? existingLock(lockPathOf(config));
  const changes = new PinChanges(state.vault, state.audit);
  const inForce = await changes.pinned(base, config.lock !== undefined);
  // One store also holds the pins of the user's other servers, which are not this file's business.
  const configured = serversIn(config);
  const lock = new Map(
    [...inForce].filter(([server]) => !configured || configured.has(server) || base?.has(server)),
  );
  if (lock.size === 0)
    throw new Error("Nothing is pinned yet. Run `handleguard pins fetch`, or use the servers once.");
  writeFileSync(file, formatLock(lock));

  const pinned = [...lock.values()].flatMap((pins) => pins.all()).length;
  const pending = (await changes.pending()).filter(({ server }) => configured?.has(server) ?? true).length;
  if (json) return printJson({ file, servers: [...lock.keys()], pinned, pending });
  print(`Wrote ${plural(pinned, "pin")} of ${plural(lock.size, "server")} to ${file}.`);
  if (pending > 0) print(`Left out: ${plural(pending, "change")} that nobody has accepted.`);
  if (!config.lock) print(`To enforce it, add this line to the configuration:  lock: ${file}`);
}

function existingLock(file: string | undefined): Lock | undefined {
  return file && existsSync(file) ? readLock(file) : undefined;
}

/** Their names only, so that their secrets need not be set. */
function serversIn({ file }: Config): Set<string> | undefined {
  if (!file) return undefined;
  const names = new Set<string>();
  loadConfig(file, { wants: (name) => !names.add(name) });
  return names;
}
