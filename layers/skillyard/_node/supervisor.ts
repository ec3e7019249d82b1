/**
 * Holds a worker to its time and memory, and replaces one that did not end a call well.
 *
 * The worker is a thread, since a second process would start Node twice. It can be stopped in a busy loop all the same.
 */

import { MessageChannel, Worker } from "node:worker_threads";
import { type Answer, type Bundle, failure, type Invocation, type Message, type Result, type Services } from "./wire";

const STOPPED = ["timeout", "crashed", "out_of_memory"];
// A thread inside native code ends only when that returns, and the reply must not wait for it.
const STOP_MS = 1000;

export class Supervisor {
  private warm?: Worker;
  /** The call in progress. */
  private call?: { loaded(): void; end(result: Result): void };

  constructor(
    private readonly root: string,
    readonly bundle: Bundle,
    private readonly memoryMb: number,
    private readonly services: Services,
  ) {}

  /** Logs words of our own. All that a handler has touched is redacted in the worker. */
  log(event: Invocation, level: string, message: string, fields = {}): Promise<void> {
    const record = { level, message, skill: this.bundle.name, run_id: event.run_id, ...fields };
    return this.services.write(JSON.stringify(record));
  }

  readyWorker(): Worker {
    return (this.warm ??= this.start());
  }

  /** Runs one call. `latest` is in epoch milliseconds, and binds even if `seconds` would allow more. */
  async run(event: Invocation, seconds: number, latest: number): Promise<Result> {
    const worker = this.readyWorker();
    const { upload: _, ...request } = event;
    worker.postMessage(request);
    const result = await this.watch(seconds, latest);
    if (STOPPED.includes(result.code!)) {
      const stopping: typeof import("./stopping") = require("./stopping");
      const traceback = result.code === "timeout" ? await stopping.whereBusy(worker, this.root) : undefined;
      this.warm = undefined;
      const ended = worker.terminate();
      stopping.killChildren();
      await stopping.within(STOP_MS, ended);
      await this.log(event, "ERROR", result.error!, { code: result.code, traceback });
    }
    return result;
  }

  private watch(seconds: number, latest: number): Promise<Result> {
    return new Promise((resolve) => {
      let deadline = Math.min(latest, Date.now() + (SHARED.LOAD_SECONDS + seconds) * 1000);
      const end = (result: Result) => {
        clearInterval(ticks);
        this.call = undefined;
        resolve(result);
      };
      const ticks = setInterval(() => {
        if (Date.now() >= deadline) {
          end(failure("timeout", `The skill was stopped: it did not finish within ${seconds} s.`));
        } else if (process.memoryUsage.rss() > this.memoryMb * 2 ** 20 * SHARED.MEMORY_SHARE) {
          end(this.outOfMemory());
        }
      }, SHARED.TICK_SECONDS * 1000);
      this.call = { end, loaded: () => (deadline = Math.min(deadline, Date.now() + seconds * 1000)) };
    });
  }

  private start(): Worker {
    const { port1: answering, port2: answers } = new MessageChannel();
    const answered = new Int32Array(new SharedArrayBuffer(4));
    const worker = new Worker(`${__dirname}/worker.js`, {
      workerData: { root: this.root, bundle: this.bundle, answers, answered },
      transferList: [answers],
      // Or Node would pass on what it prints, unredacted.
      stdout: true,
      stderr: true,
    });
    const call = () => (this.warm === worker ? this.call : undefined);
    worker.on("message", async (message: Message) => {
      if ("result" in message) call()?.end(message.result);
      else if ("loaded" in message) call()?.loaded();
      else {
        answering.postMessage(await this.answer(message.ask, message.about));
        Atomics.store(answered, 0, 1);
        Atomics.notify(answered, 0);
      }
    });
    worker.on("error", (error: NodeJS.ErrnoException) => {
      if (error?.code === "ERR_WORKER_OUT_OF_MEMORY") call()?.end(this.outOfMemory());
    });
    worker.on("exit", (status) => {
      call()?.end(failure("crashed", `The skill ended without a result (exit status ${status}).`));
      if (this.warm === worker) this.warm = undefined;
    });
    worker.unref();
    return worker;
  }

  private answer(service: keyof Services, about: string): Promise<Answer> {
    return this.services[service](about).then(
      (value) => ({ value }),
      (error: Error) => ({ name: error.name, problem: error.message }),
    );
  }

  private outOfMemory(): Result {
    return failure("out_of_memory", `The skill was stopped: it used up its ${this.memoryMb} MB.`);
  }
}

/** Resolves once the line has left, since Lambda freezes the process after the reply. */
export function writeLine(line: string): Promise<void> {
  return new Promise((resolve) => process.stdout.write(`${line}\n`, () => resolve()));
}
