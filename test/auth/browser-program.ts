import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../support/cli.js";
import { compiled } from "../support/compiled.js";

/** A program for `BROWSER` that signs in, and writes to stdout as real browsers do. */
export function browserProgram(): string {
  const file = join(scratch(), "browser");
  const run = [process.execPath, compiled("test/auth/browser.ts")];
  writeFileSync(file, `#!/bin/sh\necho opening\nexec "${run.join('" "')}" "$1"\n`, { mode: 0o700 });
  return file;
}
