// The tabs Review and Evaluate.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { PHONE, drop, fitsWidth, isFocused, photograph, press, scenario, sees, tab, texts, until } from "./harness.mjs";

const PROGRAM = `schema Line { item: String, amount: Number }

@quoted
@check("adds_up", "sum(lines.*.amount) == total")
schema Invoice {
  vendor: String
  due: Date?
  currency: "EUR" | "GBP"
  lines: Array<Line>
  total: Number
}

@correct(1)
agent Reader [openai/gpt-6-luna]

pipeline Read(scan: String) -> Invoice: scan |> Reader.extract()
`;
const VENDORS = ["Harbour Paper", "Linden Cycles", "North Roast", "Atlas Freight", "Quill & Ink", "Fenwick Glass", "Orchard Tea"];
const ROWS = 120;
const [FAILED, FLAGGED, CORRECTED] = [70, 90, 110];

const scan = (row) =>
  `${VENDORS[row % 7]} Ltd\n14 Dock Road, Leeds\n\nINVOICE No. ${row}\nPayment is due by 31 March 2026\n\n` +
  `Copy paper, A4      £42.50\nEnvelopes, C5       £18.00\n\nSubtotal            £60.50\nTOTAL               £60.50`;

function reply(prompt, model) {
  const row = Number(prompt.match(/No\. (\d+)/)[1]);
  const lines = [{ item: "Copy paper, A4", amount: 42.5 }, { item: "Envelopes, C5", amount: 18 }];
  const invoice = { vendor: `${VENDORS[row % 7]} Ltd`, due: "2026-03-31", currency: "GBP", lines, total: 60.5 };
  if (model === "careless") return JSON.stringify({ ...invoice, due: null, currency: row % 2 ? "EUR" : "GBP" });
  if (row === FAILED) return "I cannot read this.";
  const first = row === CORRECTED ? `${JSON.stringify({ ...invoice, total: 999 })}¦` : "";
  return first + JSON.stringify(row === FLAGGED ? { ...invoice, total: 18 } : invoice);
}

const BATCH = {
  files: {
    "main.halo": PROGRAM,
    "invoices.jsonl": Array.from({ length: ROWS }, (_, index) => `${JSON.stringify({ scan: scan(index + 1) })}\n`).join(""),
  },
  before(project, model) {
    model.script = reply;
    return project.halo("run", "main.halo", "--input", "invoices.jsonl", "--output", "results.jsonl");
  },
};

const LABELS = "results.labelled.jsonl";
const labels = (project) => project.read(LABELS).split("\n").filter(Boolean).map((line) => JSON.parse(line));
const isAt = (page, row) => sees(page, "#row:not([inert]) h3", new RegExp(`^Row ${row}$`));
const part = (page, path) => page.locator(`#row [data-path="${path}"]`);

async function keys(page, ...names) {
  for (const name of names) await page.keyboard.press(name);
}

