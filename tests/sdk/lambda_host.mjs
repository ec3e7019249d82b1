// Stands in for Lambda's Node runtime client, which has to be compiled: it takes events and posts their replies.
import { request } from "node:http";
import { createRequire } from "node:module";

const [file, name] = process.argv[2].split(".");
const handle = createRequire(import.meta.url)(`${process.env.LAMBDA_TASK_ROOT}/${file}`)[name];
const api = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation`;
const send = (method, path, body) => new Promise((resolve) => request(`${api}/${path}`, { method }, resolve).end(body));

for (;;) {
  const next = await send("GET", "next");
  const event = JSON.parse(Buffer.concat(await next.toArray()));
  const context = { getRemainingTimeInMillis: () => next.headers["lambda-runtime-deadline-ms"] - Date.now() };
  const reply = JSON.stringify(await handle(event, context));
  await (await send("POST", `${next.headers["lambda-runtime-aws-request-id"]}/response`, reply)).toArray();
}
