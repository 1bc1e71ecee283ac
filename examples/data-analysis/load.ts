import { open, rm } from "node:fs/promises";
import { join } from "node:path";
import { type DuckDBConnection, DuckDBTypeId, quotedIdentifier, quotedString } from "@duckdb/node-api";
import { DATA_FILE } from "./files.js";

const MAX_TITLE_ROWS = 20;
const EDGE_BYTES = 1024;
const DATE_IN_WORDS = String.raw`(?i)[\d .-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d ,.-]*\d\d`;

/**
 * Reads a file into the table `data` with DuckDB's own readers, and gives notes on whatever was skipped,
 * assumed or left as text. `folder` is for scratch files.
 */
export async function loadTable(db: DuckDBConnection, source: string, folder: string): Promise<string[]> {
  const format = DATA_FILE.exec(source)?.[1]?.toLowerCase() ?? "";
  // DuckDB would take the path for a pattern, and folders named like `year=2026` for columns.
  const file = `${quotedString(source.replace(/[*?[]/g, "[$&]"))}, hive_partitioning = false`;
  try {
    if (format === "parquet") {
      await db.run(`CREATE TABLE data AS FROM read_parquet(${file})`);
      return [];
    }
    if (format === "json" && (await isOpenArray(source))) throw new Error("It is cut short: `]` is missing.");
    const notes = await (format.includes("json") ? loadJson(db, file) : loadCsv(db, file, folder));
    return [...notes, ...(await textNotes(db))];
  } catch (error) {
    // What follows DuckDB's diagnosis is advice on options that the caller cannot set.
    const [diagnosis] = (error as Error).message
      .replaceAll(source, "the file")
      .split(/Possible|Try |LINE \d|The search/);
    const advice = /utf-(8|16)/i.test(diagnosis ?? "") ? " Save it as UTF-8." : "";
    throw new Error(`The file cannot be read as ${format.toUpperCase()}. ${diagnosis?.trim()}${advice}`);
  }
}

/** DuckDB accepts an array that stops after any record, as an interrupted download may. */
async function isOpenArray(source: string): Promise<boolean> {
  const file = await open(source);
  const textAt = async (position: number) => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(EDGE_BYTES), { position });
    return buffer.toString("utf8", 0, bytesRead).trim();
  };
  try {
    const { size } = await file.stat();
    return (await textAt(0)).startsWith("[") && /[,}]$/.test(await textAt(Math.max(0, size - EDGE_BYTES)));
  } finally {
    await file.close();
  }
}

async function loadJson(db: DuckDBConnection, file: string): Promise<string[]> {
  await db.run(`CREATE TABLE data AS FROM read_json(${file}, sample_size = -1, dateformat = 'iso')`);
  // `{ "items": [...] }` arrives as one cell that holds all the records, and so does an array after a BOM.
  const top = await db.runAndReadAll("SELECT count(*), any_value(typeof(COLUMNS(*))) FROM data");
  const [count, type, ...others] = top.getRows()[0] ?? [];
  if (count === 0n) throw new Error("It is empty.");
  if (count === 1n && others.length === 0 && /^STRUCT\(.*\)\[\]$/s.test(String(type))) {
    await db.run("CREATE OR REPLACE TABLE data AS SELECT unnest(#1, max_depth := 2) FROM data");
  }
  return [];
}

