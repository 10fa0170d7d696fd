// The Repair tab: what each setting makes of one reply. No model is called.

import { call } from "./api.js";
import { compare } from "./compare.js";
import { button, count, debounced, el, fill, find, offer } from "./dom.js";
import { select } from "./tabs.js";

/** @import { Change, Draft, Failure, Outline } from "./api.js" */
/** @typedef {{ rule: string, output: string | null, error: Failure | null, changes: Change[] }} Attempt */

const reply = find("reply", HTMLTextAreaElement);
const type = find("type", HTMLSelectElement);
const settings = find("settings", HTMLElement);
const repaired = find("repaired", HTMLElement);
const panel = find("repair", HTMLElement);

/** @type {Draft | undefined} The last program that had no errors. */
let draft;

const refresh = debounced(async (isLatest) => {
  if (panel.hidden) return;
  if (!draft || !reply.value) {
    fill(settings);
    return fill(repaired, el("p", "empty", draft ? "Paste a reply to try every setting on it." : "The program has errors."));
  }
  const text = reply.value;
  /** @type {Attempt[]} */
  const attempts = await call("decode", { ...draft, type: type.value, reply: text });
  if (!isLatest()) return;
  const choose = (/** @type {number} */ chosen) => {
    buttons.forEach((choice, index) => (choice.ariaPressed = String(index === chosen)));
    const { changes, output, error } = attempts[chosen];
    fill(repaired, ...compare({ text, changes, error: error ?? undefined }, { output }));
  };
  const buttons = attempts.map(({ rule, error, changes }, index) => {
    const outcome = error ? "refused" : changes.length ? count(changes.length, "repair") : "valid";
    return button("", () => choose(index), el("code", "", rule), el("span", `chip ${error ? "bad" : "good"}`, outcome));
  });
  fill(settings, ...buttons);
  const smallest = attempts.findIndex(({ error }) => !error);
  choose(smallest < 0 ? attempts.length - 1 : smallest);
});

/** @param {string} sample */
export function clear(sample) {
  draft = undefined;
  reply.value = sample;
  fill(type);
}

/**
 * @param {Draft} checked
 * @param {Outline} outline
 */
export function describe(checked, { types, pipelines, main }) {
  draft = checked;
  offer(type, types, pipelines.find(({ name }) => name === main)?.returns);
  refresh();
}

/** @param {string} text */
export function tryReply(text) {
  reply.value = text;
  select("repair");
  reply.focus();
}

reply.addEventListener("input", refresh);
type.addEventListener("change", refresh);
panel.addEventListener("shown", refresh);
