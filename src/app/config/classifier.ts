import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { messageOf } from "../../core/log.js";
import type { Classifier } from "../../guard/detector/classifier.js";
import { errorAt } from "./error.js";
import type { Config } from "./schema.js";

/** The module that `classifier` names, relative to the configuration file. */
export function loadClassifier(config: Config): { path: string; classify: Classifier } | undefined {
  if (!config.classifier) return undefined;
  const path = resolve(config.file ? dirname(config.file) : ".", config.classifier);
  if (config.detector === "off") throw errorAt(config, "classifier", "never runs while `detector` is off.");
  let loaded: { default?: unknown } | undefined;
  try {
    loaded = createRequire(import.meta.url)(path);
  } catch (error) {
    throw errorAt(config, "classifier", `${path} cannot be loaded: ${messageOf(error).split("\n")[0]}`);
  }
  const classify = loaded?.default ?? loaded;
  if (typeof classify !== "function")
    throw errorAt(config, "classifier", `${path} must have a function as its default export.`);
  return { path, classify: classify as Classifier };
}
