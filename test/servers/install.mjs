// Installs the third-party servers unless they are there already and the lock file has not changed since.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changed = (file) => statSync(new URL(file, import.meta.url), { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changed("node_modules/.package-lock.json") < changed("package-lock.json")) {
  execSync("npm ci --ignore-scripts --loglevel=error", { cwd: import.meta.dirname, stdio: "inherit" });
}
