import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { atEnd } from "../support/cleanup.js";

export interface Delivery {
  body: string;
  headers: Record<string, string>;
}

export const newSecret = (bytes = 32) => `whsec_${randomBytes(bytes).toString("base64")}`;

/** A webhook's other end. `respond` gives the status. */
export async function startWebhook(respond: (delivery: Delivery) => number | Promise<number> = () => 204) {
  const deliveries: Delivery[] = [];
  const http = createServer(async (request, response) => {
    const delivery = { body: await text(request), headers: request.headers as Delivery["headers"] };
    deliveries.push(delivery);
    response.writeHead(await respond(delivery)).end();
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  atEnd(() => http.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/`, deliveries };
}
