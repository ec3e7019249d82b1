/** One HTTP request. `fetch` would cost a third of a cold start to load. */

import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { named } from "./wire";

export interface Response {
  ok: boolean;
  /** 0 if there was no answer. */
  status: number;
  body: Buffer;
  /** It never quotes the address, which may be a credential. */
  problem: string;
}

/** Never throws. Each request has its own connection, since one that was kept may have died while Lambda was frozen. */
export async function send(
  method: string,
  url: string,
  headers: OutgoingHttpHeaders,
  body: (string | Buffer)[],
  silenceMs: number,
): Promise<Response> {
  const http: typeof import("node:http") = url.startsWith("http:") ? require("node:http") : require("node:https");
  try {
    const length = body.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
    const options = { method, headers: { ...headers, "Content-Length": length }, agent: false, timeout: silenceMs };
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = http.request(url, options, resolve).on("error", reject);
      request.on("timeout", () => request.destroy(named("TimeoutError", "It did not answer")));
      for (const part of body) request.write(part);
      request.end();
    });
    const status = answer.statusCode!;
    return { ok: status < 300, status, body: Buffer.concat(await answer.toArray()), problem: `HTTP Error ${status}` };
  } catch (error) {
    const { code, name } = error as NodeJS.ErrnoException;
    return { ok: false, status: 0, body: Buffer.alloc(0), problem: code ?? name };
  }
}
