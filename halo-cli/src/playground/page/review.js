// The Review tab: a batch's rows, with those that need attention first. The server holds the list, and the page shows
// one window of it, so that the size of a batch makes no difference here.

import { call } from "./api.js";
import { button, count, el, fill, find, isTyping, latestOnly, moment, prose } from "./dom.js";
import { recall, remember } from "./memory.js";
import { Row, unread } from "./row.js";

/** @typedef {{ id: number, name: string, pipeline: string, updated: string, labels: string, has_labels: boolean }} Batch */
/**
 * @typedef {object} Window
 * @property {{ position: number, concern: string, input: string, verdict: "accepted" | "changed" | null }[]} rows
 * @property {number} start The index of the first of `rows`.
 * @property {number} at The index of the chosen row.
 * @property {number} listed
 * @property {Record<string, number>} counts By concern.
 * @property {number} labelled
 * @property {boolean} is_finished
 * @property {string} file
 * @property {string} column
 */

/** @type {Record<string, string>} */
const TONES = { failed: "bad", flagged: "warn", corrected: "info", unfinished: "warn" };
const PAGE_OF_ROWS = 50;

const panel = find("review", HTMLElement);
const reviewNotice = find("review-notice", HTMLElement);
const batches = find("batches", HTMLSelectElement);
const concerns = find("concerns", HTMLSelectElement);
const list = find("rows", HTMLElement);
const detail = find("row", HTMLElement);

const load = latestOnly(reviewNotice);

/** @type {{ batch: string, only: string, at: number }} */
let place = { batch: "", only: "", at: 0 };
let listed = 0;
/** @type {Row | undefined} Absent while another is on its way, so that no key acts on a row that has not been seen. */
let row;

/** @param {{ afresh?: boolean, to_unlabelled?: boolean }} [how] */
function show(how = {}) {
  row = undefined;
  const hadFocus = detail.contains(document.activeElement);
  detail.inert = true;
  if (hadFocus) list.focus({ preventScroll: true });
  const { batch, only, at } = place;
  const query = Object.entries({ ...how, ...(only && { only }), at }).map((pair) => pair.join("="));
  const request = call(`batches/${batch}/rows?${query.join("&")}`).then(async (/** @type {Window} */ window) => {
    const position = window.rows[window.at - window.start]?.position;
    return { window, position, stored: position && (await call(`batches/${batch}/rows/${position}`)) };
  });
  return load(request, ({ window, position, stored }) => {
    [place.at, listed] = [window.at, window.listed];
    remember(["review"], place);
    fill(reviewNotice);
    drawProgress(window);
    drawList(window);
    const onSaved = (/** @type {boolean} */ movesOn) => (movesOn ? go(place.at + 1) : show());
    row = stored && !stored.unread ? new Row(batch, position, stored, onSaved) : undefined;
    fill(detail, ...(row?.parts ?? (stored ? unread(position, stored.unread) : [el("p", "empty", "There is no such row.")])));
    detail.inert = false;
  });
}

/** @param {number} at */
function go(at) {
  place.at = Math.max(0, Math.min(at, listed - 1));
  return show();
}

/** @param {Window} window */
function drawProgress({ counts, labelled, is_finished: isFinished, file, column }) {
  const total = Object.values(counts).reduce((sum, number) => sum + number, 0);
  const kinds = Object.entries({ ...(place.only && { [place.only]: 0 }), ...counts });
  const options = kinds.map(([kind, number]) => new Option(`${number.toLocaleString("en")} ${kind}`, kind));
  fill(concerns, new Option(`All ${count(total, "row")}`, ""), ...options);
  concerns.value = place.only;
  const where = el("span", "soft", "Saved in ", el("code", "", file), ", under ", el("code", "", column));
  fill(
    find("progress", HTMLElement),
    el("b", "", `${labelled.toLocaleString("en")} of ${total.toLocaleString("en")} labelled`),
    Object.assign(el("progress"), { max: total, value: labelled, ariaLabel: "Rows labelled" }),
    !isFinished && el("span", "chip warn", "the batch has not finished"),
    where,
  );
}

