// The program in the editor: choosing one, checking it, keeping its edits, and saving the user's file.

import { call, connection, failureOf } from "./api.js";
import { button, complaint, debounced, download, el, fill, find, notice, onPress, prose } from "./dom.js";
import * as editor from "./editor.js";
import { recall, remember } from "./memory.js";

/** @import { Analysis, Outline } from "./api.js" */
/** @typedef {{ name: string, source: string, is_file: boolean, problem: string | null, reply: string }} Original */

const WATCH_MS = 2000;

const picker = find("documents", HTMLSelectElement);
const reset = find("reset", HTMLButtonElement);
const save = find("save", HTMLButtonElement);
const fileNotice = find("file-notice", HTMLElement);

/** Hears `opened` when another program comes into the editor, and `checked` when the server has read an edit. */
export const changes = new EventTarget();

/** @type {Original[]} As they are on disk, or in the binary. */
let originals = [];
/** @type {Map<string, string>} For each program that has been opened, the text that its edits started from. */
const bases = new Map();
/** @type {Set<string>} The programs that have unsaved edits. */
const edited = new Set();
/** @type {Outline | null} Absent while the program has an error. */
export let outline = null;
/** @type {unknown} Why the latest save or format failed. The next edit clears it. */
let refusal;
let checked = "";
let saves = 0;

export const original = () => originals[picker.selectedIndex];
export const draft = () => ({ document: picker.value, source: editor.text() });
const base = () => bases.get(picker.value) ?? "";

/** @param {Original[]} documents */
export function offer(documents) {
  originals = documents;
  const chosen = recall("document", documents[0].name);
  fill(picker, ...documents.map(({ name }) => new Option(name, name, false, name === chosen)));
  documents.filter(({ name }) => recall("edits", name)).forEach(({ name }) => edited.add(name));
  open();
  setInterval(watch, WATCH_MS);
}

function open() {
  const { name, source } = original();
  remember(["document", originals[0].name], name);
  const edits = recall("edits", name);
  if (!bases.has(name)) bases.set(name, edits?.base ?? source);
  editor.open(name, edits?.source ?? source);
  [outline, refusal, checked] = [null, undefined, ""];
  changes.dispatchEvent(new Event("opened"));
  followDisk();
  check();
}

/** Resolves once `outline` is that of the text in the editor, or the server has failed to say. */
export async function check() {
  const asked = JSON.stringify(draft());
  if (asked === checked) return;
  try {
    /** @type {Analysis} */
    const analysis = await call("check", draft());
    if (asked !== JSON.stringify(draft()) || asked === checked) return;
    [outline, checked] = [analysis.outline, asked];
    editor.annotate(analysis);
  } catch (error) {
    checked = "";
    editor.unchecked(failureOf(error).message);
  }
  changes.dispatchEvent(new Event("checked"));
}

/** With no edits of its own, the editor takes what has been saved elsewhere. */
function followDisk() {
  const { source, problem } = original();
  if (!problem && source !== base() && [base(), source].includes(editor.text())) takeOriginal();
  showState();
}

function takeOriginal() {
  bases.set(picker.value, original().source);
  editor.replace(original().source);
}

function undoEdits() {
  refusal = undefined;
  takeOriginal();
  showState();
  editor.focus();
}

function showState() {
  const { name, source, is_file: isFile, problem } = original();
  const isEdited = editor.text() !== base();
  edited[isEdited ? "add" : "delete"](name);
  remember(["edits", name], isEdited ? { base: base(), source: editor.text() } : null);
  reset.hidden = !isEdited || Boolean(problem);
  save.hidden = !isFile;
  save.textContent = isEdited || problem ? "Save" : "Saved";
  save.ariaDisabled = String(!isEdited);
  save.classList.toggle("primary", isEdited);
  const conflict = `\`${name}\` has been changed elsewhere, so your edits cannot be saved over it.`;
  const choices = el("p", "row", button("", undoEdits, "Load the changed file"), button("", keepCopy, "Download my version"));
  fill(
    fileNotice,
    problem
      ? notice("bad", el("p", "", ...prose(problem)))
      : source !== base()
        ? notice("warn", el("p", "", ...prose(conflict)), choices)
        : refusal !== undefined && complaint(refusal),
  );
}

async function watch() {
  const savesBefore = saves;
  /** @type {Original | null} */
  const file = await call("file").catch(() => null);
  // An answer that set out before a save ended may have the text from before it.
  if (!file || saves !== savesBefore || JSON.stringify(file) === JSON.stringify(originals[0])) return;
  originals[0] = file;
  followDisk();
}

async function saveFile() {
  if (!original().is_file || save.ariaDisabled === "true") return;
  const saved = draft();
  save.ariaDisabled = "true";
  try {
    await call("file", { ...saved, base: base() });
    saves++;
    refusal = undefined;
    bases.set(saved.document, saved.source);
    originals[0] = { ...originals[0], source: saved.source, problem: null };
  } catch (error) {
    refusal = error;
    await watch();
  }
  showState();
}

function keepCopy() {
  download(`${picker.value.replace(/^\.\/|\.halo$/g, "")}.halo`, new Blob([editor.text()]));
}

const checkSoon = debounced(check);
editor.changes.addEventListener("edited", () => {
  [refusal, checked] = [undefined, ""];
  showState();
  checkSoon();
});
picker.addEventListener("change", open);
connection.addEventListener("found", check);
onPress(reset, undoEdits);
onPress(save, saveFile);
onPress(find("download", HTMLElement), keepCopy);
onPress(find("format", HTMLElement), async () => {
  const before = draft();
  try {
    /** @type {string} */
    const formatted = await call("format", before);
    if (editor.text() === before.source && formatted !== before.source) editor.replace(formatted);
    editor.focus();
  } catch (error) {
    refusal = error;
    showState();
  }
});
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || find("program", HTMLElement).hidden) return;
  event.preventDefault();
  if (!event.repeat) return original().is_file ? saveFile() : keepCopy();
});
addEventListener("beforeunload", (event) => edited.size > 0 && event.preventDefault());
