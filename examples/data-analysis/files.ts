import { opendir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";

export const DATA_FILE = /\.(csv|tsv|txt|json|jsonl|ndjson|parquet)(\.gz|\.zst)?$/i;
const MAX_LISTED = 1000;
const MAX_FILE_BYTES = 1024 ** 3;

/** The folder whose files may be opened. */
export async function dataFolder(folder: string) {
  const root = await realpath(folder).catch(() => {
    throw new Error(`DATA_DIR is ${folder}, which does not exist.`);
  });

  return {
    /** Links are followed first, so none leads out. A file outside gets the same answer as a missing one. */
    async resolve(path: string): Promise<string> {
      const file = await realpath(resolve(root, path)).catch(() => root);
      const inside = relative(root, file);
      if (inside.split(sep)[0] === ".." || isAbsolute(inside) || !(await stat(file)).isFile()) {
        throw new Error("There is no such file in the data folder. list_files shows what there is.");
      }
      if (!DATA_FILE.test(file)) {
        throw new Error("The file's name must end in .csv, .tsv, .txt, .json, .jsonl, .ndjson or .parquet.");
      }
      if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error("The file is over the limit of 1 GB.");
      return file;
    },

    async list(): Promise<string[]> {
      const paths: string[] = [];
      for await (const entry of await opendir(root, { recursive: true })) {
        if (entry.isFile() && DATA_FILE.test(entry.name))
          paths.push(relative(root, join(entry.parentPath, entry.name)));
        if (paths.length === MAX_LISTED) break;
      }
      return paths.sort();
    },
  };
}
