// The tabs Run, Repair, Past runs and Health.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { PHONE, drop, field, fitsWidth, isFocused, photograph, press, run, scenario } from "./harness.mjs";
import { sees, tab, texts, until, write } from "./harness.mjs";

const INVOICE = readFileSync("invoice.pdf");
const COUNTING = "schema Count { n: Integer }\nagent A [openai/gpt-6-luna]\n";

scenario("a run shows its timeline, and each repair in the reply and the value", async (page) => {
  await run(page, "completed");
  await sees(page, "#comparison", "Validated value");
  assert.deepEqual(await texts(page, "#comparison mark.warn"), ['"High"', '"4182"', "True", ",", '"high"', "4182"]);
  const steps = ["Triage started", "Triager.prompt called", "Triager.prompt replied", "Repaired", "Completed"];
  assert.deepEqual(await texts(page, "#timeline b"), steps);
  await sees(page, "#timeline details", "File this as a ticket.");
  await sees(page, "#arguments", "Order 4182");
  await photograph(page, "run");
});

scenario("a failing path is marked, and Repair tries the reply against the type of its own run", async (page) => {
  await write(page, `${COUNTING}pipeline Strict(x: String) -> Count: x |> A.prompt()`, "Strict");
  await run(page, "failed", { x: '«{"n": "7"}»' });
  await sees(page, "#comparison .problem", "$.n");
  assert.deepEqual(await texts(page, "#comparison mark.bad"), ['"7"']);
  await write(page, "schema Count { unrelated: Date }\npipeline Other(): 1", "Other");
  await press(page, "Try in Repair");
  await sees(page, '#settings [aria-pressed="true"]', "Repair(full)");
  assert.deepEqual((await texts(page, "#settings .chip")).slice(0, 3), ["refused", "refused", "1 repair"]);
  await photograph(page, "repair");
  await page.locator("#reply").fill('{"n": ');
  await until("seven refusals", async () => (await page.locator("#settings .chip.bad").count()) === 7);
});

scenario("parallel replies stream apart, and each stands beside its own value", async (page, _, model) => {
  const source = "pipeline Each(all: Array<String>) -> Array<Count>: all |* each(x in current) => A.prompt()";
  await write(page, COUNTING + source, "Each");
  model.script = (prompt) => (prompt.includes("first") ? '{"n": 1⏸1}' : prompt.includes("second") ? '{"n": 2⏸2}' : '{"n": 3✂');
  await run(page, "running", { all: '["first", "second"]' });
  await until("two streams", async () => (await texts(page, "#streams pre")).sort().join() === '{"n": 1,{"n": 2');
  model.release();
  await sees(page, "#result", "Array<Count>");
  assert.deepEqual(await texts(page, "#streams pre"), []);
  for (const index of [0, 1]) {
    await page.locator("#replies").selectOption({ index });
    await sees(page, "#comparison", "Validated value");
    const [reply, value] = await texts(page, "#comparison pre");
    assert.deepEqual(JSON.parse(reply), JSON.parse(value));
  }
  await run(page, "failed", { all: '["third"]' });
  await sees(page, "#streams", "never finished");
  await sees(page, "#result", "cut off");
  assert.deepEqual(await texts(page, "#streams pre"), ['{"n": 3']);
});

scenario("a retry streams apart from the try that broke off", async (page, _, model) => {
  await write(page, `${COUNTING}pipeline Once() -> Count: "x" |> A.prompt()`, "Once");
  model.script = () => (model.calls === 1 ? '{"n": 4⚡' : '{"n": 5⏸5}');
  await run(page, "running");
  await sees(page, "#streams", "attempt 2 · arriving");
  assert.deepEqual(await texts(page, "#streams pre"), ['{"n": 4', '{"n": 5']);
  model.release();
  await sees(page, "#comparison", "Validated value");
  assert.deepEqual(await texts(page, "#streams figcaption"), ["A.prompt · never finished"]);
});

scenario("the form follows the parameters, keeps every digit, and a flag stands beside the status", async (page) => {
  await write(page, 'pipeline Form(n: Integer, size: "s" | "m", tags: Array<String> = []): [n, size, tags]', "Form");
  await field(page, "size").selectOption("m");
  await run(page, "not started", { n: "many" });
  assert.equal(await page.locator('[aria-invalid="true"]').getAttribute("name"), "n");
  await run(page, "completed", { n: "9007199254740993" });
  await sees(page, "#result figcaption", "no declared type");
  assert.equal((await texts(page, "#result pre"))[0].replace(/\s/g, ""), '[9007199254740993,"m",[]]');

  await write(page, `@check("soon", "days_between(day, output) < 7")\npipeline Due(day: Date) -> Date: add_days(day, 30)`, "Due");
  assert.equal(await field(page, "day").getAttribute("type"), "date");
  await run(page, "completed", { day: "2026-01-31" });
  await sees(page, "#verdict .chip.warn", "flagged: soon");
});

