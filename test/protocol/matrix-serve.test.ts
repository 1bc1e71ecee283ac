import { startGateway } from "../support/cli.js";
import { connectAs } from "../support/clients.js";
import { describeMatrix } from "./matrix.js";
import { allServers } from "./stage.js";

const gateway = await startGateway({ servers: (await allServers()).servers });

describeMatrix((server, options) => connectAs(gateway, `user-${options.era}`, server, options));
