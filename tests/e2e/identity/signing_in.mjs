// An official TypeScript client that knows only the address. Arguments: generation, URL, the file for `tally`.
// It calls `tally` for each line that it reads, and prints a line for each result and each link for the browser.
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const [generation, url, file] = process.argv.slice(1);
const { Client, StreamableHTTPClientTransport, UnauthorizedError } =
  generation === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
        ...(await import("@modelcontextprotocol/sdk/client/auth.js")),
      }
    : await import("@modelcontextprotocol/client");

const say = (value) => console.log(JSON.stringify(value));
const callback = createServer((_, response) => response.end("Back at the client.")).listen(0, "127.0.0.1");
await once(callback, "listening");

const kept = {};
const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => (kept.discovery = discovery),
  invalidateCredentials: () => delete kept.tokens,
  redirectToAuthorization: (link) => say({ link }),
};

const newClient = () => new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });

const first = newTransport();
await newClient().connect(first).catch((error) => {
  if (!kept.verifier) throw error;
});
const [request] = await once(callback, "request");
const answer = new URL(request.url, redirectUrl).searchParams;
await first.finishAuth(generation === "1" ? answer.get("code") : answer);

const client = newClient();
await client.connect(newTransport());
for await (const _ of createInterface(process.stdin)) {
  try {
    say({ failed: (await client.callTool({ name: "tally", arguments: { file } })).isError ?? false });
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
  }
}
process.exit();
