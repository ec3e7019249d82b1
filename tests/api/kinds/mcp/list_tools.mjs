// Prints the names of the tools that each official TypeScript client is given. Argument: the endpoint's URL.
const generations = [
  {
    ...(await import("@modelcontextprotocol/sdk/client/index.js")),
    ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
  },
  await import("@modelcontextprotocol/client"),
];
const listed = [];
for (const [sdk, mode] of [[generations[0], "auto"], [generations[1], "auto"], [generations[1], "legacy"]]) {
  const client = new sdk.Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new sdk.StreamableHTTPClientTransport(new URL(process.argv[2])));
  listed.push((await client.listTools()).tools.map((tool) => tool.name));
  await client.close();
}
console.log(JSON.stringify(listed));
