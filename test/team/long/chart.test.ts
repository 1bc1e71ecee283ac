// The chart, checked by Helm and by a real API server. There is no kubelet, so its pods are started by hand.
import { execFile, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { parse, parseAllDocuments, stringify } from "yaml";
import { generateKey } from "../../../src/core/keys/keyring.js";
import { snippets } from "../../docs/manual.js";
import type { Loose } from "../../fixtures/server/rpc.js";
import { ask, fixtureCommand } from "../../protocol/stage.js";
import { atEnd, CLI, end, ROOT, scratch } from "../../support/cli.js";
import { connectHttp } from "../../support/clients.js";
import { freePort, REDIS, startRedis } from "../../support/databases.js";
import { program } from "../../support/programs.js";
import { running } from "../reloading.js";

const [HELM, KUBECTL, API_SERVER, ETCD] = ["helm", "kubectl", "kube-apiserver", "etcd"].map((name) =>
  program(name, "the tests of the Helm chart"),
);
const run = promisify(execFile);
const VALUES = parse(snippets("docs/deployment.md", "yml")[0]?.code ?? "");
const EVERYTHING = {
  ...VALUES,
  otherUrls: ["http://handleguard.team.svc:8787"],
  imagePullSecrets: [{ name: "registry" }],
  files: { "handleguard.lock": '{\n  "version": 1,\r\n"servers": {}}\n' },
  env: { OTEL_SERVICE_NAME: 'a: "b", {c}', NUMBER: "1" },
  usersClaim: "users",
  podAnnotations: { "example.com/scrape": "true" },
};

const cwd = scratch();
symlinkSync(join(ROOT, "deploy"), join(cwd, "deploy"));
const env = {
  HOME: cwd,
  PATH: [...[HELM, KUBECTL, process.execPath].map((path) => dirname(path ?? "")), "/usr/bin", "/bin"].join(
    delimiter,
  ),
  KUBECONFIG: join(cwd, "kubeconfig"),
  STORE_URL: "redis://:secret@redis:6379",
  SHOP_KEY: "key",
};
const sh = (script: string) => run("sh", ["-ec", script], { cwd, env });

async function rendered(values: object): Promise<Record<string, Loose>> {
  writeFileSync(join(cwd, "values.yaml"), stringify(values, { version: "1.1" }));
  await sh("helm template handleguard deploy/chart --values values.yaml > rendered.yaml");
  const objects = parseAllDocuments(readFileSync(join(cwd, "rendered.yaml"), "utf8")).map((one) =>
    one.toJS(),
  );
  return Object.fromEntries(objects.map((object) => [object.kind, object]));
}

describe.skipIf(!HELM)("Helm", () => {
  it("lints it", async () => {
    await rendered(EVERYTHING);
    expect((await sh("helm lint --strict deploy/chart --values values.yaml")).stdout).toContain(
      "0 chart(s) failed",
    );
  });

  it.each([
    [{ url: "mcp.example.com" }, "/url"],
    [{ image: "" }, "/image"],
    [{ replica: 3 }, "replica"],
    [{ config: {} }, "servers"],
    // This is `off` without its quotes.
    [{ config: { ...VALUES.config, gate: false } }, "/config/gate"],
    [{ config: { ...VALUES.config, listen: 80 } }, "config.listen is set by the chart"],
  ])("refuses %j", async (change, problem) => {
    await expect(rendered({ ...VALUES, ...change })).rejects.toThrow(problem);
  });

  it("replaces the pods when the configuration or a file changes, and only then", async () => {
    const checksum = async (change: object) =>
      (await rendered({ ...VALUES, ...change })).Deployment.spec.template.metadata.annotations[
        "checksum/config"
      ];
    const first = await checksum({});
    expect(await checksum({ replicas: 5 })).toBe(first);
    expect(await checksum({ config: { ...VALUES.config, gate: "strict" } })).not.toBe(first);
    expect(await checksum({ files: EVERYTHING.files })).not.toBe(first);
  });

  it("keeps files as they are, the hop for the replicas, and the internal name off the ingress", async () => {
    const { ConfigMap, Deployment, NetworkPolicy, Ingress } = await rendered({
      ...EVERYTHING,
      drainSeconds: 60,
    });
    expect(ConfigMap.data).toMatchObject(EVERYTHING.files);
    expect(Deployment.spec.template.spec.terminationGracePeriodSeconds).toBe(70);
    const { hop } = parse(ConfigMap.data["handleguard.yaml"]);
    const rules = NetworkPolicy.spec.ingress.filter(({ ports }: Loose) =>
      ports.some(({ port }: Loose) => port === hop.port),
    );
    expect(rules.map(({ from }: Loose) => from)).toEqual([[{ podSelector: Deployment.spec.selector }]]);
    expect(Ingress.spec.rules.map(({ host }: Loose) => host)).toEqual(["mcp.example.com"]);
  });
});

describe.skipIf(!HELM || !KUBECTL || !API_SERVER || !ETCD)("an API server", () => {
  beforeAll(async () => {
    const [client, peer, port, token] = [await freePort(), await freePort(), await freePort(), randomUUID()];
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    writeFileSync(join(cwd, "accounts.key"), privateKey.export({ type: "pkcs1", format: "pem" }));
    writeFileSync(join(cwd, "tokens.csv"), `${token},admin,1,system:masters\n`);
    const start = (path = "", flags: Record<string, string | number>) => {
      const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
      const child = spawn(path, args, { cwd, env: { HOME: cwd }, stdio: "ignore" });
      atEnd(() => end(child, "SIGKILL"));
    };
    const etcd = `http://127.0.0.1:${client}`;
    start(ETCD, {
      "data-dir": "etcd",
      "listen-client-urls": etcd,
      "advertise-client-urls": etcd,
      "listen-peer-urls": `http://127.0.0.1:${peer}`,
    });
    start(API_SERVER, {
      "etcd-servers": etcd,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "endpoint-reconciler-type": "none",
      "secure-port": port,
      "cert-dir": "certificates",
      "token-auth-file": "tokens.csv",
      "service-cluster-ip-range": "10.0.0.0/24",
      "service-account-issuer": "https://kubernetes.invalid",
      "service-account-key-file": "accounts.key",
      "service-account-signing-key-file": "accounts.key",
    });
    await sh(`
      kubectl config set-cluster test --server=https://127.0.0.1:${port} --certificate-authority=certificates/apiserver.crt
      kubectl config set-credentials admin --token=${token}
      kubectl config set-context test --cluster=test --user=admin --namespace=team
      kubectl config use-context test`);
    await vi.waitFor(() => sh("kubectl get --raw /readyz"), { timeout: 150_000, interval: 1000 });
    await sh(`
      kubectl create namespace team
      kubectl create serviceaccount default
      kubectl label namespace team pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted`);
  }, 180_000);

  const dryRun = (object: object) => {
    writeFileSync(join(cwd, "object.json"), JSON.stringify(object));
    return sh("kubectl create --dry-run=server --validate=strict --warnings-as-errors -f object.json");
  };
  const podOf = ({ spec: { template } }: Loose) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "one" },
    spec: template.spec,
  });

  it("takes every object in a strict dry run, and admits the pod as restricted", async () => {
    const objects = await rendered(EVERYTHING);
    expect(Object.keys(objects).sort().join(" ")).toBe(
      "ConfigMap Deployment Ingress NetworkPolicy PodDisruptionBudget Service",
    );
    const { stdout } = await dryRun({
      apiVersion: "v1",
      kind: "List",
      items: [...Object.values(objects), podOf(objects.Deployment)],
    });
    expect(stdout.match(/created \(server dry run\)/g)).toHaveLength(7);
  });

  it("would refuse an unknown field, and a pod that may run as root", async () => {
    const pod = podOf((await rendered(VALUES)).Deployment);
    await expect(dryRun({ ...pod, spec: { ...pod.spec, gracePeriod: 1 } })).rejects.toThrow("unknown field");
    await expect(dryRun({ ...pod, spec: { ...pod.spec, securityContext: {} } })).rejects.toThrow(
      "violates PodSecurity",
    );
  });

  it("installs it by the words of the manual", async () => {
    await rendered(VALUES);
    expect((await sh(snippets("docs/deployment.md", "sh")[0]?.code ?? "")).stdout).toContain(
      "STATUS: deployed",
    );
    const { stdout } = await sh("kubectl get secret/handleguard deployment/handleguard -o json");
    const [secret, deployment] = JSON.parse(stdout).items;
    expect(Object.keys(secret.data)).toEqual(["HANDLEGUARD_KEYS", "SHOP_KEY", "STORE_URL"]);
    expect(deployment.spec.template.spec.containers[0].envFrom).toEqual([
      { secretRef: { name: "handleguard" } },
    ]);
  });
});

