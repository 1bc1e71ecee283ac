import type { Backpressure } from "../core/backpressure.js";
import { type JsonObject, sizeOfJson } from "../core/json.js";
import { randomId } from "../core/keys/random.js";
import type { Invocation, Message, Reply, Response } from "../core/message.js";
import type { Principal } from "../core/principal.js";
import { LIST_CHANGES } from "../core/protocol.js";
import { MB } from "../core/size.js";
import type { Site } from "../handles/kind.js";
import { ChangeSubscription } from "./bridge/change-subscription.js";
import type { Endpoint, EndpointChange } from "./endpoint.js";
import { NotificationQueue } from "./notification-queue.js";
import type { ClientProfile, Listener, Send } from "./peer.js";
import { SubscribedUris } from "./subscribed-uris.js";

/** What is kept for a client that has not opened its stream. The oldest goes first. */
const MAX_WAITING = { count: 50, bytes: MB };

/** A 2025 client between its requests: what it has subscribed to, and what it has been asked. */
export class Session implements Listener {
  readonly uris = new SubscribedUris();
  readonly changes: ChangeSubscription = new ChangeSubscription(this);
  logLevel?: string;
  /** The features whose lists it may hold. One that was not offered must not be announced as changed. */
  readonly listed = new Set(["tools"]);
  readonly #questions = new Map<string, (reply: Reply) => void>();
  #leave: () => void;
  readonly #unwatch: () => void;
  #stream?: Send;
  readonly #waiting: { message: Message; bytes: number }[] = [];
  readonly #notifications = new NotificationQueue<Invocation & { from: Site }>(
    async ({ from, ...notification }) => {
      const shown = await this.endpoint.releaseNotification(this.principal, from, notification);
      if (shown) await this.#send(shown);
    },
  );

  constructor(
    private readonly endpoint: Endpoint,
    readonly principal: Principal,
    readonly profile: ClientProfile,
  ) {
    this.#leave = this.#join();
    this.#unwatch = endpoint.watch((change) => this.#follow(change));
  }

  get capabilities(): JsonObject {
    return this.profile.capabilities;
  }

  /** Sets the way to the client outside any request. Returns the function that takes it away again. */
  attach(send: Send): () => void {
    this.#stream = send;
    for (const { message } of this.#waiting.splice(0)) send(message);
    return () => {
      if (this.#stream === send) this.#stream = undefined;
    };
  }

  notify({ method, params }: Invocation, from: Site): Backpressure {
    return this.#notifications.push({ method, params, from });
  }

  async ask(request: Invocation, signal: AbortSignal, from: Site): Promise<Reply> {
    return this.askThrough(
      this.#send,
      await this.endpoint.releaseRequest(this.principal, from, request),
      signal,
    );
  }

  /** Sends the client a request. After `signal` aborts, its answer counts for nothing. */
  askThrough(send: Send, request: Invocation, signal: AbortSignal): Promise<Reply> {
    const id = `handleguard-${randomId(8)}`;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const withdraw = () => {
        this.#questions.delete(id);
        send({ method: "notifications/cancelled", params: { requestId: id } });
        reject(signal.reason);
      };
      signal.addEventListener("abort", withdraw);
      this.#questions.set(id, (reply) => {
        signal.removeEventListener("abort", withdraw);
        this.#questions.delete(id);
        resolve(reply);
      });
      send({ ...request, id });
    });
  }

  takeAnswer({ id, result, error }: Response): void {
    this.#questions.get(String(id))?.(error ? { error } : { result });
  }

  close(): void {
    this.#unwatch();
    this.#leave();
    this.changes.stop();
  }

  #join(): () => void {
    const { upstream } = this.endpoint;
    return upstream.subscribers.join(upstream.whoIs({ caller: { principal: this.principal } }), this);
  }

  #follow(change: EndpointChange): void {
    if (change === "closed") return;
    if (change === "replaced") {
      this.#leave();
      this.changes.stop();
      this.#leave = this.#join();
    }
    for (const { feature, method } of LIST_CHANGES) if (this.listed.has(feature)) this.#send({ method });
  }

  readonly #send: Send = (message) => {
    if (this.#stream) return this.#stream(message);
    const waiting = this.#waiting;
    waiting.push({ message, bytes: sizeOfJson(message) });
    const isFull = () =>
      waiting.length > MAX_WAITING.count ||
      waiting.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_WAITING.bytes;
    while (isFull()) waiting.shift();
  };
}
