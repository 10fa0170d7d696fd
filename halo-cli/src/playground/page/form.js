// The form that is made from a pipeline's parameters. The server reads each text by its parameter's type.

import { Refused } from "./api.js";
import { el, fill, find, offer, prose } from "./dom.js";

/** @import { Issue, Outline, Param, Pipeline } from "./api.js" */

const fields = find("fields", HTMLElement);
const picker = find("pipeline", HTMLSelectElement);
const model = find("model", HTMLInputElement);
const hint = find("hint", HTMLElement);

/** @type {Pipeline[]} */
let pipelines = [];
/** @type {Map<Param, HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement>} */
let controls = new Map();
let isModelChosen = false;

export function clear() {
  controls = new Map();
  fill(picker);
  fill(fields);
}

/** @param {Outline} outline */
export function describe(outline) {
  pipelines = outline.pipelines;
  offer(picker, pipelines.map(({ name }) => name), outline.main);
  build();
}

export async function read() {
  const given = [...controls].filter(([{ required, type }, { value }]) => value || (required && type === "String"));
  const chosen = given.flatMap(([{ name, files }, input]) =>
    files && input instanceof HTMLInputElement ? [{ name, files, list: [...(input.files ?? [])] }] : [],
  );
  const uploads = chosen.map(async ({ name, files, list }) => {
    const all = await Promise.all(list.map(upload));
    return [name, files === "many" ? all : all[0]];
  });
  return {
    pipeline: picker.value,
    model: model.value.trim() || null,
    fields: Object.fromEntries(given.filter(([{ files }]) => !files).map(([{ name }, { value }]) => [name, value])),
    files: Object.fromEntries(await Promise.all(uploads)),
  };
}

/**
 * @param {File} file
 * @returns {Promise<{ name: string, data: string }>}
 */
function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).split(";base64,")[1] ?? "" });
    reader.onerror = () => {
      const message = `cannot read \`${file.name}\`: it may have changed, so choose it again`;
      reject(new Refused({ type: "InputError", message }));
    };
    reader.readAsDataURL(file);
  });
}

/** @param {Issue[]} issues */
export function blame(issues) {
  for (const [{ name }, control] of controls) {
    control.ariaInvalid = String(issues.some(({ path }) => path.match(/^\$(?:\.|\[")([^.["]+)/)?.[1] === name));
  }
}

function build() {
  const { params = [], missing_key: missingKey = null } = pipelines.find(({ name }) => name === picker.value) ?? {};
  if (!isModelChosen) model.value = missingKey ? "local/default" : "";
  // The rest of the message is advice for the command line.
  const why = `${missingKey?.split(", or ")[0]}. Until then the embedded model runs, and its first run downloads it.`;
  fill(hint, ...(missingKey && !isModelChosen ? prose(why) : []));
  // Building the same form again would take the focus out of it.
  if (JSON.stringify(params) === JSON.stringify([...controls.keys()])) return;

  const earlier = new Map([...controls].map(([{ name }, input]) => [name, input]));
  controls = new Map(
    params.map((param) => {
      const input = earlier.get(param.name);
      const typed = input?.type === "file" ? "" : input?.value;
      return [param, param.files ? filePicker(param, input) : control(param, typed || param.sample)];
    }),
  );
  const labels = [...controls].map(([{ name, type, doc }, input]) =>
    el("label", "", el("span", "", el("b", "", name), ` ${type}`, doc && ` · ${doc}`), input),
  );
  fill(fields, ...labels);
}

/**
 * A script cannot choose a file, so the earlier picker stays if it can.
 * @param {Param} param
 * @param {HTMLElement | undefined} earlier
 */
function filePicker({ name, files }, earlier) {
  const multiple = files === "many";
  if (earlier instanceof HTMLInputElement && earlier.type === "file" && earlier.multiple === multiple) return earlier;
  return Object.assign(el("input"), { type: "file", name, multiple });
}

/**
 * @param {Param} param
 * @param {string | null} value
 */
function control({ name, type, choices, required, default: fallback }, value) {
  const absent = fallback ? `default: ${fallback}` : "left out";
  const isText = /^String\??$/.test(type);
  const isShort = /^(Integer|Number|Date|DateTime)\??$/.test(type);
  const example = type === "DateTime" ? "2026-01-31T09:30:00Z" : isText || isShort ? "" : "JSON";
  const input = choices.length ? el("select") : el(isShort ? "input" : "textarea");
  if (input instanceof HTMLSelectElement) {
    fill(input, !required && new Option(absent, ""), ...choices.map((choice) => new Option(choice, choice)));
  } else {
    input.placeholder = required ? example : absent;
    input.spellcheck = false;
  }
  if (input instanceof HTMLInputElement && /^Date\??$/.test(type)) input.type = "date";
  input.name = name;
  if (value !== null && (!choices.length || choices.includes(value))) input.value = value;
  return input;
}

picker.addEventListener("change", build);
model.addEventListener("input", () => {
  isModelChosen = true;
  build();
});
