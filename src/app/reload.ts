import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../core/log.js";
import type { Guard } from "../guard/guard.js";
import { isClassifierStale } from "./config/classifier.js";
import { ConfigError, type Loaded, loadConfig } from "./config/load.js";
import { type Config, configSchema } from "./config/schema.js";
import { requireServable } from "./config/servable.js";
import { guardPolicyOf, type HostedPolicy } from "./guard.js";
import type { Gateway } from "./serve.js";
import type { State } from "./state.js";
import type { Telemetry } from "./telemetry/telemetry.js";

/** The sockets, the store, and what the other replicas know this one by. */
const RESTART_KEYS = ["listen", "url", "store", "hop", "drain", "metrics"] as const;

export interface Running {
  /** As it was given on the command line. */
  file: string;
  config: Config;
  state: State;
  guard: Guard;
  hosted: HostedPolicy;
  gateway: Gateway;
  telemetry: Telemetry;
}

/**
 * Reads the file again, and applies all of it or nothing. It never waits, so no request sees a part of it, and two
 * reloads cannot overlap. Gives the configuration that runs afterwards.
 */
export function reload({ file, config: before, state, guard, hosted, gateway, telemetry }: Running): Config {
  try {
    const loaded = loadConfig(file);
    requireServable(loaded);
    requireNoRestart(loaded, before);
    const { config } = loaded;
    const policy = guardPolicyOf(config, state, hosted);
    const changes = gateway.configure(config);
    guard.configure(policy);
    telemetry.configure(config);

    const keys = changedKeys(config, before).filter((key) => key !== "servers" && key in configSchema.shape);
    const named = Object.entries({ settings: keys, ...changes }).filter(([, names]) => names.length > 0);
    const reason = named.map(([change, names]) => `${change}: ${names.join(", ")}`).join("; ") || "no change";
    state.audit.record({ event: "config.reloaded", reason });
    state.log.info(Object.fromEntries(named), "The configuration was reloaded.");
    return config;
  } catch (error) {
    const problems = messageOf(error).split("\n");
    // A message about the file's syntax can quote it, and it may hold a secret.
    const places = problems.flatMap(
      (problem) => (problem.startsWith(`${file}:`) && /^:\d+/.exec(problem.slice(file.length))?.[0]) || [],
    );
    state.audit.record({
      event: "config.refused",
      reason: places.map((line) => file + line).join(", ") || "see the log",
    });
    state.log.error({ problems }, "The configuration was not reloaded. The one from before keeps running.");
    return before;
  }
}

function requireNoRestart({ config, describe }: Loaded, running: Config): void {
  const advice = "Restart `serve`, or undo this change and reload again.";
  const changed = changedKeys(config, running);
  const problems = RESTART_KEYS.filter((key) => changed.includes(key)).map((key) =>
    describe([key], `cannot change without a restart. ${advice}`),
  );
  if (isClassifierStale(config))
    problems.push(describe(["classifier"], `names a module that has changed since it was loaded. ${advice}`));
  if (problems.length > 0) throw new ConfigError(problems.join("\n"));
}

function changedKeys(one: Config, other: Config): (keyof Config)[] {
  const keys = Object.keys({ ...one, ...other }) as (keyof Config)[];
  return keys.filter((key) => !isDeepStrictEqual(one[key], other[key]));
}
