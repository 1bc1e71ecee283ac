import type { Draft } from "../finding.js";
import type { Analysis } from "./analysis.js";
import { at } from "./place.js";
import { type CallSite, mentionsIn, type Reference } from "./syntax.js";

const SESSION_HEADER = /^["'`]mcp-session-id["'`]$/i;
const SESSION_ID = /^\w*([cC]tx|[cC]ontext|[eE]xtra)[?!]?\.(sessionId|session_id)\b|^\w+\.Session\.ID\(/;
/** The object that stands for a connection: in Python's SDK and FastMCP, in Go's SDK, and in mcp-go. */
const CONNECTION =
  /^(\w*(ctx|context)|get_context\(\)|[\w.]+\.(request_context|get_context\(\)|fastmcp_context))\.(request_context\.)?session$|^(req|request)\.(Session|GetSession\(\))$|\bClientSessionFromContext$/;
/** The same in TypeScript's SDK. Outside a tool, a table of transports is how 2025 clients are served. */
const TRANSPORT = /\b(server|transport)[?!]?\.(transport|sessionId)$/i;
const READS_HEADER = /["']mcp-session-id["']/i;
const LOGS = /^(log|debug|info|warn|warning|error|print(f|ln)?)$/i;
const KEYED = /^(get|set|setdefault|pop|Load|Store|LoadOrStore)$/;
const KEEPS_SESSION =
  /^(get|Get|getattr|get_http_\w+|id|str|hex|hash|format|String|Sprintf|ID|SessionID|GetSession|ClientSessionFromContext|get_context)$/;

/** State that hangs on the protocol's former sessions. One finding for each file. */
export function* checkSessions({ program, flows, entries, running }: Analysis): Generator<Draft> {
  // The context may be taken apart: `(args, { sessionId }) => …`.
  const takenApart = [...entries.all]
    .flatMap(({ params: [, context] }) => (context ? program.variablesIn(context) : []))
    .flatMap(({ member, mentions }) => (member === "sessionId" ? mentions : []));
  const ids = new Set([...takenApart, ...program.mentionsLike(SESSION_ID)]);
  // To log the id is not to depend on it.
  const logged = new Set(
    program.scopes.flatMap(({ calls }) =>
      calls.filter(({ method }) => LOGS.test(method)).flatMap(mentionsIn),
    ),
  );
  const isSessionId = (mention: Reference) => ids.has(mention) && !logged.has(mention);
  const consumes = (call: CallSite) => program.callees(call).length === 0 && !KEEPS_SESSION.test(call.method);
  const inTools = [...program.mentionsLike(TRANSPORT), ...program.mentionsLike(READS_HEADER)].filter(
    ({ scope }) => running.has(scope),
  );
  const session = flows.trace({
    starts: flows.withResults([...ids, ...program.mentionsLike(CONNECTION), ...inTools]),
    consumes,
  });
  // Python's `id(session)`, and state that is hung on the object itself.
  const marksSession = ({ callee, args: [first] }: CallSite) =>
    /^(id|setattr)$/.test(callee.text) && !!first && session.in(first).length > 0;

  for (const { scopes } of program.files) {
    const calls = scopes.flatMap((scope) => scope.calls);
    const subscripts = scopes.flatMap((scope) => scope.subscripts);
    const keyed =
      [
        ...subscripts.map(({ key }) => key),
        ...calls.flatMap(({ method, args }) => (KEYED.test(method) && args[0]) || []),
      ].find((key) => session.in(key).length > 0) ?? calls.find(marksSession);
    const inTool = scopes
      .filter((scope) => entries.all.has(scope))
      .flatMap(({ calls, assignments }) => [...assignments.map(({ value }) => value), ...calls])
      .find((span) => mentionsIn(span).some(isSessionId));
    const header = [
      ...subscripts.filter(({ use }) => use === "read").map(({ key }) => key),
      ...calls.filter(({ method }) => /^(get|header)$/i.test(method)).flatMap(({ args }) => args[0] ?? []),
    ].find(({ text }) => SESSION_HEADER.test(text));
    if (inTool) {
      const message = "A tool depends on the protocol's session id, which 2026 clients do not send.";
      yield { rule: "session-id-reliance", message, ...at(inTool) };
    } else if (keyed) {
      const message =
        "State is keyed by the connection or its session, which for a 2026 client lasts one request.";
      yield { rule: "session-id-reliance", message, ...at(keyed) };
    } else if (header) {
      const message = "Requests are told apart by Mcp-Session-Id, which 2026 clients do not send.";
      yield { rule: "session-id-reliance", severity: "low", message, ...at(header) };
    }
  }
}
