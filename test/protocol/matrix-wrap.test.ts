import { connectWrap } from "../support/clients.js";
import { describeMatrix } from "./matrix.js";
import { allServers } from "./stage.js";

const { servers } = await allServers();

describeMatrix((name, options) => {
  const server = servers[name as keyof typeof servers];
  return connectWrap("url" in server ? ["--url", server.url] : ["--", ...server.command], options);
});
