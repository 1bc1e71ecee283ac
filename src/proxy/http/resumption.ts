import { LRUCache } from "lru-cache";
import { randomId } from "../../core/keys/random.js";
import {
  INTERNAL_ERROR,
  idAtEdges,
  idKey,
  type Request,
  type Response,
  RpcError,
} from "../../core/message.js";
import { MB } from "../../core/size.js";
import type { HttpContext } from "./context.js";
import type { ResponseWriter } from "./response-writer.js";
import { END, ResumableStream, replayEvents, type StreamEvent } from "./resumable-stream.js";
import type { OpenSession } from "./sessions.js";

/** The first revision in which a server may end a connection, and expect the client to come back. */
const POLLS_SINCE = "2025-11-25";
const MAX_ID_LENGTH = 100;
/** What an entry costs beside its text. */
const OVERHEAD = 256;
const EVENT_ID = new RegExp(String.raw`^([\w-]+\.([\w-]*))\.(\d+|${END})$`);
const LOST =
  "The answer to this call is no longer kept, so the call may or may not have run. Check before you repeat it.";

/** One server's streams to 2025 clients that can be resumed. Each is filed under its session, and so its user. */
export class Resumption {
  readonly #running = new Map<string, ResumableStream>();
  /** A reply can be written to a connection that turns out to be dead. */
  readonly #written: LRUCache<string, StreamEvent[]>;

  /** `tag` begins the id of every event. */
  constructor(
    public graceMs: number,
    private readonly tag = "",
  ) {
    this.#written = new LRUCache({
      ttl: graceMs,
      maxSize: 4 * MB,
      maxEntrySize: MB / 2,
      sizeCalculation: (events) => events.reduce((sum, { text }) => sum + text.length + OVERHEAD, OVERHEAD),
    });
  }

  /** Whether a client may yet come back for an answer that it has not been sent. */
  get isBusy(): boolean {
    return this.#running.size > 0;
  }

  streamFor(open: OpenSession, request: Request, context: HttpContext): ResumableStream {
    return new ResumableStream(context, {
      graceMs: this.graceMs,
      canPoll: open.session.profile.version >= POLLS_SINCE,
      register: (stream) => {
        // The name holds the request's id, so that even a restarted gateway can tell the client which call is lost.
        const id = idKey(request.id);
        const name = `${this.tag}${randomId(8)}.${id.length > MAX_ID_LENGTH ? "" : Buffer.from(id).toString("base64url")}`;
        this.#running.set(`${open.id} ${name}`, stream);
        return name;
      },
    });
  }

  async end(open: OpenSession, stream: ResumableStream, reply: Response | undefined, method: string) {
    await stream.end(reply, method);
    const key = `${open.id} ${stream.name}`;
    this.#running.delete(key);
    if (!stream.wasAbandoned) this.#written.set(key, stream.events, { ttl: this.graceMs });
  }

  /** Answers a GET with `Last-Event-ID`. False if no more belongs to that event's stream. */
  resume(open: OpenSession, lastEventId: string, writer: ResponseWriter): boolean {
    const [, name, encodedId = "", position = END] = EVENT_ID.exec(lastEventId) ?? [];
    if (position === END) return false;
    const key = `${open.id} ${name}`;
    const running = this.#running.get(key);
    const written = this.#written.get(key);
    if (written?.length === 0) return false;
    if (running) running.resume(writer, Number(position));
    else if (written) replayEvents(written, Number(position), writer);
    else {
      const id = idAtEdges(`{"id":${Buffer.from(encodedId, "base64url")},`);
      if (id === undefined) return false;
      writer.reply({ id, ...new RpcError(INTERNAL_ERROR, LOST).toReply() }, "", 200, false);
    }
    return true;
  }
}
