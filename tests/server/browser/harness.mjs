// Gives each scenario a folder, a scripted model, a playground and a page of its own.

import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const PHONE = { width: 390, height: 844 };
const NO_CLOUD_IDENTITY = { AWS_EC2_METADATA_DISABLED: "true", NO_GCE_CHECK: "true", AZURE_TOKEN_CREDENTIALS: "EnvironmentCredential" };
const UNTIDY =
  'Sure! Here is the ticket:\n\n{\n  "title": "Screen arrived cracked",\n  "severity": "High",\n  "order": "4182",\n  "wantsRefund": True,\n}';

const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
after(() => browser.close());

/**
 * By default it says what its prompt has between « and ». In a reply, ¦ parts the first turn from the second,
 * ⏸ waits for `release`, and at the end ✂ is the token limit and ⚡ a stream that breaks off.
 */
async function scriptedModel() {
  const model = { calls: 0, script: (prompt) => prompt.split(/[«»]/)[1] ?? UNTIDY };
  const released = new Promise((resolve) => (model.release = resolve));
  model.server = createServer(async (request, response) => {
    const { messages, model: name } = await json(request);
    model.calls++;
    const turns = model.script(messages.map(({ content }) => content).join("\n"), name).split("¦");
    const reply = turns[messages.filter(({ role }) => role === "assistant").length] ?? turns[0];
    const send = (choice, usage) => response.write(`data: ${JSON.stringify({ choices: [choice], usage })}\n\n`);
    response.setHeader("content-type", "text/event-stream");
    for (const [index, content] of reply.replace(/[✂⚡]$/u, "").split("⏸").entries()) {
      if (index) await released;
      send({ delta: { content } });
    }
    if (reply.endsWith("⚡")) return response.socket.end();
    send({ delta: {}, finish_reason: reply.endsWith("✂") ? "length" : "stop" }, { prompt_tokens: 310, completion_tokens: 45 });
    response.end("data: [DONE]\n\n");
  });
  await once(model.server.listen(0, "127.0.0.1"), "listening");
  return model;
}

export class Project {
  folder = mkdtempSync(join(tmpdir(), "halo-page-"));

  constructor(model) {
    const key = model && { OPENAI_API_KEY: "unused", OPENAI_BASE_URL: `http://127.0.0.1:${model.server.address().port}` };
    this.env = { PATH: process.env.PATH, HOME: this.folder, HALO_DATA_DIR: this.path("data"), ...NO_CLOUD_IDENTITY, ...key };
  }

  path = (name) => join(this.folder, name);
  read = (name) => readFileSync(this.path(name), "utf8");
  write = (name, content) => writeFileSync(this.path(name), content);
  spawn = (args) => spawn(process.env.HALO_TEST_BIN, args, { cwd: this.folder, env: this.env });

  async halo(...args) {
    const child = this.spawn(args);
    child.stderr.resume();
    const [output] = await Promise.all([child.stdout.toArray(), once(child, "close")]);
    return output.join("");
  }

  async start(args) {
    this.server = this.spawn(["playground", ...args]);
    let log = "";
    for await (const piece of this.server.stderr.iterator({ destroyOnReturn: false })) {
      const link = (log += piece).match(/(http:\S+)\n/);
      if (link) return link[1];
    }
    throw new Error(log);
  }

  async stop() {
    if (this.server?.kill("SIGKILL")) await once(this.server, "close");
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }
}

/** The page may raise no error, and load nothing from elsewhere. */
export function scenario(name, steps, { files = {}, before, hasKey = true, viewport = { width: 1280, height: 720 } } = {}) {
  test(name, async () => {
    const model = await scriptedModel();
    const project = new Project(hasKey && model);
    const page = await browser.newPage({ viewport });
    try {
      Object.entries(files).forEach(([name, content]) => project.write(name, content));
      await before?.(project, model);
      const address = await project.start("main.halo" in files ? ["main.halo"] : []);
      const faults = [];
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
      page.on("request", (request) => request.url().includes(new URL(address).origin) || faults.push(request.url()));
      page.on("dialog", (dialog) => dialog.accept());
      await page.goto(address);
      await sees(page, "#diagnostics", "No problems");
      await steps(page, project, model).catch(async (error) => {
        await photograph(page, "failure");
        assert.deepEqual(faults, []);
        throw error;
      });
      assert.deepEqual(faults, []);
    } finally {
      await page.close();
      await project.remove();
      model.server.close().closeAllConnections();
    }
  });
}

export const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
export const texts = (page, selector) => page.locator(selector).allTextContents();
export const tab = (page, name) => page.getByRole("tab", { name, exact: true }).click();
export const press = (page, name) => page.getByRole("button", { name }).first().click();
export const field = (page, name) => page.locator(`#fields [name="${name}"]`);
export const isFocused = (locator) => locator.evaluate((element) => element === document.activeElement);

export async function until(what, holds) {
  for (const end = Date.now() + 30_000; !(await holds()); await sleep(50)) assert.ok(Date.now() < end, `never saw ${what}`);
}

export async function type(page, source) {
  await page.getByLabel("Source", { exact: true }).focus();
  await page.keyboard.press("Control+a");
  await page.keyboard.insertText(source);
}

export async function write(page, source, pipeline) {
  await type(page, source);
  await page.locator("#pipeline option", { hasText: pipeline }).waitFor({ state: "attached" });
}

export async function run(page, status, fields = {}) {
  for (const [name, value] of Object.entries(fields)) await field(page, name).fill(value);
  await page.keyboard.press("Control+Enter");
  await sees(page, "#verdict .chip", status);
}

export async function drop(page, selector, files) {
  const dataTransfer = await page.evaluateHandle(
    (files) => {
      const transfer = new DataTransfer();
      files.forEach(([name, bytes]) => transfer.items.add(new File([new Uint8Array(bytes)], name)));
      return transfer;
    },
    Object.entries(files).map(([name, content]) => [name, [...Buffer.from(content)]]),
  );
  await page.locator(selector).dispatchEvent("drop", { dataTransfer });
}

/** Nothing may reach past the right edge of the window, whether the page would scroll to it or cut it off. */
export async function fitsWidth(page) {
  const past = await page.evaluate(() =>
    [...document.querySelectorAll("body *")].filter((it) => it.getBoundingClientRect().right > innerWidth + 1).map((it) => it.outerHTML),
  );
  assert.deepEqual(past.slice(-1), []);
}

export async function photograph(page, name) {
  const folder = process.env.HALO_TEST_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}