scenario(
  "a batch is reviewed by keyboard alone, and `halo eval` reads the labels",
  async (page, project) => {
    await keys(page, "Tab", "ArrowRight", "ArrowRight", "ArrowRight");
    await isAt(page, FAILED);
    assert.deepEqual((await texts(page, "#rows .number")).slice(0, 4), [FAILED, FLAGGED, CORRECTED, 1].map(String));
    await keys(page, "a");
    await sees(page, "#row .issue", "expected String");
    assert.ok(!existsSync(project.path(LABELS)));
    await photograph(page, "review-failed");
    await keys(page, ..."Harbour Paper Ltd", "Tab", "Tab", "G", "Tab", "Enter");
    await keys(page, ..."Paper", "Tab", ..."60.50", "Tab", "Tab", ..."60.50", "Enter");
    await isAt(page, FLAGGED);
    const typed = { vendor: "Harbour Paper Ltd", due: null, currency: "GBP", lines: [{ item: "Paper", amount: 60.5 }], total: 60.5 };
    assert.deepEqual(labels(project).map(({ scan, expected }) => [scan, expected]), [[scan(FAILED), typed]]);

    await keys(page, "e");
    while (!(await isFocused(part(page, "$.total")))) await keys(page, "Tab");
    await sees(page, "#row mark", "18.00");
    await photograph(page, "review");
    await keys(page, "Control+a");
    await page.keyboard.type("sixty\n");
    await sees(page, "#row .issue", "expected Number");
    await page.reload();
    await isAt(page, FLAGGED);
    assert.equal(await part(page, "$.total").inputValue(), "sixty");
    await keys(page, "a");
    await sees(page, "#row .issue", "expected Number");
    await page.keyboard.type("60.5");
    await sees(page, "#row .was", "The pipeline gave 18");
    await keys(page, "Enter");
    await isAt(page, CORRECTED);

    await page.keyboard.down("a");
    await isAt(page, 1);
    await page.keyboard.down("a");
    await page.keyboard.up("a");
    await keys(page, "ArrowUp");
    await isAt(page, CORRECTED);
    assert.deepEqual((await texts(page, "#rows .verdict")).slice(0, 4), ["✎", "✎", "✓", ""]);
    await keys(page, "u");
    await sees(page, "#progress", "2 of 120 labelled");
    await keys(page, "PageDown", "PageDown", "PageDown");
    await isAt(page, ROWS);
    await keys(page, "n");
    await isAt(page, CORRECTED);

    const [report] = JSON.parse(await project.halo("eval", "main.halo", "--rows", LABELS, "--label", "expected", "--json")).evals;
    assert.deepEqual([report.rows, report.failed, report.fields.total.precision], [2, 1, 0]);
  },
  BATCH,
);

scenario(
  "on a phone, a double click accepts one row, and a correction outlives a stopped server",
  async (page, project) => {
    await tab(page, "Review");
    await page.locator("#concerns").selectOption("clean");
    await isAt(page, 1);
    await page.getByRole("button", { name: "Accept" }).dblclick({ delay: 200 });
    await isAt(page, 2);
    assert.equal(labels(project).length, 1);
    await part(page, "$.due").focus();
    await sees(page, "#row mark", "31 March 2026");
    await fitsWidth(page);
    await photograph(page, "phone-review");

    await part(page, "$.vendor").fill("North Roast");
    await project.stop();
    await press(page, "Save the correction");
    await sees(page, "#row", /Not saved.*does not answer/);
    await page.goto(`${await project.start(["main.halo", "--port", new URL(page.url()).port])}#/review`);
    await isAt(page, 2);
    await press(page, "Save the correction");
    await isAt(page, 3);
    assert.equal(labels(project)[1].expected.vendor, "North Roast");
  },
  { ...BATCH, viewport: PHONE },
);

scenario(
  "two evaluations of a review's labels stand side by side, and a saved one joins them",
  async (page, project, model) => {
    await tab(page, "Review");
    await page.locator("#concerns").selectOption("clean");
    await page.locator("#rows").focus();
    for (let row = 1; row <= 8; row++) {
      await isAt(page, row);
      await keys(page, "a");
    }
    await isAt(page, 9);
    await tab(page, "Evaluate");
    await sees(page, "#scores .empty");
    const before = model.calls;
    await page.locator("#measure").dblclick({ delay: 100 });
    await sees(page, ".measures tr", /F1.*100%/);
    await page.getByLabel("On model").fill("openai/careless");
    await keys(page, "Enter");
    await sees(page, "#scores .notice", /B is worse than A.*8 rows broken/);
    assert.equal(model.calls - before, 16);
    await page.reload();
    await sees(page, ".measures tr", /currency.*100%.*50%.*−50.0 points/);
    await sees(page, ".worst", 'currency should be "GBP", and is "EUR"');
    await photograph(page, "evaluate");

    const saved = await project.halo("eval", "main.halo", "--rows", LABELS, "--label", "expected", "--json");
    await drop(page, "#evaluate", { "main.json": saved, "notes.json": "{}" });
    await sees(page, "#evaluate-notice", "notes.json is not a result");
    await sees(page, "#scores .notice", "B is better than A");
    await page.setViewportSize(PHONE);
    await until("the narrow layout", async () => !(await page.locator(".measures thead").first().isVisible()));
    await fitsWidth(page);
    await photograph(page, "phone-evaluate");
  },
  BATCH,
);
