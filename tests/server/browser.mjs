// Uses the playground as a person would. With HALO_TEST_SCREENSHOTS set to a folder, it saves what it sees.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const [url, keylessUrl] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
after(() => browser.close());

/** A test on a page of its own, which may raise no error and load nothing from elsewhere. */
function scenario(name, steps, address = url) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1360, height: 820 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(new URL(address).origin) || faults.push(request.url()));
    await page.goto(address);
    await page.getByText("No problems").waitFor();
    await steps(page);
    assert.deepEqual(faults, []);
    await page.close();
  });
}

const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const texts = (page, selector) => page.locator(selector).allTextContents();
const tab = (page, name) => page.getByRole("tab", { name }).click();

async function write(page, source, pipeline) {
  await page.getByLabel("Source").fill(source);
  await page.locator("#pipeline option", { hasText: pipeline }).waitFor({ state: "attached" });
}

async function run(page, status, fields = {}) {
  for (const [name, value] of Object.entries(fields)) await page.locator(`#fields [name="${name}"]`).fill(value);
  await page.keyboard.press("Control+Enter");
  await sees(page, "#verdict .chip", status);
}

async function photograph(page, name) {
  if (!process.env.HALO_TEST_SCREENSHOTS) return;
  for (let turn = 0; turn < 2; turn++) {
    const theme = await page.locator("html").getAttribute("data-theme");
    await page.screenshot({ path: `${process.env.HALO_TEST_SCREENSHOTS}/${name}-${theme}.png` });
    await page.locator("#theme").dispatchEvent("click");
  }
}

scenario("a run shows its timeline, and each repair in the reply and the value", async (page) => {
  await run(page, "completed");
  const marks = ['"High"', '"4182"', "True", '"high"', "4182", "true"];
  assert.deepEqual(await texts(page, "#comparison mark.warn"), marks);
  const steps = ["Triage started", "Triager.prompt called", "Triager.prompt replied", "Repaired", "Completed"];
  assert.deepEqual(await texts(page, "#timeline b"), steps);
  await photograph(page, "run");
});

scenario("a failing path is marked, and the Repair tab finds the setting that mends it", async (page) => {
  const source = await page.getByLabel("Source").inputValue();
  await write(page, source.replace("Repair(full)", "Require(JSON)").replace("Triage(", "Strict("), "Strict");
  await run(page, "failed", { message: '«{"title": "Late", "severity": "low", "order": "7", "wantsRefund": false}»' });
  assert.deepEqual(await texts(page, "#comparison mark.bad"), ['"7"']);
  await sees(page, "#comparison .notes", "$.order");
  await photograph(page, "failure");

  await page.getByRole("button", { name: "Try in Repair" }).click();
  await sees(page, '#settings [aria-pressed="true"]', "Repair(full)");
  assert.deepEqual((await texts(page, "#settings .chip")).slice(0, 3), ["refused", "refused", "1 repair"]);
  await page.getByLabel("Paste a model's reply").fill('{"title": "Late", "severity": "lo');
  await page.waitForFunction(() => document.querySelectorAll("#settings .chip.bad").length === 7);
});

scenario("the checker marks a mistake after wide characters, and mends it", async (page) => {
  await page.getByLabel("Source").fill('// 😀 é\nschema A { n: Integer }\npipeline P(a: A): a |? (a.m > 1) |> System.Prnt()');
  await sees(page, "#diagnostics .bad", "Prnt");
  assert.deepEqual(await texts(page, "#painted .Error"), ["m", "Prnt"]);
  assert.deepEqual(await texts(page, "#painted .Keyword"), ["schema", "pipeline"]);
  assert.equal(await page.locator("#start").getAttribute("aria-disabled"), "true");
  await photograph(page, "diagnostics");
  await page.locator("#diagnostics li", { hasText: "Prnt" }).getByRole("button", { name: "Fix" }).click();
  await page.reload();
  await sees(page, "#painted", "System.Print()");
});

scenario("a date is picked in the form, and a flag stands beside the status", async (page) => {
  await write(page, `@check("soon", "days_between(day, output) < 7")\npipeline Due(day: Date) -> Date: add_days(day, 30)`, "Due");
  assert.equal(await page.locator('#fields [name="day"]').getAttribute("type"), "date");
  await run(page, "completed", { day: "2026-01-31" });
  await sees(page, "#verdict .chip.warn", "flagged: soon");
  await sees(page, "#comparison", "2026-03-02");
});

scenario("the form follows the parameters, and keeps every digit", async (page) => {
  await write(page, 'pipeline Form(n: Integer, size: "s" | "m", tags: Array<String> = []): [n, size, tags]', "Form");
  await page.locator('#fields [name="size"]').selectOption("m");
  await run(page, "not started", { n: "many" });
  assert.equal(await page.locator('[aria-invalid="true"]').getAttribute("name"), "n");
  await run(page, "completed", { n: "9007199254740993" });
  await sees(page, "#comparison figcaption", "no declared type");
  assert.equal((await texts(page, "#comparison pre"))[0].replace(/\s/g, ""), '[9007199254740993,"m",[]]');
});

