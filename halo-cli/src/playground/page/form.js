// The form that is made from a pipeline's parameters. The server reads each text by its parameter's type.

import { call, upload } from "./api.js";
import { button, complaint, el, fill, find, offer, onDrop, prose } from "./dom.js";
import { recall, remember } from "./memory.js";
import * as program from "./program.js";

/** @import { Issue, Param, Pipeline } from "./api.js" */

const fields = find("fields", HTMLElement);
const picker = find("pipeline", HTMLSelectElement);
const model = find("model", HTMLInputElement);
const hint = find("hint", HTMLElement);
const formNotice = find("form-notice", HTMLElement);

/** @type {Pipeline[]} Those of the latest text that had no error. */
let pipelines = [];
/** @type {Map<Param, HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement>} */
let controls = new Map();
/** @type {Map<string, File[]>} A browser lets no page keep a file through a reload, so only their names are remembered. */
const chosenFiles = new Map();

/** Pipelines of one program share what was given for a parameter of the same name and type. */
const keyOf = (/** @type {Param} */ { name, type }) => ["argument", program.original().name, name, type];
const filesOf = (/** @type {Param} */ param) => chosenFiles.get(JSON.stringify(keyOf(param))) ?? [];
const takesText = (/** @type {Param} */ { type }) => /^String\??$/.test(type);

export async function read() {
  const params = [...controls.keys()];
  const uploads = params
    .filter((param) => filesOf(param).length)
    .map(async (param) => {
      const all = await Promise.all(filesOf(param).map(upload));
      return [param.name, param.files === "many" ? all : all[0]];
    });
  const typed = [...controls].filter(([{ files, required, type }, { value }]) => !files && (value || (required && type === "String")));
  return {
    pipeline: picker.value,
    model: model.value.trim() || null,
    fields: Object.fromEntries(typed.map(([{ name }, { value }]) => [name, value])),
    files: Object.fromEntries(await Promise.all(uploads)),
  };
}

/** @param {Issue[]} issues */
export function blame(issues) {
  fill(formNotice);
  for (const [{ name }, control] of controls) {
    control.ariaInvalid = String(issues.some(({ path }) => path.match(/^\$(?:\.|\[")([^.["]+)/)?.[1] === name));
  }
}

function build() {
  const { params = [], missing_key: missingKey = null } = pipelines.find(({ name }) => name === picker.value) ?? {};
  const chosenModel = recall("model");
  if (document.activeElement !== model) model.value = chosenModel ?? (missingKey ? "local/default" : "");
  // The rest of the message is advice for the command line.
  const why = `${missingKey?.split(", or ")[0]}. Until then the embedded model runs, and its first run downloads it.`;
  fill(hint, ...(missingKey && chosenModel === null ? prose(why) : []));
  // Building the same form again would take the focus out of it.
  if (JSON.stringify(params) === JSON.stringify([...controls.keys()])) return;

  controls = new Map(params.map((param) => [param, param.files ? el("input") : control(param)]));
  const labels = [...controls].map(([param, input]) => {
    input.name = param.name;
    const title = el("span", "", el("b", "", param.name), ` ${param.type}`, param.doc && ` · ${param.doc}`);
    return param.files && input instanceof HTMLInputElement ? dropZone(param, title, input) : el("label", "", title, input);
  });
  fill(fields, ...labels);
}

/**
 * @param {Param} param
 * @param {HTMLElement} title
 * @param {HTMLInputElement} input
 */
function dropZone(param, title, input) {
  Object.assign(input, { type: "file", multiple: param.files === "many" });
  const state = el("span");
  const remove = button("link", () => choose(param, []), "Remove");
  const show = () => {
    const names = filesOf(param).map(({ name }) => name);
    const earlier = recall(...keyOf(param));
    const invitation = param.files === "many" ? "Drop documents here, or choose them" : "Drop a document here, or choose one";
    fill(state, names.length ? el("b", "", names.join(", ")) : earlier ? `Choose ${earlier} again` : invitation);
    remove.hidden = !names.length;
  };
  input.addEventListener("chosen", show);
  input.addEventListener("change", () => {
    if (input.files?.length) choose(param, [...input.files]);
    input.value = "";
  });
  show();
  return el("div", "documents", el("label", "", title, el("span", "zone", state, input)), remove);
}

/**
 * @param {Param} param
 * @param {File[]} files
 */
function choose(param, files) {
  chosenFiles.set(JSON.stringify(keyOf(param)), files);
  remember(keyOf(param), files.map(({ name }) => name).join(", ") || null);
  controls.get(param)?.dispatchEvent(new Event("chosen"));
}

/** @param {Param} param */
function control(param) {
  const { type, choices, required, default: fallback, sample } = param;
  const absent = fallback ? `default: ${fallback}` : "left out";
  const isShort = /^(Integer|Number|Date|DateTime)\??$/.test(type);
  const example = type === "DateTime" ? "2026-01-31T09:30:00Z" : takesText(param) ? "Type, or drop a document" : isShort ? "" : "JSON";
  const input = choices.length ? el("select") : el(isShort ? "input" : "textarea");
  if (input instanceof HTMLSelectElement) {
    fill(input, !required && new Option(absent, ""), ...choices.map((choice) => new Option(choice, choice)));
  } else {
    input.placeholder = required ? example : absent;
    input.spellcheck = false;
  }
  if (input instanceof HTMLInputElement && /^Date\??$/.test(type)) input.type = "date";
  const key = keyOf(param);
  const value = recall(...key) ?? sample;
  if (value !== null && (!choices.length || choices.includes(value))) input.value = value;
  input.addEventListener("input", () => remember(key, input.value));
  return input;
}

/**
 * The files go to the parameter that they were dropped on, or else to the first that can take them.
 * @param {File[]} files
 * @param {Element} target
 */
async function drop(files, target) {
  const takers = [...controls].filter(([param]) => param.files || takesText(param));
  const aimed = takers.find(([, input]) => input.closest("label")?.contains(target));
  const [param, input] = aimed ?? takers.find(([{ files }]) => files) ?? takers[0] ?? [];
  if (!param || !input) throw new Error("this pipeline has no `Document` or `String` parameter");
  if (files.length > 1 && param.files !== "many") throw new Error(`\`${param.name}\` takes one document, not ${files.length}`);
  if (param.files) return choose(param, files);
  input.value = await call("text", await upload(files[0]));
  input.dispatchEvent(new Event("input"));
}

onDrop(find("run", HTMLElement), (files, target) => {
  fill(formNotice);
  drop(files, target).catch((error) => fill(formNotice, complaint(error)));
});
program.changes.addEventListener("opened", () => {
  [pipelines, controls] = [[], new Map()];
  [picker, fields, formNotice].forEach((part) => fill(part));
});
program.changes.addEventListener("checked", () => {
  if (!program.outline) return;
  pipelines = program.outline.pipelines;
  const names = pipelines.map(({ name }) => name);
  const chosen = recall("pipeline", program.original().name);
  offer(picker, names, names.includes(chosen) ? chosen : program.outline.main);
  build();
});
picker.addEventListener("change", () => {
  remember(["pipeline", program.original().name], picker.value);
  build();
});
model.addEventListener("input", () => {
  remember(["model"], model.value);
  build();
});
