import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import { inert } from "../../core/inert.js";
import type { ScanFinding } from "../finding.js";
import { RULES, type RuleId } from "../rules/table.js";
import type { Report } from "../scan.js";

const LEVELS = { high: "error", medium: "warning", low: "note" };
/** The scores from which GitHub derives the same three words. */
const SCORES = { high: "8.0", medium: "5.0", low: "2.0" };

/** In a SARIF message, brackets make a link and braces a placeholder. */
const plain = (text: string) =>
  inert(text, 1000)
    .replace(/[\\[\]]/g, "\\$&")
    .replace(/[{}]/g, "$&$&");
const uriOf = (path: string) =>
  isAbsolute(path) ? pathToFileURL(path).href : path.split("/").map(encodeURIComponent).join("/");

/** The report as SARIF 2.1.0. */
export function toSarif({ targets, findings, suppressed }: Report) {
  const files = new Map(targets.map(({ name, file }) => [name, file]));
  const all = [...findings, ...suppressed];
  const defaults = Object.entries(RULES).map(([rule, { severity }]) => ({ rule: rule as RuleId, severity }));
  const rules = [...new Map([...defaults, ...all].map((one) => [ruleIdOf(one), descriptorOf(one)])).values()];
  const toolExecutionNotifications = targets.flatMap(({ name, errors }) =>
    errors.map((error) => ({ level: "error", message: { text: plain(`${name} was not read: ${error}`) } })),
  );
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "handleguard", rules } },
        invocations: [
          { executionSuccessful: toolExecutionNotifications.length === 0, toolExecutionNotifications },
        ],
        results: all.map((finding) => resultOf(finding, files.get(finding.target))),
      },
    ],
  };
}

type Rating = Pick<ScanFinding, "rule" | "severity">;

/** Code scanning takes an alert's severity from its rule. So a finding that is rated otherwise needs a rule of its own. */
const ruleIdOf = ({ rule, severity }: Rating) =>
  severity === RULES[rule].severity ? rule : `${rule}/${severity}`;

function descriptorOf({ rule, severity }: Rating) {
  const { title, why, fix } = RULES[rule];
  return {
    id: ruleIdOf({ rule, severity }),
    name: rule,
    shortDescription: { text: title },
    fullDescription: { text: why },
    help: { text: fix },
    defaultConfiguration: { level: LEVELS[severity] },
    properties: { tags: ["security"], "security-severity": SCORES[severity] },
  };
}

function resultOf(finding: ScanFinding, targetFile: string | undefined) {
  const { id, severity, message, evidence, target, file = targetFile, line = 1, suppressed } = finding;
  // Code scanning drops a result without a file, so a live server gets its name as one.
  const uri = file ? uriOf(file) : encodeURIComponent(inert(target));
  return {
    ruleId: ruleIdOf(finding),
    level: LEVELS[severity],
    message: { text: [message, ...evidence.slice(0, 5)].map(plain).join("\n") },
    locations: [
      {
        physicalLocation: { artifactLocation: { uri }, region: { startLine: line } },
        logicalLocations: [{ fullyQualifiedName: inert(target) }],
      },
    ],
    // The first is the only one that code scanning reads. Left out, it is computed from the lines around the finding.
    partialFingerprints: { primaryLocationLineHash: `${id}:1`, "handleguard/v1": id },
    suppressions: suppressed
      ? [{ kind: "external", status: "accepted", justification: inert(suppressed.reason) }]
      : [],
  };
}
