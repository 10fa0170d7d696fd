// Drives `halo mcp` with the official SDK, which also holds each result against its output schema.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const env = { HALO_DATA_DIR: "data", OPENAI_BASE_URL: process.argv[2], OPENAI_API_KEY: "unused" };
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command: process.env.HALO_TEST_BIN, args: ["mcp", "main.halo"], env }));
try {
  const { tools } = await client.listTools();
  assert.deepEqual(tools.map(({ name }) => name), ["Extract", "Echo", "Positive", "Approve", "Shout"]);
  const call = (name, args) => client.callTool({ name, arguments: args });

  const ada = { name: "Ada", age: 36 };
  assert.deepEqual((await call("Extract", { bio: JSON.stringify(ada) })).structuredContent, ada);
  assert.deepEqual((await call("Echo", { people: [ada] })).structuredContent, { result: [ada] });
  assert.deepEqual((await call("Shout")).structuredContent, { pattern: "ABC" });

  const refused = await call("Extract", { bio: JSON.stringify({ ...ada, age: "36" }) });
  const { error } = JSON.parse(refused.content[0].text);
  assert.deepEqual([refused.isError, error.type, error.issues[0].path], [true, "SchemaValidationError", "$.age"]);
  await assert.rejects(call("Nothing", {}), /no pipeline/);
} finally {
  await client.close();
}
