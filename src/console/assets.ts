import { readFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";

export const STYLESHEETS = ["base.css", "frame.css", "calls.css", "views.css"];

/** The build copies the folder next to this file. */
const TYPES = new Map([
  ...STYLESHEETS.map((name) => [name, "text/css"] as const),
  ["live.js", "text/javascript"],
  ["icon.svg", "image/svg+xml"],
]);

/** False if there is no asset of that name. */
export async function sendAsset(response: ServerResponse, name: string): Promise<boolean> {
  const type = TYPES.get(name);
  if (!type) return false;
  const body = await readFile(new URL(`assets/${name}`, import.meta.url));
  response
    .writeHead(200, { "content-type": `${type}; charset=utf-8`, "cache-control": "max-age=300" })
    .end(body);
  return true;
}
