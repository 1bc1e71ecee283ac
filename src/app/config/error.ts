import type { Config } from "./schema.js";

/** A mistake by whoever set handleguard up. The message names the place and the fix. */
export class ConfigError extends Error {}

/** A mistake in one key, with its line if the configuration came from a file. */
export function errorAt(
  { describe }: Pick<Config, "describe">,
  key: keyof Config,
  problem: string,
): ConfigError {
  return new ConfigError(describe?.([key], problem) ?? `${key} ${problem}`);
}
