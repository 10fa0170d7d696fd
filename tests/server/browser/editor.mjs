// The editor, the file that it saves, and what is kept through a reload or a stopped server.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { PHONE, Project, field, photograph, press, run, scenario, sees, tab, texts, type, until, write } from "./harness.mjs";

const source = async (page) => (await texts(page, ".cm-line")).join("\n");
const choose = (page, name) => page.getByLabel("Program to edit").selectOption(name);

scenario("the checker marks a mistake after wide characters, and mends it", async (page) => {
  await run(page, "completed");
  await type(page, "// 😀 é\nschema A { n: Integer }\npipeline P(a: A): a |? (a.m > 1) |> System.Prnt()");
  await sees(page, "#diagnostics .bad", "Prnt");
  assert.deepEqual(await texts(page, "#editor .Error"), ["m", "Prnt"]);
  assert.deepEqual(await texts(page, "#editor .Keyword"), ["schema", "pipeline"]);
  await run(page, "not started");
  await sees(page, "#run-notice", "the program has an error");
  await photograph(page, "diagnostics");
  await tab(page, "Repair");
  await sees(page, "#repaired", "the program has an error");
  await page.locator("#diagnostics li", { hasText: "Prnt" }).getByRole("button", { name: "Fix" }).click();
  await page.reload();
  await sees(page, "#editor", "System.Print()");
});

scenario("Format keeps the caret, says why it cannot, and is undone only in its own program", async (page) => {
  await write(page, "pipeline   Mine( n:Integer ):n", "Mine");
  for (let times = 0; times < 4; times++) await page.keyboard.press("ArrowLeft");
  await press(page, "Format");
  await sees(page, "#editor", "Mine(n: Integer)");
  await page.keyboard.type("?");
  await sees(page, "#editor", "Mine(n: Integer?)");

  await choose(page, "36-struct-validation");
  const example = await source(page);
  await page.getByLabel("Source", { exact: true }).press("Control+z");
  assert.equal(await source(page), example);
  await choose(page, "Welcome");
  await press(page, "Undo my edits");
  await sees(page, "#editor", "Triage");
  await page.keyboard.press("Control+z");
  await sees(page, "#editor", "Mine");

  await type(page, "schema A {");
  await page.keyboard.press("Enter");
  await page.keyboard.type("n");
  assert.equal(await source(page), "schema A {\n  n");
  await press(page, "Format");
  await sees(page, "#file-notice", "syntax error");
});

scenario(
  "the file is saved, and never over a change made elsewhere",
  async (page, project) => {
    await write(page, "pipeline Two(): 2\n", "Two");
    await page.keyboard.press("Control+s");
    await sees(page, "#save", "Saved");
    assert.equal(project.read("main.halo"), "\ufeffpipeline Two(): 2\r\n");

    project.write("main.halo", "pipeline Three(): 3\n");
    await sees(page, "#editor", "Three");
    await write(page, "pipeline Mine(): 4\n", "Mine");
    project.write("main.halo", "pipeline Theirs(): 5\n");
    await page.locator("#save").dblclick();
    await sees(page, "#file-notice", "changed elsewhere");
    await page.reload();
    await sees(page, "#file-notice", "changed elsewhere");
    await sees(page, "#editor", "Mine");
    await photograph(page, "conflict");
    assert.equal(project.read("main.halo"), "pipeline Theirs(): 5\n");
    const [copy] = await Promise.all([page.waitForEvent("download"), press(page, "Download my version")]);
    assert.equal((await (await copy.createReadStream()).toArray()).join(""), "pipeline Mine(): 4\n");
    await press(page, "Load the changed file");
    await sees(page, "#editor", "Theirs");

    renameSync(project.path("main.halo"), project.path("moved.halo"));
    await page.reload();
    await sees(page, "#file-notice", "cannot read ./main.halo");
  },
  { files: { "main.halo": "\ufeffpipeline One(): 1\r\n" } },
);

scenario("the arguments, the model, the pasted reply and the run outlive a reload and another example", async (page) => {
  await page.getByLabel("Model", { exact: true }).fill("openai/other");
  await run(page, "completed", { message: "My own words" });
  await tab(page, "Repair");
  await page.locator("#reply").fill("my reply");
  await page.reload();
  await sees(page, "#repaired", "my reply");
  await tab(page, "Run");
  await sees(page, "#timeline", "openai/other");
  await choose(page, "36-struct-validation");
  await field(page, "bio").waitFor();
  await choose(page, "Welcome");
  assert.equal(await field(page, "message").inputValue(), "My own words");
  assert.equal(await page.locator("#model").inputValue(), "openai/other");
  assert.equal(await page.locator("#reply").inputValue(), "my reply");
});

scenario(
  "when the server stops, every view says so, and another project on its port starts afresh",
  async (page, project) => {
    await write(page, 'pipeline Slow(): "waiting" |> System.Print() |> System.Sleep(1h)', "Slow");
    await run(page, "running");
    await sees(page, "#timeline", "waiting");
    await tab(page, "Repair");
    await page.locator("#reply").fill("[1]");
    await sees(page, "#settings", "valid");
    await project.stop();
    await page.locator("#reply").fill("garbage");
    await sees(page, "#repaired", "does not answer");
    assert.deepEqual(await texts(page, "#settings .chip"), []);
    const { y } = await page.locator("#trouble").boundingBox();
    assert.ok(y >= 0 && y < PHONE.height);
    for (const [name, panel] of [["Health", "#report"], ["Past runs", "#history"], ["Review", "#review"], ["Run", "#verdict"]]) {
      await tab(page, name);
      await sees(page, panel, "does not answer");
    }
    await photograph(page, "stopped");

    const other = new Project();
    other.write("main.halo", "pipeline Other(): 2");
    try {
      await page.goto(await other.start(["main.halo", "--port", new URL(page.url()).port]));
      await until("the other project", async () => (await source(page)) === "pipeline Other(): 2");
    } finally {
      await other.remove();
    }
  },
  { files: { "main.halo": "pipeline One(): 1" }, viewport: PHONE },
);

scenario(
  "with no key, the embedded model is chosen, and an example brings its sample",
  async (page) => {
    await sees(page, "#hint", "OPENAI_API_KEY");
    assert.equal(await page.locator("#model").inputValue(), "local/default");
    await choose(page, "36-struct-validation");
    assert.notEqual(await field(page, "bio").inputValue(), "");
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press(page, "Dark theme");
    assert.notEqual(await background(), light);
    await photograph(page, "dark");
  },
  { hasKey: false },
);
