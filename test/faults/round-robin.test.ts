// Everything that works through one gateway works through three, with no sticky routing.
import { describeMatrix } from "../protocol/matrix.js";
import { allServers } from "../protocol/stage.js";
import { connectHttp } from "../support/clients.js";
import { startBalanced } from "./replicas.js";

const { url, replicas } = await startBalanced(3, { servers: (await allServers()).servers });

describeMatrix(async (server, options) =>
  connectHttp(`${url}/${server}/mcp`, await replicas[0]?.token(`user-${options.era}`), options),
);
