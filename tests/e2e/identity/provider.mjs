// A real OpenID Connect server: `node provider.mjs PORT SKILLYARD_URL`, in the folder that holds its packages.
// It has a sign-in form of its own, since the built-in one loads fonts from the web.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const { default: Provider } = await import(createRequire(`${process.cwd()}/`).resolve("oidc-provider"));
const [port, skillyard] = process.argv.slice(2);
const SCOPE = "openid email profile groups";

// The name "leads-ana" is someone in the group "leads".
const claims = (sub) => ({ sub, name: sub, email: `${sub}@example.com`, email_verified: true, groups: [sub.split("-")[0]] });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { client_id: "skillyard-pages", client_secret: "known-to-the-issuer", redirect_uris: [`${skillyard}/sign-in/oidc/callback`] },
    {
      client_id: "skillyard-diary",
      client_secret: "known-to-the-diary",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [`${skillyard}/console/connections/diary/callback`],
    },
  ],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  pkce: { required: () => true },
  rotateRefreshToken: true, // and a second use of one ends its grant
  ttl: { AccessToken: (_, token) => (token.accountId.startsWith("brief-") && token.gty === "authorization_code" ? 1 : 3600) },
  findAccount: (_, accountId) => ({ accountId, claims: () => claims(accountId) }),
  extraTokenClaims: (_, token) => claims(token.accountId),
  renderError: (context, error) => (context.body = error),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: SCOPE, accessTokenFormat: "jwt" }) },
  },
});

async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    return response.end(`<form method="post"><label>Account <input name="account"></label><button>Continue</button></form>`);
  }
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URLSearchParams(await text(request)).get("account");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, SCOPE);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const tally = { refreshed: 0, revoked: 0 };
provider.on("refresh_token.consumed", (token) => (tally.refreshed += token.clientId === "skillyard-diary"));
provider.on("grant.revoked", (context) => (tally.revoked += context.oidc.client.clientId === "skillyard-diary"));

const serve = provider.callback();
const own = { interaction: interact, tally: (_, response) => response.end(JSON.stringify(tally)) };
createServer((request, response) => (own[request.url.split("/")[1]] ?? serve)(request, response))
  .listen(port, "127.0.0.1", () => console.log("listening"));
