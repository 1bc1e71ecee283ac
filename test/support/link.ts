import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A way to a server on loopback that can be cut, as a failed switch would: nothing passes, and nothing says so. */
export async function cuttableLink(url: string) {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  /** Connections that were open during a cut stay dead, like those that a firewall has forgotten. */
  const dead = new WeakSet<Socket>();
  let isCut = false;
  let turns = 0;

  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: Number(target.port), noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      if (isCut) dead.add(from);
      from.on("data", (chunk) => dead.has(from) || to.write(chunk)).on("error", () => {});
      from.on("close", () => sockets.delete(from) && to.destroy());
    }
    near.on("data", () => turns++);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  return {
    url: Object.assign(new URL(url), { port: (server.address() as AddressInfo).port }).href,
    /** How many times a client has sent something. */
    turns: () => turns,
    cut() {
      isCut = true;
      for (const socket of sockets) dead.add(socket);
    },
    mend() {
      isCut = false;
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