scenario("markup in a reply, a field's name, a question or an error stays text", async (page) => {
  const markup = "<script>window.ran=1</script><img src=x onerror=window.ran=1>";
  const source = `schema S { "${markup}": String }\nagent A [openai/gpt-6-luna]
    pipeline Marked(x: String) -> S: x |> A.prompt("Go.")\npipeline Fails(): 1 |! yield("${markup}") |> System.Fail("${markup}")`;
  const isText = async (selector) => {
    await sees(page, selector, markup);
    assert.equal(await page.evaluate(() => window.ran), undefined);
    assert.equal(await page.locator("main script, main img:not(.cm-widgetBuffer)").count(), 0);
  };
  await write(page, source, "Marked");
  await isText("#editor");
  await run(page, "completed", { x: `«{"${markup}": "${markup}"}»` });
  await isText("#comparison .pane:first-child pre");
  await isText("#comparison .pane:last-child pre");
  await run(page, "failed", { x: `«{"${markup}": 1}»` });
  await isText("#comparison .problem code");
  await page.locator("#pipeline").selectOption("Fails");
  await run(page, "paused");
  await isText("#question");
  await press(page, "Approve");
  await isText("#result .problem");
  await isText("#timeline");
});

scenario("an approval is given, and a past run opened, by keyboard alone", async (page) => {
  await write(page, 'pipeline Gated(): "Dear Ada, your refund is on its way." |! yield("Send this letter?", [current])', "Gated");
  await run(page, "paused");
  assert.ok(await isFocused(page.getByLabel("Source", { exact: true })));
  while (!(await isFocused(page.getByLabel("Comment")))) await page.keyboard.press("Tab");
  const [id] = await texts(page, "#verdict code");
  await page.keyboard.press("Control+Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page, "#verdict .chip", "completed");
  assert.deepEqual(await texts(page, "#verdict code"), [id]);

  await page.reload();
  await sees(page, "#diagnostics", "No problems");
  for (const key of ["Tab", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  await sees(page, "#history tbody tr", id);
  while (!(await isFocused(page.getByRole("button", { name: "Gated" })))) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page, "#result", "Dear Ada");
  await sees(page, "#timeline", "Answered");
});

scenario("a double click on Approve approves one question, and one that is lost leaves the run paused", async (page) => {
  await write(page, 'pipeline Twice(): 1 |! yield("Send the mail?") |! yield("Refund 500 euro?")', "Twice");
  await run(page, "paused");
  await page.getByRole("button", { name: "Approve" }).dblclick({ delay: 150 });
  await sees(page, "#question", "Refund 500 euro?");
  await page.route("**/answer", (route) => route.abort(), { times: 1 });
  await press(page, "Approve");
  await sees(page, "#run-notice", "does not answer");
  await page.locator("#trouble").waitFor({ state: "hidden" });
  await sees(page, "#verdict .chip", "paused");
  await press(page, "Approve");
  await sees(page, "#verdict .chip", "completed");
  assert.deepEqual(await texts(page, "#run-notice *"), []);
});

scenario("a double click on Run, or a held key, pays for one run", async (page, _, model) => {
  await field(page, "message").waitFor();
  await page.locator("#start").dblclick({ delay: 150 });
  await sees(page, "#verdict .chip", "completed");
  await page.keyboard.down("Control");
  for (let times = 0; times < 3; times++) {
    await page.keyboard.down("Enter");
    await sees(page, "#verdict .chip", "completed");
  }
  assert.equal(model.calls, 2);
});

scenario("a run goes on through a reload, Past runs follows it, and it can be cancelled", async (page, _, model) => {
  await write(page, `${COUNTING}pipeline Slow(x: String) -> Count: x |> A.prompt()`, "Slow");
  await run(page, "running", { x: '«{"n": ⏸1}»' });
  await sees(page, "#timeline", "A.prompt called");
  await press(page, "Cancel");
  await sees(page, "#verdict", "cancelled");
  await run(page, "running");
  await sees(page, "#timeline", "A.prompt called");
  await page.reload();
  await sees(page, "#verdict .chip", "running");
  await tab(page, "Past runs");
  await sees(page, "#history .chip", "running");
  model.release();
  await sees(page, "#history .chip", "completed");
  await tab(page, "Run");
  await sees(page, "#comparison", "Validated value");
});

scenario("Health and Past runs name files and errors, scroll by keyboard, and fit a phone", async (page) => {
  await run(page, "completed");
  await page.locator("#model").fill("openai/unpriced-model");
  await run(page, "failed", { message: "«no JSON here»" });
  await tab(page, "Health");
  await sees(page, ".advice", "in Welcome (playground)");
  await sees(page, ".tiles", "without 1 unpriced call");
  await sees(page, "#report .notice", "holds no JSON value");
  assert.match(await page.getByRole("img", { name: "Repairs by stage" }).getAttribute("aria-label"), /semantic: [^.]*1/);
  await photograph(page, "health");
  for (const key of ["Tab", "Tab", "End"]) await page.keyboard.press(key);
  await until("a scroll", () => page.locator("#health").evaluate(({ scrollTop }) => scrollTop > 0));
  await tab(page, "Past runs");
  await sees(page, "#history tr", /«no JSON here».*PolicyViolation/);
  await photograph(page, "history");

  await page.setViewportSize(PHONE);
  for (const [name, content] of [["Past runs", "#history td"], ["Health", "#report td"], ["Repair", "#repaired pre"], ["Run", "#timeline"]]) {
    await tab(page, name);
    await sees(page, content);
    await fitsWidth(page);
    await photograph(page, `phone-${name}`);
  }
});

const CONTRACT = `schema Line { item: String, amount: Number }

@quoted
schema Invoice {
  vendor: String
  terms: String
  lines: Array<Line>
}

agent Reader [openai/gpt-6-luna]

pipeline Read(scan: Document) -> Invoice:
  scan
    |> Reader.extract()
`;

for (const viewport of [{ width: 1280, height: 720 }, PHONE]) {
  scenario(
    `a dropped document stands beside its value, with a field's evidence on its page, at ${viewport.width} pixels`,
    async (page, _, model) => {
      const lines = [{ item: "Blue widget", amount: 1200.5 }, { item: "Red widget", amount: 31.5 }];
      model.script = () => JSON.stringify({ vendor: "Café Müller GmbH", terms: "may terminate", lines });
      await drop(page, ".zone", { "a.pdf": INVOICE, "b.pdf": INVOICE });
      await sees(page, "#form-notice", "takes one document");
      await drop(page, "#launch", { "invoice.pdf": INVOICE });
      await write(page, CONTRACT.replace("pipeline Read(", "pipeline ReadInvoice("), "ReadInvoice");
      await press(page, /^Run/);
      await sees(page, "#result .sheet", "Page 1 of 2");
      await until("the result in sight", async () => (await page.locator("#result").boundingBox()).y < viewport.height / 2);

      await page.locator('[data-path="$.vendor"]').focus();
      await page.keyboard.press("Tab");
      await sees(page, "#result .sheet", "Page 2 of 2");
      assert.deepEqual(await texts(page, "#result mark"), ["may terminate"]);
      await page.locator('[data-path="$.lines[0].amount"]').click();
      await sees(page, "#result .sheet", "Page 1 of 2");
      assert.deepEqual(await texts(page, "#result mark"), ["1,200.50"]);
      await fitsWidth(page);
      await photograph(page, `evidence-${viewport.width}`);
      await press(page, "Show the page");
      await until("the picture", () => page.locator("#result img").evaluate(({ naturalWidth }) => naturalWidth > 0));
      await page.reload();
      await sees(page, ".zone", "Choose invoice.pdf again");
      await sees(page, "#result", "Blue widget");
    },
    { files: { "main.halo": CONTRACT }, viewport },
  );
}

scenario("documents are chosen with a file picker, and one that is dropped on a String gives its text", async (page) => {
  await drop(page, '[name="message"]', { "invoice.pdf": INVOICE });
  await until("the text", async () => (await field(page, "message").inputValue()).includes("Blue widget"));
  await drop(page, '[name="message"]', { "broken.pdf": "%PDF-1.4 nothing" });
  await sees(page, "#form-notice", "broken.pdf");

  await write(page, "pipeline Texts(all: Array<Document>): all.*.text", "Texts");
  await field(page, "all").setInputFiles(["a", "b"].map((it) => ({ name: `${it}.txt`, mimeType: "", buffer: Buffer.from(`Text ${it}`) })));
  await run(page, "completed");
  await sees(page, "#result .fields", "Text b");
});