/** In two passes: as text, to drop the titles and empty rows that spreadsheets leave; then for types. */
async function loadCsv(db: DuckDBConnection, file: string, folder: string): Promise<string[]> {
  await db.run(`
    CREATE TEMP TABLE cells AS
    FROM (
      SELECT nullif(trim(COLUMNS(*)), '') FROM read_csv(${file}, header = false, all_varchar = true,
        sample_size = -1, null_padding = true, strict_mode = false, parallel = false, comment = '')
    ) WHERE concat(*COLUMNS(*)) <> ''`);
  const filled = (await db.runAndReadAll("SELECT count(COLUMNS(*)) FROM cells")).getRowObjects()[0] ?? {};
  const blank = Object.keys(filled).filter((column) => filled[column] === 0n);
  if (blank.length === Object.keys(filled).length) throw new Error("It is empty.");
  // A separator at the end of each line leaves a column without a name or a value.
  for (const column of blank) await db.run(`ALTER TABLE cells DROP ${quotedIdentifier(column)}`);
  const top = (await db.runAndReadAll(`FROM cells LIMIT ${MAX_TITLE_ROWS}`)).getRows();
  const widths = top.map((row) => row.filter((cell) => cell !== null).length);
  const titles = widths.findIndex((width) => width > Math.max(...widths) / 2 || width > 2);
  const notes = titles > 0 ? [`Skipped ${titles} line(s) above the header, as titles.`] : [];
  const [[last] = []] = (await db.runAndReadAll("FROM cells ORDER BY rowid DESC LIMIT 1")).getRows();
  if (/^(grand )?(total|sum)\b/i.test(String(last)))
    notes.push("The last row looks like a total. Leave it out of sums.");
  const [[spanning] = []] = (
    await db.runAndReadAll("SELECT count(*) FROM cells WHERE contains(concat(*COLUMNS(*)), chr(10))")
  ).getRows();
  if (spanning)
    notes.push(`${spanning} row(s) span several lines. If they should not, a quote is left open.`);
  if (top[titles]?.includes(null)) notes.push("Some lines have more fields than the header has names.");

  const tidy = join(folder, "tidy.csv");
  const reader = `${quotedString(tidy)}, delim = ',', quote = '"', escape = '"', skip = 0, comment = '', sample_size = -1`;
  await db.run(`COPY (FROM cells OFFSET ${titles}) TO ${quotedString(tidy)} (HEADER false)`);
  await db.run(`CREATE TABLE data AS FROM read_csv(${reader}, hive_partitioning = false)`);
  const [[hasHeader, ...formats] = []] = (
    await db.runAndReadAll(`SELECT HasHeader, DateFormat, TimestampFormat FROM sniff_csv(${reader})`)
  ).getRows();
  await rm(tidy);

  if (!hasHeader) notes.push("The first line looks like data, so the columns are numbered.");
  for (const format of formats) {
    if (format && !String(format).startsWith("%Y-%m"))
      notes.push(`Dates were read as ${format}. Check that order.`);
  }
  return notes;
}

/** A sum over a column that looks numeric and is text fails; a sort or a maximum is silently wrong. */
async function textNotes(db: DuckDBConnection): Promise<string[]> {
  const table = await db.run("FROM data LIMIT 0");
  const texts = table.columnNames().filter((_, index) => table.columnTypeId(index) === DuckDBTypeId.VARCHAR);
  const notes: string[] = [];
  for (const name of texts) {
    const column = quotedIdentifier(name);
    const [[numeric, decimalComma, odd] = []] = (
      await db.runAndReadAll(String.raw`
        SELECT avg(regexp_full_match(v, '[-+(\p{Sc} ]*\pN[\pN\pZ.,''/:-]*[\p{Sc}%)]?|${DATE_IN_WORDS}')::INT) > 0.5,
          -- 34,50 has a decimal comma, but 1,249 alone could mean either.
          bool_and(regexp_full_match(v, '-?\d+(,\d+)?')) AND bool_or(regexp_matches(v, ',(\d\d?|\d{4,})$')),
          left(first(v ORDER BY regexp_matches(v, '^\pN')) FILTER (try_cast(v AS DOUBLE) IS NULL), 40)
        FROM (SELECT ${column} AS v FROM data)`)
    ).getRows();
    if (decimalComma) {
      await db.run(`ALTER TABLE data ALTER ${column} TYPE DOUBLE USING replace(${column}, ',', '.')::DOUBLE`);
      notes.push(`The commas in ${column} were read as decimal commas.`);
    } else if (numeric) {
      const cause = odd ? `, because of values such as ${JSON.stringify(odd)}` : "";
      notes.push(`${column} is text${cause}. Convert it in the query before you add or sort it.`);
    }
  }
  return notes;
}
