import { spawn } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { atEnd, end, ROOT, scratch } from "../support/cli.js";
import { program } from "../support/programs.js";

export const NGINX = program("nginx", "the fault suite");

/** Runs `deploy/nginx.conf`, with nothing changed but its addresses, and TLS if a certificate is given. */
export async function startNginx(
  port: number,
  replicaPorts: number[],
  tls?: { key: string; certificate: string },
) {
  const ssl = tls ? ` ssl; ssl_certificate ${tls.certificate}; ssl_certificate_key ${tls.key}` : "";
  const folder = scratch();
  chmodSync(folder, 0o755);
  const site = readFileSync(join(ROOT, "deploy/nginx.conf"), "utf8")
    .replace(/server replica(\d):8787(.*)/g, (_, number, rest) =>
      number > replicaPorts.length ? "" : `server 127.0.0.1:${replicaPorts[number - 1]}${rest}`,
    )
    .replace("listen 8080", `listen 127.0.0.1:${port}${ssl}`);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path ${use};`,
  );
  const log = "log_format brief '$status $upstream_addr'; access_log access.log brief;";
  const main = `daemon off; pid nginx.pid; events { worker_connections 4096; } http { ${temporary.join(" ")} ${log}\n${site} }`;
  writeFileSync(join(folder, "nginx.conf"), main);

  const child = spawn(NGINX as string, ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], {
    stdio: "inherit",
  });
  atEnd(() => end(child, "SIGTERM"));
  await vi.waitFor(() => fetch(`http://127.0.0.1:${port}/readyz`), 20_000);
  /** For each request so far: its status, and the replicas that were tried. */
  return { requests: () => readFileSync(join(folder, "access.log"), "utf8").split("\n").slice(0, -1) };
}