/** @param {Window} window */
function drawList({ rows, start, at, listed }) {
  const items = rows.map(({ position, concern, input, verdict }, offset) => {
    const item = el(
      "li",
      verdict ?? "",
      el("span", "number", position.toLocaleString("en")),
      el("span", "input", input),
      concern !== "clean" && el("span", `chip ${TONES[concern] ?? ""}`, concern),
      Object.assign(el("span", "verdict", verdict && (verdict === "accepted" ? "✓" : "✎")), { title: verdict ?? "" }),
    );
    item.addEventListener("click", () => go(start + offset));
    const ariaLabel = `Row ${position}, ${concern}, ${verdict ?? "no label"}: ${input}`;
    return Object.assign(item, { id: `row-${position}`, role: "option", ariaLabel, ariaSelected: String(start + offset === at) });
  });
  fill(list, ...items);
  const chosen = items[at - start];
  list.setAttribute("aria-activedescendant", chosen?.id ?? "");
  if (chosen) list.scrollTop = Math.max(chosen.offsetTop + chosen.offsetHeight - list.clientHeight, Math.min(list.scrollTop, chosen.offsetTop));

  const turner = (/** @type {number} */ to, /** @type {string} */ sign, /** @type {string} */ ariaLabel) =>
    Object.assign(button("quiet", () => go(to), sign), { ariaLabel, ariaDisabled: String(to < 0 || to >= listed), tabIndex: -1 });
  const range = [start + 1, start + rows.length].map((number) => number.toLocaleString("en")).join("–");
  fill(
    find("pager", HTMLElement),
    turner(start - PAGE_OF_ROWS, "‹", "Earlier rows"),
    listed ? `${range} of ${listed.toLocaleString("en")}` : "No rows",
    turner(start + rows.length, "›", "Later rows"),
  );
}

/** @param {Batch[]} all */
function offerBatches(all) {
  for (const id of ["review-bar", "desk", "review-keys"]) find(id, HTMLElement).hidden = !all.length;
  if (!all.length) {
    const advice = "No batch is stored yet. One that is run with `halo run FILE --input ROWS --output OUT` will be listed here.";
    return fill(reviewNotice, el("p", "empty", ...prose(advice)));
  }
  const kept = recall("review");
  place = all.some(({ id }) => String(id) === kept?.batch) ? kept : { batch: String(all[0].id), only: "", at: 0 };
  fill(batches, ...all.map(({ id, name, pipeline, updated }) => new Option(`${name} · ${pipeline} · ${moment(updated)}`, String(id))));
  batches.value = place.batch;
  return show({ afresh: true });
}

/** @type {Record<string, () => unknown>} These may be held down. */
const MOVES = {
  arrowdown: () => go(place.at + 1),
  j: () => go(place.at + 1),
  arrowup: () => go(place.at - 1),
  k: () => go(place.at - 1),
  pagedown: () => go(place.at + PAGE_OF_ROWS),
  pageup: () => go(place.at - PAGE_OF_ROWS),
};

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  a: () => row?.save(),
  e: () => row?.edit(),
  u: () => row?.unlabel(),
  n: () => {
    place.at = (place.at + 1) % Math.max(1, listed);
    return show({ to_unlabelled: true });
  },
};

/**
 * @param {KeyboardEvent} event
 * @returns {(() => unknown) | false | undefined}
 */
function actionFor({ key, target, shiftKey, ctrlKey, metaKey, altKey, isComposing }) {
  const element = target instanceof Element ? target : document.body;
  if (isTyping(element)) {
    if (!detail.contains(element) || isComposing) return false;
    return key === "Escape" ? () => list.focus() : key === "Enter" && !shiftKey && ACTIONS.a;
  }
  if (ctrlKey || metaKey || altKey) return false;
  if (element === list && key === "Enter") return ACTIONS.e;
  if (element === list && (key === "Home" || key === "End")) return () => go(key === "Home" ? 0 : listed);
  // In the source, the arrows scroll.
  const isScrolling = key.length > 1 && element.closest(".sources");
  return !isScrolling && (MOVES[key.toLowerCase()] ?? ACTIONS[key.toLowerCase()]);
}

addEventListener("keydown", (event) => {
  const action = !panel.hidden && place.batch && actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || Object.values(MOVES).includes(action)) return action();
});
panel.addEventListener("shown", () => load(call("batches"), offerBatches));
batches.addEventListener("change", () => {
  place = { batch: batches.value, only: "", at: 0 };
  return show({ afresh: true });
});
concerns.addEventListener("change", () => {
  place = { ...place, only: concerns.value, at: 0 };
  return show();
});
