import { arrayOf, type JsonObject, objectOf } from "../../wire/json.js";
import { textOf } from "../infer/tools.js";
import { listAll } from "./catalog.js";
import { type Connection, explainFailure } from "./connect.js";

/** Reads the MCP Apps pages that the server lists or its tools name. */
export async function readPages(connection: Connection, tools: readonly JsonObject[]) {
  const pages: JsonObject[] = [];
  const unread: string[] = [];
  const named = tools.map(
    ({ _meta }) => objectOf(objectOf(_meta).ui).resourceUri ?? objectOf(_meta)["ui/resourceUri"],
  );
  const offered = connection.client.getServerCapabilities()?.resources;
  // Pages need not be listed, so a server that cannot list has hidden nothing that a tool opens.
  const listing = offered ? await listAll(connection, "resources").catch(() => undefined) : undefined;
  const listed = new Map(
    arrayOf(listing?.resources)
      .map(objectOf)
      .map((resource) => [textOf(resource.uri), resource]),
  );

  for (const uri of new Set([...named.map(textOf), ...listed.keys()])) {
    if (!uri.startsWith("ui://")) continue;
    try {
      const { contents } = await connection.request("resources/read", { uri });
      for (const content of arrayOf(contents)) pages.push({ ...listed.get(uri), ...objectOf(content), uri });
    } catch (error) {
      unread.push(`${uri}: ${explainFailure(error)}`);
    }
  }
  return { pages, unread };
}
