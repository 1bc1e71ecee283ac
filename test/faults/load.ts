import { setTimeout as sleep } from "node:timers/promises";
import { vi } from "vitest";
import type { HttpFixture } from "../fixtures/server/http.js";
import { type History, type Operation, seeded } from "./history.js";
import { type Stage, User } from "./users.js";

const SEED = Number(process.env.FAULT_SEED || 2026);
/** Keeps a worker that is refused at once from spinning. */
const PAUSE_MS = 25;

/** Workers that each play one new user after another, on the servers `http2026`, `http2025` and `stdio`. */
export class Load {
  readonly users: User[] = [];
  readonly stops: History["stops"] = [];
  readonly #stage: Stage;
  #workers: Promise<void>[] = [];
  #running = false;
  #visits = 0;

  constructor(
    access: Pick<Stage, "url" | "token">,
    private readonly fixtures: HttpFixture[],
  ) {
    this.#stage = { ...access, operations: [], open: new Map() };
  }

  get operations(): Operation[] {
    return this.#stage.operations;
  }

  start(workers: number): void {
    this.#running = true;
    this.#workers = Array.from({ length: workers }, (_, index) => this.#work(index));
  }

  async stop(): Promise<void> {
    this.#running = false;
    await Promise.all(this.#workers);
  }

  /** Waits until this many more users have got through their whole visit. */
  async progress(visits: number): Promise<void> {
    const goal = this.#visits + visits;
    await vi
      .waitUntil(() => this.#visits >= goal, 80_000)
      .catch(() => {
        throw new Error(`No progress. The last calls: ${JSON.stringify(this.operations.slice(-8), null, 1)}`);
      });
  }

  /** Every client leaves whatever call it is in. */
  dropClients(): void {
    for (const leave of this.#stage.open.values()) leave();
  }

  /** Each user tries all their handles once more. */
  async useEveryHandle(): Promise<string[]> {
    const [outcomes, waiting] = [[] as string[], [...this.users]];
    const work = async () => {
      for (let user = waiting.pop(); user; user = waiting.pop())
        for (const held of user.held) outcomes.push(await user.use(held));
    };
    await Promise.all([work(), work(), work(), work()]);
    return outcomes;
  }

  history(): History {
    const runs = new Map<string, number>();
    for (const { params } of this.fixtures.flatMap(({ server }) => server.journal)) {
      const id = params?.arguments?.id;
      if (id) runs.set(id, (runs.get(id) ?? 0) + 1);
    }
    // A server may have run an approved write whose answer is still on its way.
    const operations = [...this.operations, ...this.#stage.open.keys()];
    return { operations, runs, stops: this.stops, owned: ["stdio", "http2025"] };
  }

  async #work(index: number): Promise<void> {
    const random = seeded(SEED * 7919 + index * 104_729);
    // Each user has a process of the stdio server, so only a few use it.
    const regular = this.newUser(index % 2 ? 2025 : 2026);
    while (this.#running) {
      const stranger = this.users[Math.floor(random() * this.users.length)];
      const server = random() < 0.7 ? "http2026" : "http2025";
      const [approve, drops] = [random() < 0.7, random() < 0.3];
      const user = this.newUser(random() < 0.6 ? 2026 : 2025);
      const held = await user.mint(server);
      if (held && (await user.use(held)) === "ok") {
        const foreign = stranger?.held[0];
        if (foreign) await (foreign.server === "stdio" ? regular : user).use(foreign);
        if (drops) await user.dropStream("http2026");
        // The write comes at once, through another replica, and often to another server.
        const isExposed = await user.readPlanted(server);
        await user.write("http2026", approve);
        const last = regular.held.at(-1);
        if (!last || (await regular.use(last)) === "handle_lost") await regular.mint("stdio");
        if (isExposed) this.#visits++;
      }
      await sleep(PAUSE_MS);
    }
  }

  newUser(era: User["era"]): User {
    const user = new User(this.#stage, `user-${this.users.length}`, era);
    this.users.push(user);
    return user;
  }
}
