import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { messageOf } from "../../core/log.js";
import type { Classifier } from "../../guard/detector/classifier.js";
import { errorAt } from "./error.js";
import type { Config } from "./schema.js";

/** By path, the digest of each module as it was loaded. Node loads a module only once. */
const digests = new Map<string, string | undefined>();

/** The module that `classifier` names, relative to the configuration file. */
export function loadClassifier(config: Config): { path: string; classify: Classifier } | undefined {
  const path = pathOf(config);
  if (!path) return undefined;
  if (config.detector === "off") throw errorAt(config, "classifier", "never runs while `detector` is off.");
  let loaded: { default?: unknown } | undefined;
  try {
    loaded = createRequire(import.meta.url)(path);
  } catch (error) {
    throw errorAt(config, "classifier", `${path} cannot be loaded: ${messageOf(error).split("\n")[0]}`);
  }
  if (!digests.has(path)) digests.set(path, digestOf(path));
  const classify = loaded?.default ?? loaded;
  if (typeof classify !== "function")
    throw errorAt(config, "classifier", `${path} must have a function as its default export.`);
  return { path, classify: classify as Classifier };
}

/** Whether loading the module would give code that its file no longer holds. */
export function isClassifierStale(config: Config): boolean {
  const path = pathOf(config);
  return path !== undefined && digests.has(path) && digests.get(path) !== digestOf(path);
}

function pathOf({ classifier, file }: Config): string | undefined {
  return classifier && resolve(file ? dirname(file) : ".", classifier);
}

function digestOf(path: string): string | undefined {
  try {
    return createHash("sha256")
      .update(readFileSync(createRequire(import.meta.url).resolve(path)))
      .digest("hex");
  } catch {
    return undefined;
  }
}
