/**
 * Takes over what a worker prints, so that it can be redacted.
 *
 * A thread shares its process's descriptors, which Lambda points straight at CloudWatch. So each way to them is turned:
 * the streams, writes by number as pino makes them, and child processes that would inherit them.
 */

import { syncBuiltinESMExports } from "node:module";
import { Writable } from "node:stream";

type Descriptor = 1 | 2;
type Feed = (descriptor: Descriptor, chunk: Buffer) => void;
type Functions = Record<string, (...parameters: any[]) => any>;

const STREAMS = [
  [1, "stdout"],
  [2, "stderr"],
] as const;

export function captureOutput(feed: Feed): void {
  for (const [fd, name] of STREAMS) {
    Object.defineProperty(process, name, { value: stream(fd, feed), configurable: true });
  }
  // Node would cut a long string, and what is left of a secret would not be recognised.
  require("node:util").inspect.defaultOptions.maxStringLength = null;
  captureWrites(require("node:fs"), feed);
  captureChildren(require("node:child_process"), feed);
  syncBuiltinESMExports();
}

function captureWrites(fs: Functions, feed: Feed): void {
  for (const name of ["write", "writev", "writeFile", "appendFile"].flatMap((each) => [each, `${each}Sync`])) {
    replace(fs, name, (original, target, ...rest) => {
      const fd = standard(target);
      if (!fd) return original(target, ...rest);
      const [data, offset, length] = rest;
      let chunk = Buffer.concat([data].flat().map((part) => Buffer.from(part)));
      if (typeof data !== "string" && typeof offset === "number") {
        chunk = chunk.subarray(offset, typeof length === "number" ? offset + length : undefined);
      }
      feed(fd, chunk);
      if (name.endsWith("Sync")) return chunk.length;
      return process.nextTick(rest.at(-1), null, chunk.length, data);
    });
  }
  for (const name of ["writeFile", "appendFile"]) {
    replace(fs.promises as never, name, (original, target, data, ...rest) => {
      const fd = standard(target);
      return fd ? Promise.resolve(feed(fd, Buffer.from(data))) : original(target, data, ...rest);
    });
  }
  replace(fs, "createWriteStream", (original, target, options) => {
    const fd = standard(options?.fd ?? target);
    return fd ? stream(fd, feed) : original(target, options);
  });
}

function standard(target: unknown): Descriptor | undefined {
  return STREAMS.find(([fd, name]) => target === fd || target === `/dev/${name}`)?.[0];
}

function stream(fd: Descriptor, feed: Feed): Writable {
  const write = (chunk: Buffer, _encoding: string, done: () => void) => {
    feed(fd, chunk);
    done();
  };
  return Object.assign(new Writable({ write }), { fd });
}

function captureChildren(children: Functions, feed: Feed): void {
  for (const name of ["spawn", "fork", "spawnSync", "execSync", "execFileSync"]) {
    replace(children, name, (original, command, ...rest) => {
      const options = rest.find((each) => each && !Array.isArray(each)) ?? {};
      const given = options.stdio ?? (name === "fork" && !options.silent ? "inherit" : undefined);
      const stdio =
        typeof given === "string" ? [given, given, given, ...(name === "fork" ? ["ipc"] : [])] : (given ?? []);
      const turned = STREAMS.filter(([fd]) => stdio[fd] === "inherit" || [1, 2].includes(stdio[fd]?.fd ?? stdio[fd]));
      if (!turned.length) return original(command, ...rest);
      const piped = stdio.map((each: unknown, fd: number) => (turned.some(([own]) => own === fd) ? "pipe" : each));
      const changed = { maxBuffer: Infinity, ...options, stdio: piped };
      if (!name.startsWith("exec"))
        return passedOn(original(command, ...rest.filter(Array.isArray), changed), turned, feed);
      // These give back no standard error, so `spawnSync` does their work.
      const child = children.spawnSync(command, rest.find(Array.isArray) ?? [], {
        shell: name === "execSync",
        ...options,
      });
      if (child.error || child.status !== 0)
        throw Object.assign(child.error ?? new Error(`Command failed: ${command}`), child);
      return child.stdout;
    });
  }
}

/** Passes on what a child prints: as it comes, or at its end if it is waited for. */
function passedOn(child: any, turned: (typeof STREAMS)[number][], feed: Feed): unknown {
  for (const [fd, name] of turned) {
    if (child[name]?.on) child[name].on("data", (chunk: Buffer | string) => feed(fd, Buffer.from(chunk)));
    else if (child[name]) feed(fd, Buffer.from(child[name]));
  }
  return child;
}

/** Its properties are kept, since `promisify` reads them. */
function replace(module: Functions, name: string, by: (original: Functions[string], ...rest: any[]) => unknown): void {
  module[name] = new Proxy(module[name], { apply: (original, _self, parameters) => by(original, ...parameters) });
}
