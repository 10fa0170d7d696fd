// Shows a raw reply beside what became of it, with each repair and each failing path marked.

import { el, prose } from "./dom.js";
import { locate } from "./locate.js";

/** @import { Change, Failure } from "./api.js" */
/** @import { Child, Tone } from "./dom.js" */
/** @typedef {{ path: string, tone: Tone, text: string }} Note */
/** @typedef {{ text: string, changes: Change[], error?: Failure }} Reply */

/** @type {Record<string, string>} */
const PHRASES = {
  prose: "prose around it",
  StrToInt: "string to Integer",
  StrToFloat: "string to Number",
  StrToBool: "string to Boolean",
  StrToEnum: "string to enum member",
  StrToJson: "string to JSON",
  python_literal: "Python literal",
};

/** @param {string} transform */
export const phrase = (transform) => PHRASES[transform] ?? transform.replaceAll("_", " ");

/**
 * @param {string} text
 * @param {Note[]} notes
 */
function marked(text, notes) {
  const block = el("pre");
  block.tabIndex = 0;
  const places = notes.length ? locate(text) : new Map();
  // A field that is missing is marked at the bracket of the object that lacks it.
  const placeOf = (/** @type {string} */ path) =>
    places.get(path) ?? places.get(path.replace(/(\.\w+|\[("(?:[^"\\]|\\.)*"|\d+)\])$/, ""));
  const marks = notes.flatMap((note) => {
    const [start, end] = (note.path !== "$" && placeOf(note.path)) || [];
    return start === undefined ? [] : [{ ...note, start, end: "[{".includes(text[start]) ? start + 1 : end }];
  });
  const [first, last] = places.get("$") ?? [0, text.length];
  let at = first;
  block.append(el("span", "aside", text.slice(0, first)));
  for (const { start, end, tone, path, text: why } of marks.sort((one, other) => one.start - other.start)) {
    if (start < at) continue;
    const mark = el("mark", tone, text.slice(start, end));
    mark.title = `${path}: ${why}`;
    block.append(text.slice(at, start), mark);
    at = end;
  }
  block.append(text.slice(at, last), el("span", "aside", text.slice(Math.max(at, last))));
  return block;
}

/**
 * @param {Tone} tone
 * @param {Child[]} caption
 * @param {Node} content
 */
const pane = (tone, caption, content) => el("figure", "pane", el("figcaption", tone, ...caption), content);

/**
 * @param {Reply | undefined} reply
 * @param {{ output?: string | null, error?: Failure | null, caption?: string }} result With a caption, the output
 *   is not just the reply made valid.
 * @param {Child} [action] Goes beside the reply's caption.
 */
export function compare(reply, { output, error, caption }, action) {
  const failure = reply?.error ?? error;
  /** @type {Note[]} */
  const repairs = (reply?.changes ?? []).map(({ path, transform }) => ({ path, tone: "warn", text: phrase(transform) }));
  /** @type {Note[]} */
  const issues = (failure?.issues ?? []).map(({ path, expected, found }) => ({
    path,
    tone: "bad",
    text: `expected ${expected}, found ${found}`,
  }));

  const panes = [reply && pane("", ["Raw reply", action], marked(reply.text, reply.error ? [...issues, ...repairs] : repairs))];
  if (failure) {
    const help = failure.help && el("p", "soft", ...prose(failure.help));
    panes.push(pane("bad", [failure.type], el("div", "problem", el("p", "", ...prose(failure.message)), help)));
  } else if (typeof output === "string") {
    panes.push(pane("good", [caption ?? "Validated value"], marked(output, caption ? [] : repairs)));
  }
  const notes = [...issues, ...repairs].map(({ path, tone, text }) =>
    el("li", tone, path !== "$" && el("code", "", path), ...prose(text)),
  );
  return [el("div", "pair", ...panes), notes.length > 0 && el("ul", "notes", ...notes)];
}
