import type { Log } from "../../core/log.js";
import type { Catalog } from "../../core/protocol.js";
import { mismatchesOf } from "../../guard/handles/mismatch.js";
import { kindsOf } from "./handles.js";
import { handlesOf, loadPreset, mayBeShared } from "./presets.js";
import { type ConfigPath, hintFor } from "./problems.js";
import type { ServerConfig } from "./schema.js";
import { verifyToolRules } from "./tool-rules.js";

/** Something about a server's entry. `problem` continues a sentence that starts with the path. */
export interface ConfigFinding {
  severity: "error" | "warning" | "note";
  /** From the server's entry. */
  path: ConfigPath;
  problem: string;
}

/** What a server's catalog says about its entry: for `check`, and for the log of `serve` and `wrap`. */
export function verifyRules(
  server: ServerConfig,
  catalog: Catalog,
  promptArguments?: string[],
): ConfigFinding[] {
  const findings: ConfigFinding[] = [];
  const preset = server.preset === undefined ? undefined : loadPreset(server.preset);
  const fits = preset?.signature.some((tool) => catalog.has(tool));
  if (preset && !fits) {
    const problem = `is for ${preset.package}, but this server has none of ${preset.signature.join(", ")}.`;
    findings.push({ severity: "error", path: ["preset"], problem });
  } else if (preset?.unshareable && mayBeShared(server)) {
    const problem = `${server.shared ? "is" : "may be"} one process for all users. ${preset.unshareable}`;
    findings.push({ severity: "warning", path: [server.shared ? "shared" : "url"], problem });
  }

  for (const kind of kindsOf(handlesOf(server))) {
    const isOwn = Object.hasOwn(server.handles, kind.name);
    for (const { path, is, problem, typed, known } of mismatchesOf(kind, catalog, promptArguments)) {
      if (isOwn) {
        const severity = is === "unconfirmed" ? "note" : "error";
        findings.push({
          severity,
          path: ["handles", kind.name, ...path],
          problem: problem + hintFor(typed, known),
        });
      } else if (fits && is !== "unconfirmed") {
        // Servers have options that switch tools off, and a preset names them all.
        const isOff = is === "missing tool" || !kind.mints.some(({ tool }) => catalog.has(tool));
        findings.push({
          severity: isOff ? "warning" : "error",
          path: ["preset"],
          problem: `is for version ${preset?.version}. Its ${kind.name}.${path[0]} ${problem}`,
        });
      }
    }
  }
  return [...findings, ...verifyToolRules(server, catalog)];
}

/** Undefined if the entry names nothing that a catalog could contradict. */
export function findingsLogger(name: string, server: ServerConfig, log: Log) {
  if (!server.preset && Object.keys({ ...server.handles, ...server.tools }).length === 0) return undefined;
  return (catalog: Catalog) => {
    for (const { severity, path, problem } of verifyRules(server, catalog)) {
      const key = ["servers", name, ...path.filter((step) => typeof step === "string")].join(".");
      if (severity !== "note") log.warn({ server: name }, `In the configuration, ${key} ${problem}`);
    }
  };
}
