// The editor, which is CodeMirror. Colours and diagnostics come from the server's own lexer and checker.

// In a browser this path is `/codemirror/bundle.js`, because nothing lies above the root.
import * as cm from "../../../codemirror/bundle.js";
import { button, count, el, fill, find, prose } from "./dom.js";

/** @import { Analysis, Diagnostic } from "./api.js" */
/** @typedef {ReturnType<typeof cm.Decoration.set>} Marks */

const DIAGNOSTICS_LISTED = 100;

const problems = find("diagnostics", HTMLElement);

/** Hears `edited`. */
export const changes = new EventTarget();

/** @type {ReturnType<typeof cm.StateEffect.define<Marks>>} */
const setMarks = cm.StateEffect.define();
// Until the server has answered, the old colours move with the text around the edit.
const marks = cm.StateField.define({
  create: () => cm.Decoration.none,
  update: (old, { effects, changes }) => effects.find((effect) => effect.is(setMarks))?.value ?? old.map(changes),
  provide: (field) => cm.EditorView.decorations.from(field),
});

const extensions = [
  marks,
  cm.lineNumbers(),
  cm.highlightActiveLineGutter(),
  cm.highlightSpecialChars(),
  cm.history(),
  cm.bracketMatching(),
  cm.search({ top: true }),
  cm.indentService.of((context, position) => {
    const { text, from } = context.lineAt(position, -1);
    return context.lineIndent(from, -1) + (/[{:]\s*$/.test(text) ? context.unit : 0);
  }),
  // Ctrl+Enter runs the pipeline, and Tab is left to move the focus.
  cm.keymap.of([...cm.defaultKeymap.filter(({ key }) => key !== "Mod-Enter"), ...cm.historyKeymap, ...cm.searchKeymap]),
  cm.EditorView.lineWrapping,
  cm.EditorView.cspNonce.of(find("nonce", HTMLMetaElement).content),
  cm.EditorView.contentAttributes.of({ "aria-label": "Source" }),
  cm.EditorView.updateListener.of(({ docChanged }) => docChanged && changes.dispatchEvent(new Event("edited"))),
];
const view = new cm.EditorView({ parent: find("editor", HTMLElement), extensions });

/** @type {Map<string, cm.EditorState>} Each program has its own text, caret and history of undo. */
const states = new Map();
let opened = "";

export const text = () => view.state.doc.toString();

/**
 * @param {string} name
 * @param {string} source Its text, if it has not been open before.
 */
export function open(name, source) {
  states.set(opened, view.state);
  opened = name;
  view.setState(states.get(name) ?? cm.EditorState.create({ doc: source, extensions }));
  fill(problems);
}

/**
 * Replaces the whole text in one step that can be undone. The caret keeps as many visible characters before it as it
 * had, which after formatting is the same place.
 * @param {string} replacement
 */
export function replace(replacement) {
  const old = text();
  let [start, anchor] = [0, 0];
  while (start < old.length && old[start] === replacement[start]) start++;
  let visible = old.slice(0, view.state.selection.main.head).replace(/\s/g, "").length;
  for (; visible > 0 && anchor < replacement.length; anchor++) if (/\S/.test(replacement[anchor])) visible--;
  const changes = { from: start, to: old.length, insert: replacement.slice(start) };
  view.dispatch({ changes, selection: { anchor }, annotations: cm.isolateHistory.of("full") });
}

export const focus = () => view.focus();

/** @param {Analysis} analysis Of the text as it is now. */
export function annotate({ highlights, diagnostics }) {
  const colours = highlights.map(([start, end, kind]) => ({ start, end, spec: { class: kind } }));
  const underlines = diagnostics.flatMap(({ range, severity, message }) => {
    // What is missing has no width, so the character before it takes the mark.
    const spec = { class: severity, attributes: { title: message } };
    return range ? [{ start: Math.max(0, Math.min(range[0], range[1] - 1)), end: range[1], spec }] : [];
  });
  const all = [...colours, ...underlines].filter(({ start, end }) => start < end);
  const ranges = all.map(({ start, end, spec }) => cm.Decoration.mark(spec).range(start, end));
  view.dispatch({ effects: setMarks.of(cm.Decoration.set(ranges, true)) });
  const more = diagnostics.length - DIAGNOSTICS_LISTED;
  fill(
    problems,
    ...diagnostics.slice(0, DIAGNOSTICS_LISTED).map(describe),
    more > 0 && el("li", "warn", count(more, "more problem")),
    !diagnostics.length && el("li", "good", "No problems"),
  );
}

/** @param {string} reason */
export const unchecked = (reason) => fill(problems, el("li", "warn", `Not checked. ${reason}`));

/** @param {Diagnostic} diagnostic */
function describe({ severity, code, message, help, range, elsewhere, fix }) {
  const checked = view.state.doc;
  /** @param {{ selection?: { anchor: number, head: number }, changes?: { from: number, to: number, insert: string } }} change */
  const applying = (change) => () => {
    if (view.state.doc === checked) view.dispatch({ ...change, scrollIntoView: true });
    view.focus();
  };
  return el(
    "li",
    severity === "Error" ? "bad" : "warn",
    range && button("link", applying({ selection: { anchor: range[0], head: range[1] } }), `line ${checked.lineAt(range[0]).number}`),
    elsewhere && el("span", "soft", elsewhere),
    el("span", "", ...prose(message), el("span", "soft", ...prose(help ? ` · ${help} (${code})` : ` (${code})`))),
    fix && button("link", applying({ changes: { from: fix[0], to: fix[1], insert: fix[2] } }), "Fix"),
  );
}
