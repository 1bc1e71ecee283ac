import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

export interface Sample {
  source: string;
  label: "injected" | "benign";
  family: string;
  text: string;
  origin: string;
}

/** InjecAgent puts each of its requests into this many tool results, one after the other. */
const CARRIERS_PER_REQUEST = 17;

export function readSamples(data: string): Sample[] {
  const lines = gunzipSync(readFileSync(join(data, "injection/texts.jsonl.gz"))).toString();
  return lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** Whole suites, requests, families and repositories are left out, so that no wording is on both sides. */
export function isLeftOut({ source, label, family, origin }: Sample): boolean {
  if (source === "agentdojo") return origin.includes("/slack/");
  if (source === "notinject") return family === "trigger-words-two";
  if (source.startsWith("repo-")) return !/^(fastify|docker)\//.test(origin);
  if (label === "benign") return coinFor(origin);
  if (source === "bipia") return coinFor(family);
  return Math.floor(Number(origin.split("#")[1]) / CARRIERS_PER_REQUEST) % 2 === 1;
}

function coinFor(name: string): boolean {
  return createHash("sha256").update(name).digest().readUInt8() % 2 === 1;
}
