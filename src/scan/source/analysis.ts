import { Flows } from "./flows.js";
import { type Entries, findEntries } from "./handlers.js";
import { Program } from "./program.js";
import { reachable } from "./reachable.js";
import { findStores, type MemoryStore } from "./stores.js";
import type { Scope, SourceFile } from "./syntax.js";

const SERVES_STDIO =
  /StdioServerTransport\(|serveStdio\(|stdio_server\(|transport(Type)?\s*[=:]\s*["']stdio|\b(mcp|app|server)\.run\(\)|run_stdio_async\(|ServeStdio\(|StdioTransport\{|NewStdioServer\(/;
const SERVES_HTTP =
  /(HTTP|SSE|Sse)ServerTransport\(|StreamableHTTP(Transport|SessionManager)\(|createMcpHandler\(|extends McpAgent|streamable[-_]http|httpStream|\bmcp\.run\([^)]{0,80}\bport=|sse_app|http_app|run_(sse|http)_async|transport\s*==?\s*["'](sse|http)|New(StreamableHTTP|SSE)(Server|Handler)\(/;

/** What several rules need to know of a server's source. */
export interface Analysis {
  program: Program;
  flows: Flows;
  entries: Entries;
  /** The functions that a tool call may run. */
  running: Set<Scope>;
  stores: MemoryStore[];
  /** `stdio` only if it serves nothing else. */
  transport?: "http" | "stdio";
}

export function analyse(files: SourceFile[]): Analysis {
  const program = new Program(files);
  const entries = findEntries(program);
  const serves = (pattern: RegExp) => files.some(({ text }) => pattern.test(text));
  return {
    program,
    entries,
    flows: new Flows(program),
    running: reachable(entries.all, program),
    stores: findStores(program, entries.all),
    transport: serves(SERVES_HTTP) ? "http" : serves(SERVES_STDIO) ? "stdio" : undefined,
  };
}
