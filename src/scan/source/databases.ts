import type { CallSite } from "./syntax.js";

const READS =
  /(redis|kv|store|db|prisma|collection|conn|cursor|pool)\b.*\.(get|hget|hgetall|find_?one|findUnique|findFirst|findById|query(Row)?(Context)?|execute|fetch(row|val|_one|_all)?)$/i;
const SEARCHES =
  /(redis|store|db|database|prisma|collection|supabase|session|objects|query|table)\b.*\.(find(Many|All)?|filter(_by)?|where|eq|lrange|smembers|scroll|search)$/is;
const SQL = /^f?["'`]+\s*(select|update|delete)\b.*\bwhere\b/is;
const RUNS_STATEMENT = /^(get|all|run)$/;

/** A read by a key: known by what the database is called, or by its SQL, which may be prepared first. */
export function readsRecord({ callee, method, args }: CallSite): boolean {
  const prepared = RUNS_STATEMENT.test(method)
    ? /\.prepare\(\s*(.*)/s.exec(callee.text.slice(0, 600))?.[1]
    : undefined;
  const statements = [prepared ?? "", ...args.slice(0, 2).map(({ text }) => text.slice(0, 600))];
  return READS.test(callee.text.slice(-80)) || statements.some((text) => SQL.test(text));
}

/** A read of all the records that match. */
export const searchesRecords = ({ callee }: CallSite) => SEARCHES.test(callee.text.slice(-120));
