// The Repair tab: what each setting makes of one reply. No model is called.

import { call } from "./api.js";
import { compare } from "./compare.js";
import { button, count, debounced, el, fill, find, latestOnly, offer } from "./dom.js";
import { recall, remember } from "./memory.js";
import * as program from "./program.js";
import { select } from "./tabs.js";

/** @import { Reply } from "./compare.js" */
/** @typedef {{ run: string, seq: number, name: string }} Stored The type that a run held a reply to. */

const reply = find("reply", HTMLTextAreaElement);
const type = find("type", HTMLSelectElement);
const settings = find("settings", HTMLElement);
const repaired = find("repaired", HTMLElement);
const panel = find("repair", HTMLElement);

const load = latestOnly(repaired, () => fill(settings));

/** @type {Stored | null} */
let stored = null;
/** @type {string[]} Those of the latest text that had no error. */
let types = [];

const keep = () => remember(["repair", program.original().name], { text: reply.value, type: type.value, stored });

const refresh = debounced(() => {
  if (panel.hidden) return;
  const expected = type.value === stored?.name ? stored : { draft: program.draft(), name: type.value };
  return load(reply.value ? call("decode", { reply: reply.value, expected }) : [], draw);
});

/** @param {{ rule: string, reply: Reply }[]} attempts */
function draw(attempts) {
  const choose = (/** @type {number} */ chosen) => {
    buttons.forEach((choice, index) => (choice.ariaPressed = String(index === chosen)));
    fill(repaired, ...compare(attempts[chosen].reply));
  };
  const buttons = attempts.map(({ rule, reply: { error, changes, unlisted_changes: unlisted } }, index) => {
    const outcome = error ? "refused" : changes.length ? count(changes.length + unlisted, "repair") : "valid";
    return button("", () => choose(index), el("code", "", rule), el("span", `chip ${error ? "bad" : "good"}`, outcome));
  });
  fill(settings, ...buttons);
  if (!attempts.length) return fill(repaired, el("p", "empty", "Paste a reply to try every setting on it."));
  const smallest = attempts.findIndex(({ reply }) => !reply.error);
  choose(smallest < 0 ? attempts.length - 1 : smallest);
}

/** @param {string | null} [preferred] */
const offerTypes = (preferred) => offer(type, stored ? [stored.name, ...types] : types, preferred);

/**
 * @param {Reply} tried
 * @param {string} run
 * @param {number} seq
 */
export function tryReply(tried, run, seq) {
  stored = { run, seq, name: `${tried.type ?? "Any"}, as in that run` };
  reply.value = tried.text;
  offerTypes();
  type.value = stored.name;
  keep();
  select("repair");
  reply.focus();
}

program.changes.addEventListener("opened", () => {
  const kept = recall("repair", program.original().name);
  [reply.value, stored, types] = [kept?.text ?? program.original().reply, kept?.stored ?? null, []];
  fill(type);
});
program.changes.addEventListener("checked", () => {
  const { pipelines = [], main } = program.outline ?? {};
  types = program.outline?.types ?? types;
  offerTypes(recall("repair", program.original().name)?.type || pipelines.find(({ name }) => name === main)?.returns);
  refresh();
});
for (const control of [reply, type]) {
  control.addEventListener("input", () => {
    keep();
    refresh();
  });
}
panel.addEventListener("shown", refresh);
