import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Draft } from "../finding.js";
import { SOURCE, shownPath } from "../targets/read.js";
import { analyse } from "./analysis.js";
import { checkAudience } from "./audience.js";
import { checkIdentity } from "./identity.js";
import { traceOwnership } from "./ownership.js";
import { parseCode } from "./parse.js";
import { checkPassthrough } from "./passthrough.js";
import { checkSessions } from "./sessions.js";
import { checkPage, checkSinks } from "./sinks.js";
import { checkState } from "./state-rules.js";
import type { SourceFile } from "./syntax.js";

const OTHER_LANGUAGE = /\.(rs|java|kt|cs|rb|php|swift)$/i;
const USES_MCP = /modelcontextprotocol|\brmcp\b|\b(import|require|use) ["']?mcp\b/i;
/** The parser steps over a construct that it does not know. Past this share, it has lost its way. */
const MAX_GARBLED = 0.25;
const NOT_THE_SERVER = /\.d\.[cm]?ts$|\.(test|spec)\.\w+$|^test_.*\.py$|_test\.(py|go)$|_mock\.go$/i;
const SKIPPED_FOLDERS =
  /^(\..*|node_modules|vendor|venv|site-packages|__pycache__|__tests__|__mocks__|(\w+[-_])?tests?|e2e|testdata|coverage)$/;
const BUILD_FOLDERS = /^(dist|build|out)$/;
const BUNDLED_MODULE = /^\/\/(?:#region)? (\S+\.[cm]?[jt]sx?)$/;
const MAX_FILE_BYTES = 8 * 1024 * 1024;

export interface TreeScan {
  drafts: Draft[];
  files: number;
  /** Functions that a tool call enters. The rules about state start from these. */
  handlers: number;
  /** Files that should have been read and were not, each with the reason. */
  unread: string[];
}

/** Applies the source rules to a folder or to one file. */
export function scanTree(
  root: string,
  onProgress: (done: number, total: number) => void = () => {},
): TreeScan {
  const unread: string[] = [];
  const paths = statSync(root).isDirectory() ? [...sourcesIn(root)] : [root];
  const files: SourceFile[] = [];
  const pages: Draft[][] = [];
  for (const [index, path] of paths.entries()) {
    onProgress(index, paths.length);
    const shown = shownPath(path);
    try {
      if (statSync(path).size > MAX_FILE_BYTES) throw new Error("it is larger than 8 MB");
      // JavaScript takes a no-break space for a space, and the rules' patterns would not.
      const text = new TextDecoder().decode(readFileSync(path)).replaceAll("\u00a0", " ");
      // UTF-16 has zeros from its first line on. Further in, a zero is a character of some string.
      if (text.slice(0, 8).includes("\0")) throw new Error("it is not UTF-8 text");
      if (OTHER_LANGUAGE.test(path)) {
        if (USES_MCP.test(text)) throw new Error("it uses MCP, in a language that the scanner does not read");
      } else if (/\.html?$/i.test(path)) {
        pages.push(checkPage(shown, text));
      } else {
        const file = parseCode(shown, ownCode(text));
        files.push(file);
        if (file.garbled > file.text.length * MAX_GARBLED) throw new Error("much of it has syntax errors");
      }
    } catch (error) {
      unread.push(`${shown}: ${(error as Error).message}`);
    }
  }
  const { drafts, handlers } = checkSources(files);
  return { drafts: [...drafts, ...pages.flat()], files: files.length + pages.length, handlers, unread };
}

export function checkSources(files: SourceFile[]): Pick<TreeScan, "drafts" | "handlers"> {
  const analysis = analyse(files);
  const { program, flows, entries } = analysis;
  const ownership = traceOwnership(entries, program, flows);
  const drafts = [
    ...checkState(analysis, ownership),
    ...checkIdentity(analysis, ownership),
    ...checkAudience(program),
    ...checkPassthrough(program, flows),
    ...checkSessions(analysis),
    ...checkSinks(program, flows),
  ];
  return { drafts, handlers: entries.handlers.size || entries.dispatchers.length };
}

/** Bundlers mark each module with its path. The dependencies' lines are left empty, so that the rest keep their numbers. */
function ownCode(text: string): string {
  let foreign = false;
  return text
    .split(/\r\n?|\n/)
    .map((line) => {
      const module = BUNDLED_MODULE.exec(line)?.[1];
      if (module) foreign = module.includes("node_modules/");
      return foreign ? "" : line;
    })
    .join("\n");
}

/** Links are not followed: they could lead out of the tree, or in a circle. */
function* sourcesIn(folder: string): Generator<string> {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  // An installed package has only its build; a checkout has the same code twice.
  const hasSource = entries.some((entry) => entry.name === "src" && entry.isDirectory());
  for (const entry of entries) {
    const path = join(folder, entry.name);
    const isCode = SOURCE.test(entry.name) || OTHER_LANGUAGE.test(entry.name);
    if (entry.isFile() && isCode && !NOT_THE_SERVER.test(entry.name)) yield path;
    const skipped = SKIPPED_FOLDERS.test(entry.name) || (hasSource && BUILD_FOLDERS.test(entry.name));
    if (entry.isDirectory() && !skipped) yield* sourcesIn(path);
  }
}