it.skipIf(!HELM || !REDIS)("runs two replicas from what it renders, which forward, and drain", async () => {
  const redis = await startRedis();
  atEnd(redis.remove);
  const ports = { http: await freePort(), hop: await freePort(), metrics: await freePort() };
  // biome-ignore-start lint/suspicious/noTemplateCurlyInString: the configuration's own syntax
  const notes = { command: fixtureCommand(2026), env: { KEY: "${SHOP_KEY}" } };
  // Pods share no network, so these two listen on an address each. Helm writes this number as 1e+06.
  const own = {
    listen: "${POD_IP}",
    ports,
    config: { gate: "off", limits: { burst: 1_000_000 }, servers: { notes } },
  };
  // biome-ignore-end lint/suspicious/noTemplateCurlyInString: the configuration's own syntax
  const { ConfigMap, Deployment } = await rendered({ ...EVERYTHING, ...own });
  const [container] = Deployment.spec.template.spec.containers;
  const secret = { HANDLEGUARD_KEYS: generateKey(), STORE_URL: redis.url, SHOP_KEY: "from the secret" };
  const [, ...entrypoint]: string[] = JSON.parse(
    /^ENTRYPOINT (.*)/m.exec(readFileSync(join(ROOT, "deploy/Dockerfile"), "utf8"))?.[1] ?? "",
  );

  async function startPod(ip: string) {
    const root = scratch();
    const mounts: string[] = container.volumeMounts.map(({ mountPath }: Loose) => mountPath);
    const placed = (word: string) => (mounts.some((mount) => word.startsWith(mount)) ? root + word : word);
    for (const mount of mounts) mkdirSync(placed(mount), { recursive: true });
    for (const [name, text] of Object.entries<string>(ConfigMap.data))
      writeFileSync(placed(`/etc/handleguard/${name}`), text);
    const variables = container.env.map(({ name, value, valueFrom }: Loose) => [
      name,
      valueFrom?.fieldRef.fieldPath === "status.podIP" ? ip : placed(value),
    ]);
    const options = { cwd: placed("/etc/handleguard"), env: { ...secret, ...Object.fromEntries(variables) } };
    const node = entrypoint.map((word) => word.replace("/app/dist/cli/main.js", CLI));
    const child = spawn(process.execPath, [...node, ...container.args.map(placed)], {
      ...options,
      stdio: ["ignore", "ignore", "inherit"],
    });
    atEnd(() => end(child, "SIGKILL"));
    const statusOf = (name: string, path: string) => {
      const { containerPort } = container.ports.find((port: Loose) => port.name === name);
      return fetch(`http://${ip}:${containerPort}${path}`).then(({ status }) => status, String);
    };
    for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe])
      await expect.poll(() => statusOf(httpGet.port, httpGet.path)).toBe(200);
    expect(await statusOf("metrics", "/metrics")).toBe(200);
    const token = async () =>
      (await run(process.execPath, [...node, "token", "alice"], options)).stdout.trim();
    return { child, url: `http://${ip}:${ports.http}/notes/mcp`, token };
  }

  const [first, second] = [await startPod("127.0.0.2"), await startPod("127.0.0.3")];
  const token = await first.token();
  const [near, far] = [
    await connectHttp(first.url, token, { era: 2026 }),
    await connectHttp(second.url, token, { era: 2026 }),
  ];
  expect((await ask(far, "whoami")).pid).toBe((await ask(near, "whoami")).pid);
  expect(await ask(far, "environment")).toMatchObject({ KEY: "from the secret" });

  const call = await running(far);
  const stopped = end(second.child, "SIGTERM");
  await call.release(near);
  expect(await call.result).toBe(`released ${call.tag}`);
  await stopped;
  expect(second.child.exitCode).toBe(0);
});
