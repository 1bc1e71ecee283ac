// The least that a proxy can do and still read the traffic: it parses both directions and checks nothing.
import { Agent, createServer, type IncomingMessage, request } from "node:http";

const [port, serverPort] = process.argv.slice(2).map(Number);
const agent = new Agent({ keepAlive: true });

function reparse(message: IncomingMessage, then: (json: string) => void): void {
  const chunks: Buffer[] = [];
  message.on("data", (chunk) => chunks.push(chunk));
  message.on("end", () => then(JSON.stringify(JSON.parse(Buffer.concat(chunks).toString()))));
}

createServer({ keepAliveTimeout: 600_000 }, (incoming, response) => {
  if (incoming.method !== "POST") return void response.writeHead(405).end();
  reparse(incoming, (body) => {
    const headers = { ...incoming.headers, "content-length": Buffer.byteLength(body) };
    request({ host: "127.0.0.1", port: serverPort, method: "POST", path: "/mcp", headers, agent }, (answer) =>
      reparse(answer, (reply) => response.setHeader("content-type", "application/json").end(reply)),
    ).end(body);
  });
}).listen(port, "127.0.0.1");
