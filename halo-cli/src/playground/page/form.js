// The form that is made from a pipeline's parameters. The server reads each text by its parameter's type.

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

export function read() {
  const given = [...controls].filter(([{ required, type }, { value }]) => value || (required && type === "String"));
  return {
    pipeline: picker.value,
    model: model.value.trim() || null,
    fields: Object.fromEntries(given.map(([{ name }, { value }]) => [name, value])),
  };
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

  const typed = new Map([...controls].map(([{ name }, { value }]) => [name, value]));
  controls = new Map(params.map((param) => [param, control(param, typed.get(param.name) || param.sample)]));
  const labels = [...controls].map(([{ name, type, doc }, input]) =>
    el("label", "", el("span", "", el("b", "", name), ` ${type}`, doc && ` · ${doc}`), input),
  );
  fill(fields, ...labels);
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
