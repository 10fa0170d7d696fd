// A chat backend that streams its replies as lines of JSON.
//
//   npm install halo-lang typescript @types/node
//   npx halo gen chat.halo --lang typescript > halo_client.mts
//   npx tsc --strict --module nodenext --types node server.mts && node server.mjs
//   curl -N localhost:8000/chat --json '{"message": "Where is order A-17?", "turns": []}'

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

import { load } from "halo-lang";

import { HaloClient, HaloError, type HaloTools, type Message, type Order } from "./halo_client.mjs";

// A real backend takes the customer from its session, and the orders from its database.
const customer = "ada";
const orders = new Map<string, Order[]>([["ada", [{ id: "A-17", state: "shipped", arrives: new Date("2027-01-08") }]]]);

const halo = new HaloClient(load(new URL("chat.halo", import.meta.url)));
const tools: HaloTools = {
  "Orders.find": async ({ id, customer }) => orders.get(customer)?.find((order) => order.id === id) ?? null,
};

interface Turn {
  message: string;
  turns: Message[];
}

/** The last line has the `turns` to send with the next message. */
async function* lines({ message, turns }: Turn, signal: AbortSignal): AsyncGenerator<string> {
  const line = (event: object) => `${JSON.stringify(event)}\n`;
  const stream = halo.chatStream({ customer, message, turns }, { tools, signal });
  let sent = 0;
  try {
    for await (const partial of stream) {
      const text = partial.value?.text ?? "";
      if (partial.reset) yield line({ reset: true });
      else if (text.length > sent) yield line({ append: text.slice(sent) });
      sent = text.length;
    }
    const reply = await stream.result();
    yield line({ reply, turns: [...turns, { role: "user", content: message }, { role: "assistant", content: reply.text }] });
  } catch (error) {
    if (!(error instanceof HaloError)) throw error;
    yield line({ error: error.name });
  }
}

const server = createServer(async (request, response) => {
  if (request.method !== "POST" || request.url !== "/chat") return response.writeHead(404).end();
  const hangUp = new AbortController();
  response.on("close", () => hangUp.abort());
  // Halo checks the arguments, so a body of the wrong shape is an `InputError`.
  const turn = (await json(request).catch(() => null)) as Turn | null;
  if (turn === null) return response.writeHead(400).end();
  response.writeHead(200, { "content-type": "application/x-ndjson" });
  await pipeline(lines(turn, hangUp.signal), response).catch((error) => hangUp.signal.aborted || console.error(error));
});
server.listen(Number(process.env["PORT"] ?? 8000), "127.0.0.1");
