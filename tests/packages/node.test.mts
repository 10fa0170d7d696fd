// The generated client in process and over HTTP, and the package by itself. Each `@ts-expect-error` proves a type.

import assert from "node:assert/strict";
import { test } from "node:test";

import * as lang from "halo-lang";

import * as halo from "./halo_client.mjs";

const { SERVER_URL = "", OPENAI_BASE_URL = "" } = process.env;
const say = (...replies: string[]) => `SAY:${replies.map((reply) => Buffer.from(reply).toString("hex")).join()}`;
const news = async () => (await fetch(OPENAI_BASE_URL)).text();

const bill: halo.Bill = { vendor: "Harbour Paper", "due-date": new Date("2027-01-08"), lines: [{ sku: "A4-80", amount: 1200.5 }] };
const written = '{"vendor": "Harbour Paper", "due-date": "2027-01-08", "lines": [{"sku": "A4-80", "amount": 1200.5}]}';
const wrong = '{"vendor": "Wrong", "lines": [{"sku": "A", "amount": 1200}]}';
const wei = new halo.HaloNumber("1.123456789012345678");
const program = lang.load("pipelines");

async function all<T>(stream: AsyncIterable<T>): Promise<T[]> {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

for (const [way, backend] of [["in process", program], ["over HTTP", SERVER_URL]] as const) {
  const client = new halo.HaloClient(backend);

  test(`${way}: a result is typed and has its usage and remarks`, async () => {
    const heard: unknown[] = [];
    const onUsage = (it: halo.HaloUsage) => heard.push(it.inputTokens);
    assert.deepEqual(await client.read({ script: say(wrong, written) }, { onUsage, onRemarks: (it) => heard.push(it) }), bill);
    assert.deepEqual(heard, [120, { flags: [], corrections: 1, repairs: 0 }]);
  });

  test(`${way}: no number is rounded, in a result or a partial`, async () => {
    const script = say(written.replace("1200.5", wei.digits));
    await assert.rejects(client.read({ script }), /does not fit a JavaScript number/);
    const stream = client.readStream({ script }, { exact: true });
    assert.deepEqual((await all(stream)).at(-1)?.value?.lines?.[0]?.amount, wei);
    assert.deepEqual((await stream.result()).lines[0]?.amount, wei);
    await assert.rejects(async () => {
      for await (const { value } of client.readStream({ script })) assert.equal(value?.lines?.[0]?.amount, undefined);
    }, halo.HaloError);
  });

  test(`${way}: errors have the same classes`, async () => {
    await assert.rejects(client.read({ script: say(wrong) }), halo.SchemaValidationError);
    await assert.rejects(all(client.readStream({ script: say(wrong) })), halo.SchemaValidationError);
    // @ts-expect-error: the script is a string.
    await assert.rejects(client.read({ script: 1 }), halo.InputError);
  });

  test(`${way}: documents and evidence`, async () => {
    let found: halo.HaloEvidence[] = [];
    const scan = { name: "note.txt", data: Buffer.from("Off to Zanzibar.") };
    await client.cite({ script: say('{"word": "Zanzibar"}'), scan }, { onEvidence: (it) => (found = it) });
    assert.deepEqual(found.map((it) => it.text), ["Zanzibar"]);
  });

  test(`${way}: a paused run goes on`, async () => {
    const approve = () => client.approve({ script: say("Dear Ada") }, { idempotencyKey: "node" });
    const paused = await approve().catch((error: unknown) => error);
    assert.ok(paused instanceof halo.HaloPaused && paused.run);
    await client.answerTask(paused.run, { approved: true }, paused.questions[0]?.id);
    assert.deepEqual([await client.resumeTask(paused.run), await approve()], ["Dear Ada", "Dear Ada"]);
  });

  test(`${way}: partials are typed, reset, and never change`, async () => {
    const stream = client.readStream({ script: say(wrong, written) });
    const partials = await all(stream);
    const after = partials.slice(partials.findIndex((it) => it.reset) + 1).map((it) => it.value ?? {});
    assert.equal(partials.filter((it) => it.reset).length, 1);
    assert.ok(new Set(after.map((it) => it.vendor)).size > 1 && after.every((it) => bill.vendor.startsWith(it.vendor ?? "")));
    // @ts-expect-error: a partial is not a result.
    const last: halo.Bill = after.at(-1) ?? bill;
    assert.deepEqual([last, await stream.result()], [bill, bill]);
  });

  test(`${way}: a signal stops the request`, async () => {
    const controller = new AbortController();
    const rejected = assert.rejects(client.read({ script: "STALL" }, { signal: controller.signal }), { name: "AbortError" });
    assert.equal(await news(), "stalled");
    controller.abort();
    await rejected;
    assert.equal(await news(), "hung up");
  });

  test(`${way}: a cancelled run reports its usage`, async () => {
    const controller = new AbortController();
    const usage = new Promise<halo.HaloUsage>((onUsage) => {
      client.read({ script: `${say(wrong)} STALL` }, { signal: controller.signal, onUsage }).catch(() => {});
    });
    assert.equal(await news(), "stalled");
    controller.abort();
    assert.deepEqual([(await usage).inputTokens, await news()], [60, "hung up"]);
  });

  test(`${way}: only the call that started a task halts it`, async () => {
    const [controller, idempotencyKey, args] = [new AbortController(), crypto.randomUUID(), { script: "STALL" }];
    const first = assert.rejects(client.read(args, { idempotencyKey, signal: controller.signal }), { name: "AbortError" });
    assert.equal(await news(), "stalled");
    const briefly = () => ({ idempotencyKey, signal: AbortSignal.timeout(300) });
    await assert.rejects(client.read(args, briefly()), { name: "TimeoutError" });
    await assert.rejects(client.readStream(args, briefly()).result(), { name: "TimeoutError" });
    await assert.rejects(client.read(args, briefly()), { name: "TimeoutError" });
    controller.abort();
    await first;
    assert.equal(await news(), "hung up");
    await assert.rejects(client.read(args, { idempotencyKey }), halo.HaloHalted);
  });

  test(`${way}: leaving a stream stops the request`, async () => {
    const stream = client.readStream({ script: "STALL" });
    for await (const partial of stream) if (partial.step === "bill") break;
    assert.deepEqual([await news(), await news()], ["stalled", "hung up"]);
    await assert.rejects(stream.result(), halo.HaloHalted);
  });
}

test("host tools are typed, and only a ToolError's text is passed on", async (context) => {
  const fetch = (tool: NonNullable<halo.HaloTools["Ledger.bill"]>) =>
    new halo.HaloClient(program).fetch({ from: new Date("2027-01-08"), limit: wei }, { exact: true, tools: { "Ledger.bill": tool } });
  const echoed = await fetch(({ from, limit }) => ({ vendor: "V", "due-date": from, lines: [{ sku: "A4-80", amount: limit }] }));
  assert.deepEqual([echoed["due-date"], echoed.lines[0]?.amount], [bill["due-date"], wei]);
  // @ts-expect-error: a bill has a vendor.
  await assert.rejects(fetch(async () => ({ lines: [] })), halo.ToolError);
  await assert.rejects(fetch(() => Promise.reject(new halo.ToolError("closed today"))), /closed today/);
  await assert.rejects(fetch(() => Promise.reject(new lang.ToolError("closed today"))), /closed today/);
  const tools = { "Ledger.bill": () => Promise.reject(new halo.ToolError("closed today")) };
  await assert.rejects(program.run("Fetch", { from: "2027-01-08", limit: wei }, { tools }), /closed today/);
  const logged = context.mock.method(console, "error", () => {});
  await assert.rejects(fetch(() => Promise.reject(new RangeError("hunter2"))), /it threw RangeError$/);
  assert.equal(logged.mock.callCount(), 1);
  await assert.rejects(new halo.HaloClient(program).fetch({ from: new Date("2027-01-08"), limit: 1 }), { name: "ToolError", run: undefined });
});

test("the package alone gives plain values, and refuses bad input", async () => {
  assert.deepEqual(await program.run("Read", { script: say(written) }), JSON.parse(written));
  assert.deepEqual((await all(program.stream("Read", { script: say(written) }))).at(-1)?.value, JSON.parse(written));
  for (const script of [NaN, new Map(), "\ud800"]) await assert.rejects(program.run("Read", { script }), lang.InputError);
  await assert.rejects(program.run("_Private"), lang.InputError);
  assert.throws(() => lang.load("missing.halo"), lang.InputError);
});
