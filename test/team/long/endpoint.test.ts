import { allServers } from "../../protocol/stage.js";
import { startGateway } from "../../support/cli.js";
import { describeFeatures, HANDLES } from "./endpoint-features.js";

const { servers } = await allServers({ handles: HANDLES });
const gateway = await startGateway({ gate: "off", limits: { listWait: "1m" }, servers });

describeFeatures(gateway.origin, gateway.token);
