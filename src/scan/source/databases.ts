import type { CallSite } from "./syntax.js";

const READS =
  /(redis|kv|store|db|prisma|collection|conn|cursor|pool)\b.*\.(get|hget|hgetall|find_?one|findUnique|findFirst|findById|query(Row)?(Context)?|execute|fetch(row|val|_one|_all)?)$/i;
const SEARCHES =
  /(redis|store|db|database|prisma|collection|supabase|session|objects|query|table)\b.*\.(find(Many|All)?|filter(_by)?|where|eq|lrange|smembers|scroll|search)$/is;
/** What only an ORM, a document database or a store of memories has, whatever its object is called. */
const QUERIES =
  /\.(find_?one|findById|findMany|filter_by)$|\bselect\(.*\.where$|\bcollection\(.*\.doc(ument)?$|mem(ory|0)\w*\.(search|get_?all|delete_?all)$/is;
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
export function searchesRecords({ callee, method, args: [first] }: CallSite): boolean {
  // A list has a `find` too, which is given a function.
  const isFilter = /^find$/i.test(method) && /object|dictionary/.test(first?.kind ?? "");
  const path = callee.text.slice(-120);
  return isFilter || SEARCHES.test(path) || QUERIES.test(path);
}
