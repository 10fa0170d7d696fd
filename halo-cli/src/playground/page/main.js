// Joins the parts of the page: the example picker, the editor, the tabs and the theme.

import { call } from "./api.js";
import { debounced, fill, find, prose } from "./dom.js";
import * as editor from "./editor.js";
import * as form from "./form.js";
import "./health.js";
import "./history.js";
import * as repair from "./repair.js";
import * as run from "./run.js";
import { select } from "./tabs.js";

/** @import { Analysis } from "./api.js" */

const picker = find("documents", HTMLSelectElement);
const reset = find("reset", HTMLButtonElement);
const start = find("start", HTMLButtonElement);
const theme = find("theme", HTMLButtonElement);
const trouble = find("trouble", HTMLElement);

addEventListener("unhandledrejection", ({ reason }) => {
  fill(trouble, ...prose(reason.message));
  trouble.hidden = false;
});

/** @param {string} name */
function paint(name) {
  document.documentElement.dataset.theme = name;
  theme.textContent = name === "dark" ? "Light theme" : "Dark theme";
}
paint(sessionStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
theme.addEventListener("click", () => {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  sessionStorage.setItem("theme", other);
  paint(other);
});
select("run");

/** @type {{ documents: { name: string, source: string, reply: string }[], allows_tools: boolean }} */
const setup = await call("setup");
const draft = () => ({ document: picker.value, source: editor.source.value });
const original = () => setup.documents[picker.selectedIndex];
// Edits outlive a reload and a change of example, and are never written to a file.
const EDITS = "edits of ";
const editsKey = () => EDITS + picker.value;
const baseKey = () => `base of ${picker.value}`;

function keepEdits() {
  const isEdited = editor.source.value !== original().source.replaceAll("\r\n", "\n");
  if (isEdited) {
    if (sessionStorage.getItem(editsKey()) === null) sessionStorage.setItem(baseKey(), original().source);
    sessionStorage.setItem(editsKey(), editor.source.value);
  } else {
    sessionStorage.removeItem(editsKey());
  }
  reset.hidden = !isEdited;
  const hasChanged = sessionStorage.getItem(baseKey()) !== original().source;
  reset.textContent = hasChanged ? "The file has changed: load it" : "Undo my edits";
}

addEventListener("beforeunload", (event) => {
  if (Object.keys(sessionStorage).some((key) => key.startsWith(EDITS))) event.preventDefault();
});

const check = debounced(async (isLatest) => {
  const checked = draft();
  /** @type {Analysis} */
  const analysis = await call("check", checked);
  if (!isLatest()) return;
  trouble.hidden = true;
  editor.annotate(analysis);
  start.ariaDisabled = String(!analysis.outline?.pipelines.length);
  if (!analysis.outline) return;
  form.describe(analysis.outline);
  repair.describe(checked, analysis.outline);
});

function open() {
  const edits = sessionStorage.getItem(editsKey());
  sessionStorage.setItem("document", picker.value);
  editor.load(edits ?? original().source);
  keepEdits();
  start.ariaDisabled = "true";
  form.clear();
  run.clear();
  repair.clear(original().reply);
  check();
}

picker.addEventListener("change", open);
editor.source.addEventListener("input", () => {
  check();
  keepEdits();
});
reset.addEventListener("click", () => editor.edit(0, editor.source.value.length, original().source));
find("format", HTMLElement).addEventListener("click", async () => {
  const before = draft();
  /** @type {string} */
  const formatted = await call("format", before);
  if (editor.source.value === before.source && formatted !== before.source) editor.edit(0, before.source.length, formatted);
});

const launch = find("launch", HTMLFormElement);
launch.addEventListener("submit", (event) => {
  event.preventDefault();
  if (start.ariaDisabled === "true") return;
  select("run");
  return run.start(draft());
});
// One gesture pays for one run: the second half of a double click does nothing, and nor does a key that is held.
start.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) launch.requestSubmit();
});

const tools = find("tools", HTMLElement);
tools.textContent = setup.allows_tools ? "Real tools are on" : "Tools are off";
tools.title = "Tools, CLI agents and imports from disk need `halo playground --allow-tools`";
tools.classList.toggle("warn", setup.allows_tools);
const remembered = sessionStorage.getItem("document");
fill(picker, ...setup.documents.map(({ name }) => new Option(name, name, false, name === remembered)));
open();
