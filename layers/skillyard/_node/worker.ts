/** The thread that runs a skill's code, one call after another. Nothing leaves it unredacted. */

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import type { SkillContext } from "skillyard";
import { captureOutput } from "./capture";
import { type Ask, contextOf } from "./context";
import { handlerFor, runHandler } from "./execution";
import { logger } from "./log";
import { Output } from "./output";
import { Redactor } from "./redaction";
import { inSources } from "./sources";
import { type Answer, type Bundle, type Invocation, type Message, named } from "./wire";

const { root, bundle, answers, answered } = workerData as {
  root: string;
  bundle: Bundle;
  answers: import("node:worker_threads").MessagePort;
  answered: Int32Array;
};
const HANDLER = `${root}/${SHARED.HANDLER_FILE}`;

const tell = (message: Message) => parentPort!.postMessage(message);

/** Waits for the supervisor. So `ctx.secret` needs no `await`, and a flood of log lines cannot pile up. */
const ask: Ask = (service, about = "") => {
  Atomics.store(answered, 0, 0);
  tell({ ask: service, about });
  let received;
  while (!(received = receiveMessageOnPort(answers))) {
    Atomics.wait(answered, 0, 0);
    Atomics.store(answered, 0, 0);
  }
  const answer: Answer = received.message;
  if ("problem" in answer) throw named(answer.name, answer.problem);
  return answer.value as never;
};

const redactor = new Redactor();
const write = (line: string) => ask("write", line);
const clean = (value: unknown) => redactor.value(value, (text) => inSources(text, root));
/** The log of the latest run, for what is printed or thrown outside any `ctx`. */
let log: SkillContext["log"];
let outputs: Output[] = [];

function finishOutput(): void {
  for (const output of outputs) output.finish();
}

async function call(event: Invocation): Promise<void> {
  finishOutput();
  log = logger(write, clean, { skill: bundle.name, run_id: event.run_id });
  outputs = [
    new Output(redactor, (line) => log.info({ stream: "stdout" }, line)),
    new Output(redactor, (line) => log.warn({ stream: "stderr" }, line)),
  ];
  const load = async () => {
    const handler = handlerFor(event.action, await import(pathToFileURL(HANDLER).href));
    tell({ loaded: true });
    return handler;
  };
  const result = await runHandler(load, contextOf(event, bundle, log, ask, redactor), redactor, event.file_slots);
  finishOutput();
  tell({ result });
}

// The bundle is an ES module, and the CommonJS packages in it expect these.
Object.assign(globalThis, { require: createRequire(HANDLER), __filename: HANDLER, __dirname: root });
captureOutput((descriptor, chunk) => outputs[descriptor - 1].feed(chunk));
// A promise that one call left behind must not end another's.
process.on("unhandledRejection", (err) => log.error({ err }, "A promise was rejected, and nothing awaited it"));
process.on("uncaughtException", (err) => {
  log.error({ err }, "The skill threw an error outside its call, as in a timer or a callback");
  process.exit(1);
});
process.on("exit", finishOutput);
parentPort!.on("message", call);
