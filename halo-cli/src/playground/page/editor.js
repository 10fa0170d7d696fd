// The editor. Colours and diagnostics come from the server's own lexer and checker.

import { button, el, fill, find, prose } from "./dom.js";

/** @import { Analysis, Diagnostic, Highlight } from "./api.js" */

export const source = find("source", HTMLTextAreaElement);
const painted = find("painted", HTMLElement);
const problems = find("diagnostics", HTMLElement);

/** The text that is painted now. */
let text = "";
/** @type {Highlight[]} */
let marks = [];

/** @param {string} replacement */
export function load(replacement) {
  source.value = replacement;
  text = source.value;
  marks = [];
  paint();
}

/**
 * Replaces a range as typing would, so that it can be undone.
 * @param {number} start
 * @param {number} end
 * @param {string} replacement
 */
export function edit(start, end, replacement) {
  source.focus({ preventScroll: true });
  source.setSelectionRange(start, end);
  // The browser reports each line as an edit of its own, and each would paint the whole text.
  const hush = (/** @type {Event} */ event) => event.stopPropagation();
  addEventListener("input", hush, true);
  document.execCommand("insertText", false, replacement);
  removeEventListener("input", hush, true);
  source.dispatchEvent(new Event("input"));
}

/** @param {Analysis} analysis */
export function annotate({ highlights, diagnostics }) {
  marks = [...highlights];
  for (const { range, severity } of diagnostics) {
    // What is missing has no width, so the character before it takes the mark.
    if (range) marks.push([Math.max(0, Math.min(range[0], range[1] - 1)), range[1], severity]);
  }
  paint();
  fill(problems, ...(diagnostics.length ? diagnostics.slice(0, 100).map(describe) : [el("li", "good", "No problems")]));
}

/** @param {Diagnostic} diagnostic */
function describe({ severity, code, message, help, range, elsewhere, fix }) {
  const checked = text;
  const select = () => {
    source.focus({ preventScroll: true });
    source.setSelectionRange(range?.[0] ?? 0, range?.[1] ?? 0);
    painted.children[line - 1]?.scrollIntoView({ block: "center" });
  };
  const line = text.slice(0, range?.[0]).split("\n").length;
  return el(
    "li",
    severity === "Error" ? "bad" : "warn",
    range && button("link", select, `line ${line}`),
    elsewhere && el("span", "soft", elsewhere),
    el("span", "", ...prose(message), el("span", "soft", ...prose(help ? ` · ${help} (${code})` : ` (${code})`))),
    fix && button("link", () => checked === source.value && edit(...fix), "Fix"),
  );
}

function paint() {
  const classes = new Array(text.length).fill("");
  for (const [start, end, kind] of marks) {
    for (let at = start; at < end; at++) classes[at] += ` ${kind}`;
  }
  const lines = new DocumentFragment();
  let at = 0;
  for (const { length } of text.split("\n")) {
    const line = lines.appendChild(el("div"));
    for (const end = at + length; at < end; ) {
      const start = at;
      while (at < end && classes[at] === classes[start]) at++;
      line.append(el("span", classes[start], text.slice(start, at)));
    }
    at++;
  }
  fill(painted, lines);
}

// Until the server has answered, the old colours move with the text around the edit.
source.addEventListener("input", () => {
  const growth = source.value.length - text.length;
  let same = 0;
  while (same < text.length && text[same] === source.value[same]) same++;
  const move = (/** @type {number} */ at) => (at < same ? at : Math.max(same, at + growth));
  marks = marks.map(([start, end, kind]) => [move(start), move(end), kind]);
  text = source.value;
  paint();
});

// Tab is left to move the focus, so a new line takes the indent of the last.
source.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
  event.preventDefault();
  const line = source.value.slice(0, source.selectionStart).split("\n").at(-1) ?? "";
  const indent = (line.match(/^\s*/)?.[0] ?? "") + (/[{:]$/.test(line) ? "  " : "");
  edit(source.selectionStart, source.selectionEnd, `\n${indent}`);
});
