// Shows a raw reply beside what became of it. The server says where each repair and each issue lies.

import { count, el, marked, pane, problem } from "./dom.js";

/** @import { Failure, Range } from "./api.js" */
/** @import { Child } from "./dom.js" */
/**
 * @typedef {object} Reply
 * @property {string} text
 * @property {Range | null} answer
 * @property {{ path: string, transform: string, range: Range | null, value_range: Range | null }[]} changes
 * @property {number} unlisted_changes
 * @property {Failure | null} error
 * @property {(Range | null)[]} issue_ranges One for each issue of the error.
 * @property {string | null} value
 * @property {string | null} type
 */

const NOTES_LISTED = 24;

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
 * @param {Reply} reply
 * @param {Child} [action] Goes beside the reply's caption.
 */
export function compare({ text, answer, changes, unlisted_changes: unlisted, error, issue_ranges: ranges, value, type }, action) {
  const repairs = changes.map((change) => ({ ...change, tone: "warn", title: `${change.path}: ${phrase(change.transform)}` }));
  const issues = (error?.issues ?? []).map(({ path, expected }, index) => ({
    range: ranges[index],
    tone: "bad",
    title: `${path}: expected ${expected}`,
  }));
  const conversions = repairs.map((repair) => ({ ...repair, range: repair.value_range }));
  const outcome = error
    ? pane("bad", [error.type], problem(error))
    : value !== null && pane("good", [type ? "Validated value" : "Value, of no declared type"], marked(value, conversions));
  const notes = changes
    .slice(0, NOTES_LISTED)
    .map(({ path, transform }) => el("li", "warn", path !== "$" && el("code", "", path), phrase(transform)));
  const more = changes.length + unlisted - notes.length;
  if (more > 0) notes.push(el("li", "warn", `and ${count(more, "more repair")}`, unlisted > 0 && `, ${unlisted} of them not marked`));
  return [
    el("div", "pair", pane("", ["Raw reply", action], marked(text, [...issues, ...repairs], answer)), outcome),
    notes.length > 0 && el("ul", "notes", ...notes),
  ];
}
