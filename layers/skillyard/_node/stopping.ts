/** Finds out where a worker is stuck, and ends the processes that it started. */

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import type { Worker } from "node:worker_threads";
import { inSources } from "./sources";

const LOOK_MS = 500;

interface Frame {
  functionName: string;
  location: { scriptId: string; lineNumber: number; columnNumber: number };
}

/** What the promise gives in that time, if anything. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** The stack of a worker that is running code. One that only waits for something has none. */
export async function whereBusy(worker: Worker, root: string): Promise<string | undefined> {
  if (!process.features.inspector) return undefined;
  const session: import("node:inspector").Session = new (require("node:inspector").Session)();
  const scripts = new Map<string, string>();
  const line = ({ functionName, location: at }: Frame) =>
    `    at ${functionName || "<anonymous>"} (${scripts.get(at.scriptId)}:${at.lineNumber + 1}:${at.columnNumber + 1})`;
  let tell: ((method: string) => Promise<void>) | undefined;
  let done = () => {};
  const paused = new Promise<Frame[]>((resolve) => {
    session.on("NodeWorker.attachedToWorker", ({ params: { sessionId, workerInfo } }) => {
      if (!workerInfo.title.startsWith(`[worker ${worker.threadId}]`)) return;
      tell = (method) => {
        const id = Number(method === "Debugger.disable");
        session.post("NodeWorker.sendMessageToWorker", { sessionId, message: JSON.stringify({ id, method }) });
        return new Promise((answered) => (done = answered));
      };
      tell("Debugger.enable");
      tell("Debugger.pause");
    });
    session.on("NodeWorker.receivedMessageFromWorker", (event) => {
      const { id, method, params } = JSON.parse(event.params.message);
      if (id) done();
      if (method === "Debugger.scriptParsed") scripts.set(params.scriptId, params.url);
      if (method === "Debugger.paused") resolve(params.callFrames);
    });
  });
  session.connect();
  session.post("NodeWorker.enable", { waitForDebuggerOnStart: false });
  const frames = await within(LOOK_MS, paused);
  if (tell) await within(LOOK_MS, tell("Debugger.disable")); // a thread that is left paused cannot be ended
  session.disconnect();
  return frames && inSources(frames.slice(0, 20).map(line).join("\n"), root);
}

/** Kills every descendant of this process. Only a handler starts any. */
export function killChildren(): void {
  const family = new Set([process.pid]);
  for (let known = 0; known < family.size;) {
    known = family.size;
    for (const [pid, parent] of processes()) {
      if (family.has(parent) && !family.has(pid)) {
        family.add(pid);
        signal(pid, "SIGSTOP"); // so that nothing forks or is orphaned while the family is listed
      }
    }
  }
  family.delete(process.pid);
  for (const pid of family) signal(pid, "SIGKILL");
}

/** Each process's id and parent: from /proc on Linux, which on Lambda has no `ps`. */
function processes(): number[][] {
  if (process.platform !== "linux") {
    const rows = execFileSync("/bin/ps", ["-A", "-o", "pid=", "-o", "ppid=", "-o", "comm="], { encoding: "utf8" });
    const others = rows.split("\n").filter((row) => !row.endsWith("/bin/ps"));
    return others.map((row) => row.trim().split(/\s+/, 2).map(Number));
  }
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
        return [[Number(pid), Number(stat.slice(stat.lastIndexOf(")")).split(" ")[2])]];
      } catch {
        return []; // it has gone
      }
    });
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {} // it has gone
}
