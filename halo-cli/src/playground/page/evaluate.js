// The Evaluate tab: runs the program on a review's labels, opens saved results, and chooses the two that are compared.

import { call, follow, send } from "./api.js";
import { complaint, download, el, fill, find, joined, latestOnly, onDrop, onPress, prose } from "./dom.js";
import { recall, remember } from "./memory.js";
import { draft } from "./program.js";
import { sideBySide } from "./scores.js";

/** @import { Batch } from "./review.js" */
/** @import { Entry } from "./scores.js" */

const panel = find("evaluate", HTMLElement);
const labels = find("labels", HTMLSelectElement);
const candidate = find("candidate", HTMLInputElement);
const measure = find("measure", HTMLButtonElement);
const stop = find("stop", HTMLButtonElement);
const saved = find("saved", HTMLInputElement);
const evaluateNotice = find("evaluate-notice", HTMLElement);
const sides = [find("side-a", HTMLSelectElement), find("side-b", HTMLSelectElement)];
const scores = find("scores", HTMLElement);

const load = latestOnly(scores);

/** @type {{ origin: string, entry: Entry }[]} */
let results = [];
/** @type {AbortController | undefined} */
let running;

const EMPTY =
  "Label some rows under Review, and evaluate the program on them. Or drop files here that `halo eval --json` wrote. " +
  "Any two results can stand side by side.";

/** @param {boolean} [showsNewest] */
function refresh(showsNewest) {
  return load(Promise.all([call("evaluations"), call("batches")]), (/** @type {[typeof results, Batch[]]} */ [all, batches]) => {
    results = all;
    const chosen = labels.value || recall("review")?.batch;
    const labelled = batches.filter((batch) => batch.has_labels);
    fill(labels, ...labelled.map(({ id, labels }) => new Option(labels, String(id), false, String(id) === chosen)));
    if (!labelled.length) fill(labels, new Option("No batch has labels yet", ""));
    showRunning();

    find("sides", HTMLElement).hidden = !results.length;
    if (!results.length) return fill(scores, el("p", "empty", ...prose(EMPTY)));
    const options = () =>
      results.map(({ origin, entry }, index) => new Option(`${index + 1}. ${joined(entry.name, entry.model, origin)}`, String(index)));
    fill(sides[0], ...options());
    fill(sides[1], new Option("None", ""), ...options());
    /** @type {string[] | null} */
    const kept = showsNewest ? null : recall("sides");
    const pair = kept?.every((index) => Number(index) < results.length) ? kept : newestPair();
    sides.forEach((side, index) => (side.value = pair[index]));
    return compare();
  });
}

/** The newest result, after the one before it of the same evaluation. */
function newestPair() {
  const last = results.length - 1;
  const earlier = results.findLastIndex(({ entry }, index) => index < last && entry.name === results[last].entry.name);
  return earlier < 0 ? [String(last), ""] : [String(earlier), String(last)];
}

function compare() {
  const [a, b] = sides.map(({ value }) => value);
  remember(["sides"], [a, b]);
  const keep = (/** @type {string} */ index) => () =>
    send(`evaluations/${index}`)
      .then(async (response) => download(`${results[Number(index)].entry.name}.json`, await response.blob()))
      .catch((error) => fill(evaluateNotice, complaint(error)));
  const shown = [a, b].filter(Boolean).map((index) => ({ entry: results[Number(index)].entry, keep: keep(index) }));
  return load(b ? call(`evaluations/${b}/against/${a}`) : null, (comparison) => fill(scores, ...sideBySide(shown, comparison)));
}

function showRunning() {
  measure.ariaDisabled = String(Boolean(running) || !labels.value);
  stop.hidden = !running;
}

onPress(measure, async () => {
  const { signal } = (running = new AbortController());
  showRunning();
  const [bar, done] = [Object.assign(el("progress"), { ariaLabel: "Rows evaluated" }), el("span", "soft", "Reading the rows")];
  fill(evaluateNotice, el("p", "row working", bar, done));
  const body = { ...draft(), batch: Number(labels.value), model: candidate.value.trim() || null };
  try {
    const hear = (/** @type {import("./api.js").RunEvent} */ event) => {
      if (event.event !== "progress") return;
      Object.assign(bar, { max: event.total, value: event.done });
      done.textContent = `${event.done} of ${event.total} rows`;
    };
    await follow("evaluations", body, hear, signal);
    fill(evaluateNotice);
    await refresh(true);
  } catch (error) {
    const stopped = "Stopped. The replies so far are cached, so evaluating again pays only for the rest.";
    fill(evaluateNotice, signal.aborted ? el("p", "soft", stopped) : complaint(error));
  }
  running = undefined;
  showRunning();
});

/** @param {File[]} files */
async function openSaved(files) {
  fill(evaluateNotice);
  for (const file of files) {
    await call(`evaluations/saved?name=${encodeURIComponent(file.name)}`, file).catch((error) => evaluateNotice.append(complaint(error)));
  }
  await refresh(true);
}

onPress(stop, () => running?.abort());
onDrop(panel, openSaved);
saved.addEventListener("change", async () => {
  await openSaved([...(saved.files ?? [])]);
  saved.value = "";
});
sides.forEach((side) => side.addEventListener("change", compare));
panel.addEventListener("shown", () => refresh());
addEventListener("beforeunload", (event) => running && event.preventDefault());