scenario("markup in a reply, a field's name, a question or an error stays text", async (page) => {
  const markup = "<script>window.ran=1</script><img src=x onerror=window.ran=1>";
  const source = `schema S { "${markup}": String }\nagent A [openai/gpt-6-luna]
    pipeline Marked(x: String) -> S: x |> A.prompt("Go.")\npipeline Fails(): 1 |! yield("${markup}") |> System.Fail("${markup}")`;
  const isText = async (selector) => {
    await sees(page, selector, markup);
    assert.equal(await page.evaluate(() => window.ran), undefined);
    assert.equal(await page.locator("main script, main img").count(), 0);
  };
  await write(page, source, "Marked");
  await isText("#painted");
  await run(page, "completed", { x: `«{"${markup}": "${markup}"}»` });
  await isText(".pane:first-child pre");
  await isText(".pane:last-child pre");
  await run(page, "failed", { x: `«{"${markup}": 1}»` });
  await isText("#comparison .notes code");
  await page.locator("#pipeline").selectOption("Fails");
  await run(page, "paused");
  await isText("#question");
  await page.getByRole("button", { name: "Approve" }).click();
  await isText("#comparison .problem");
  await isText("#timeline");
});

scenario("an approval is given, and a past run opened, by keyboard alone", async (page) => {
  await write(page, 'pipeline Gated(): "Dear Ada, your refund is on its way." |! yield("Send this letter?", [current])', "Gated");
  await run(page, "paused");
  await photograph(page, "approval");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page, "#verdict .chip", "completed");

  await page.reload();
  await sees(page, "#diagnostics", "No problems");
  while (!(await page.evaluate(() => document.activeElement.role === "tab"))) await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowRight");
  await sees(page, "#history tbody tr", "Gated");
  await photograph(page, "history");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page, "#comparison", "Dear Ada");
  await sees(page, "#timeline", "Answered");
});

scenario("a double click on Approve approves one question", async (page) => {
  await write(page, 'pipeline Twice(): 1 |! yield("Send the mail?") |! yield("Refund 500 euro?")', "Twice");
  await run(page, "paused");
  const approve = page.getByRole("button", { name: "Approve" });
  await approve.dblclick({ delay: 150 });
  await sees(page, "#question", "Refund 500 euro?");
  await approve.click();
  await sees(page, "#verdict .chip", "completed");
});

scenario("a double click on Run, or a held key, starts one run", async (page) => {
  let runs = 0;
  page.on("request", (request) => (runs += request.method() === "POST" && request.url().endsWith("/api/runs")));
  await write(page, "pipeline Once(): 1", "Once");
  await page.locator("#start").dblclick();
  await sees(page, "#verdict .chip", "completed");
  for (const key of ["Control", "Enter", "Enter", "Enter"]) await page.keyboard.down(key);
  await sees(page, "#verdict .chip", "completed");
  assert.equal(runs, 2);
});

scenario("edits are not lost unasked, and do not hide a change to the file", async (page) => {
  await write(page, "pipeline Mine(): 1", "Mine");
  await page.getByRole("button", { name: "Undo my edits" }).click();
  await sees(page, "#painted", "Triage");
  await page.keyboard.press("Control+z");
  await sees(page, "#painted", "Mine");

  await page.route("**/api/setup", async (route) => {
    const setup = await (await route.fetch()).json();
    setup.documents[0].source = "pipeline Saved(): 2";
    await route.fulfill({ json: setup });
  });
  const dialogs = [];
  page.on("dialog", (dialog) => dialogs.push(dialog.type()) && dialog.accept());
  await page.reload();
  assert.deepEqual(dialogs, ["beforeunload"]);
  await page.getByRole("button", { name: "The file has changed" }).click();
  await sees(page, "#painted", "Saved");
});

scenario("the timeline is live, and a run can be cancelled", async (page) => {
  await write(page, 'pipeline Slow(): "waiting" |> System.Print() |> System.Sleep(1h)', "Slow");
  await run(page, "running");
  await sees(page, "#timeline", "waiting");
  await page.getByRole("button", { name: "Cancel" }).click();
  await sees(page, "#verdict", "cancelled");
});

scenario("health has charts and advice", async (page) => {
  await tab(page, "Repair");
  await sees(page, "#repaired", "Validated value");
  await photograph(page, "repair");
  await tab(page, "Health");
  await sees(page, ".advice", "Repair(full)");
  assert.match(await page.getByRole("img", { name: "Repairs by stage" }).getAttribute("aria-label"), /semantic: [^.]*1/);
  assert.ok((await page.locator(".chart rect").count()) >= 4);
  await photograph(page, "health");
});

scenario("a document is chosen with a file picker, and stays chosen through an edit", async (page) => {
  await write(page, "pipeline Names(all: Array<Document>): all.*.text", "Names");
  const file = (name) => ({ name, mimeType: "text/plain", buffer: Buffer.from(`Text of ${name}`) });
  await page.locator('#fields [name="all"]').setInputFiles([file("a.txt"), file("b.txt")]);
  await write(page, "pipeline Texts(all: Array<Document>, n: Integer?): all.*.text", "Texts");
  await run(page, "completed");
  await sees(page, "#comparison", "Text of b.txt");
});

scenario("the theme changes, and a phone's width needs no sideways scrolling", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByRole("button", { name: "Dark theme" }).click();
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 390, height: 1100 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await photograph(page, "phone");
});

scenario(
  "with no key, the embedded model is chosen, and an example brings its sample",
  async (page) => {
    assert.equal(await page.getByLabel("Model", { exact: true }).inputValue(), "local/default");
    await sees(page, "#hint", "OPENAI_API_KEY");
    await photograph(page, "keyless");
    await page.getByLabel("Example").selectOption("36-struct-validation");
    assert.notEqual(await page.locator('#fields [name="bio"]').inputValue(), "");
  },
  keylessUrl,
);
