import { splitWords } from "../infer/words.js";
import { readsRecord, searchesRecords } from "./databases.js";
import type { Program } from "./program.js";
import { type CallSite, lastName, objectOfCall, type Scope, type SourceRange, within } from "./syntax.js";

const CREDENTIAL =
  /\b(token|cred|credential|secret|keyring|keychain|vault|password|cookie|api ?key)( (jar|store|storage|manager|cache|map|provider|repo|repository))?$/;
const LOADS = /^_?(get|load|read|find|fetch|lookup|retrieve|acquire|resolve)/i;
const LOCATES = /(path|file_?name|dir|url)$/i;
const KEEPS_CREDENTIALS = /token|cred|secret|password|key|auth|client|service/i;
/** A service is asked, or several are listed. */
const REMOTE = /(client|api|sdk)\.|(token|key|secret)s$/i;
const IMPERSONATES = /^(with_subject|createDelegated|from_authorized_user_file)$/;
const IMPERSONATION_KEY =
  /^(sudo|(x-)?(impersonat\w+|act-as|as-user|on-behalf-of)[\w-]*|x-(forwarded-)?user(-?id|-email)?)$/i;
const SERVICE_ACCOUNT = /service_?account|google\.auth\.JWT|JWTConfigFromJSON|new JWT\(/i;
const OWN_GRANT =
  /ClientSecretCredential|acquire_token_for_client|acquireTokenByClientCredential|["']client_credentials["']/;
const USER_RESOURCE =
  /\/users\/(\$?\{[^}]*\}|%s)\/(messages|mailFolders|sendMail|calendar|events|drive|contacts)/;
const ENVIRONMENT = /^(process\.env|(os\.)?environ(\.get)?|os\.(getenv|Getenv|LookupEnv))$/;
/** A table with one entry for each person, which settings may fill. */
const PER_PERSON =
  /^_*(\w*(accounts|tenants|mailboxes)|(user|account|tenant)_?(clients|configs|settings|profiles|data))$/i;
const READS_FILE =
  /^(open|readFile(Sync)?|readdir(Sync)?|readJson|createReadStream|listdir|ReadFile|ReadDir|Open)$/;
const READS_PATH = /^(read_text|read_bytes|iterdir|r?glob|open)$/;

/** A place where a key selects someone's credentials or data. */
export interface Choice {
  /** The store or function that is asked. */
  name: string;
  key: SourceRange;
  credentials: boolean;
  call?: CallSite;
}

/** Whether the server signs in to a service as itself, so that the service lets it read for every user. */
export const usesOwnGrant = ({ files }: Program) => files.some(({ text }) => OWN_GRANT.test(text));

export function* choicesIn(scope: Scope, program: Program, ownGrant: boolean): Generator<Choice> {
  yield* lookupsIn(scope, program);
  yield* settingsIn(scope);
  yield* loopsIn(scope, program);
  yield* filesIn(scope, program);
  yield* impersonationsIn(scope, ownGrant);
}

/** `load_token`, `apiKeys` and `get_credentials_for_user` end in a credential. `get_token_balance` does not. */
export function isCredential(name: string): boolean {
  const words = splitWords(name).join(" ");
  return CREDENTIAL.test(words.replace(/ (for|from|by|of|with)( .*|$)/, ""));
}

function* lookupsIn(scope: Scope, program: Program): Generator<Choice> {
  const { subscripts, calls, assignments, returns, name = "" } = scope;
  // A tool may list a user's tokens at some service. What the server itself goes on to use is kept under such a name.
  const kept = [
    ...assignments.filter(({ target }) => KEEPS_CREDENTIALS.test(target.text)).map(({ value }) => value),
    ...(KEEPS_CREDENTIALS.test(name) ? returns : []),
  ];
  const keptCalls = new Set(kept.flatMap((span) => within(calls, span)));
  for (const { object, key, use } of subscripts) {
    if (use === "read" && isCredential(lastName(object.text)))
      yield { name: lastName(object.text), key, credentials: true };
  }
  for (const call of calls) {
    const { method, args } = call;
    const object = lastName(objectOfCall(call));
    const asked = `${object}.${method}`.replace(/^\./, "");
    const loads = LOADS.test(method) && !LOCATES.test(method);
    const isStore = isCredential(object) || (/^_?accounts$/.test(object) && keptCalls.has(call));
    const isLoader = isCredential(method) && (keptCalls.has(call) || !REMOTE.test(asked));
    const credentials = IMPERSONATES.test(method) || (loads && (isStore || isLoader));
    const isData = (readsRecord(call) || searchesRecords(call)) && program.callees(call).length === 0;
    if (credentials || isData)
      for (const key of args)
        yield { name: credentials && isLoader ? method : asked, key, credentials, call };
  }
  for (const { target, value } of assignments) {
    const path = `${target.text} ${value.text.slice(0, 200)}`;
    if (/token|cred/i.test(path) && /\.(json|pickle)["'`]\)*$/.test(path))
      yield { name: lastName(target.text), key: value, credentials: true };
  }
}

/** An account that is picked from the settings, or a secret that is picked from the environment. */
function* settingsIn({ subscripts, calls }: Scope): Generator<Choice> {
  const reads = [
    ...subscripts.flatMap(({ object, key, use }) => (use === "read" ? { table: object.text, key } : [])),
    ...calls.flatMap((call) => {
      const {
        method,
        callee,
        args: [first],
        scope,
      } = call;
      const key = first && method === "find" ? within(scope.children, first)[0]?.returns[0] : first;
      if (!key) return [];
      return {
        table: /^(get|find)$/.test(method)
          ? objectOfCall(call)
          : ENVIRONMENT.test(callee.text)
            ? callee.text
            : "",
        key,
      };
    }),
  ];
  for (const { table, key } of reads) {
    if (ENVIRONMENT.test(table) && /token|secret|password|key/i.test(key.text))
      yield { name: table, key, credentials: true };
    else if (PER_PERSON.test(lastName(table)) && !REMOTE.test(table))
      yield { name: lastName(table), key, credentials: false };
  }
}

/** `one.name == account`, where `one` is each of the accounts in turn. */
function* loopsIn({ conditions }: Scope, program: Program): Generator<Choice> {
  for (const key of conditions.filter(({ text }) => text.includes("=="))) {
    const lists = program.variablesIn(key).flatMap(({ values }) => values.slice(0, 1));
    const name = lists.map(({ text }) => lastName(text)).find((list) => PER_PERSON.test(list));
    if (name) yield { name, key, credentials: false };
  }
}

function* filesIn({ calls, name }: Scope, program: Program): Generator<Choice> {
  for (const call of calls) {
    const { method, args, callee } = call;
    if (program.callees(call).length > 0) continue;
    const paths = [
      ...(READS_FILE.test(method) ? args.slice(0, 1) : []),
      ...(READS_PATH.test(method) ? [callee] : []),
    ];
    for (const key of paths) yield { name: name ?? method, key, credentials: isCredential(name ?? ""), call };
  }
}

/** The server tells a service that trusts it for whom to act. */
function* impersonationsIn(
  { assignments, calls, file, start, end }: Scope,
  ownGrant: boolean,
): Generator<Choice> {
  for (const { target, value } of assignments) {
    const name = lastName(target.text.replace(/\]$/, ""));
    if (IMPERSONATION_KEY.test(name) && /-|^Sudo$/.test(name)) yield { name, key: value, credentials: false };
    // An email has a subject too.
    else if (
      /^subject$/i.test(name) &&
      !/string/.test(value.kind) &&
      SERVICE_ACCOUNT.test(
        file.text.slice(Math.max(start, target.start - 300), Math.min(end, target.start)),
      ) &&
      !/subject/i.test(value.text)
    )
      yield { name: "a service account", key: value, credentials: true };
  }
  for (const { method, args } of calls) {
    const [header, key] = args;
    const name = header?.kind === "string" ? lastName(header.text) : "";
    if (key && /^(set|add)$/i.test(method) && IMPERSONATION_KEY.test(name))
      yield { name, key, credentials: false };
  }
  const values = ownGrant
    ? [...assignments.map(({ value }) => value), ...calls.flatMap(({ args }) => args)]
    : [];
  for (const key of values) {
    if (USER_RESOURCE.test(key.text.slice(0, 200)))
      yield { name: "Microsoft Graph", key, credentials: false };
  }
}
