// The Past runs tab: the newest tasks in the store, whatever started them. A batch's rows are in Review instead.

import { call } from "./api.js";
import { button, dollars, el, fill, find, latestOnly, moment, prose, runId, statusChip, table, took } from "./dom.js";
import { open } from "./run.js";
import { select } from "./tabs.js";

/** @import { Task } from "./api.js" */
/** @typedef {{ runs: { task: Task, input: string, file: string }[], has_more: boolean }} Listing */

const STEP = 50;
const REFRESH_MS = 2000;

const panel = find("history", HTMLElement);
let limit = STEP;
/** Drawing the same list again would take the focus out of it. */
let drawn = "";
const load = latestOnly(panel, () => (drawn = ""));

/** @param {string} id */
function reopen(id) {
  select("run");
  find("tab-run", HTMLElement).focus();
  open(id);
}

/** @param {Listing} listing */
function draw(listing) {
  const state = JSON.stringify([listing, listing.runs.map(({ task }) => took(task))]);
  if (state === drawn) return;
  drawn = state;
  const rows = listing.runs.map(({ task, input, file }) => [
    el(
      "div",
      "",
      Object.assign(button("link", () => reopen(task.run), task.pipeline), { id: `run-${task.run}` }),
      el("p", "soft", file),
    ),
    statusChip(task.status),
    el("div", "clipped", input, task.error && el("p", "soft bad", ...prose(`${task.error.type}: ${task.error.message}`))),
    moment(task.created),
    took(task),
    String(task.usage.input_tokens + task.usage.output_tokens),
    dollars(task.usage.cost),
    runId(task.run),
  ]);
  const showMore = () => {
    limit += STEP;
    return refresh();
  };
  const focused = panel.contains(document.activeElement) && document.activeElement?.id;
  const headings = ["Pipeline", "Status", "Input", "Started", "Took", "Tokens", "Cost", "Run"];
  fill(
    panel,
    rows.length ? table(headings, rows) : el("p", "empty", "Nothing has run yet. The rows of batches are under Review."),
    listing.has_more && el("p", "", Object.assign(button("", showMore, "Show older runs"), { id: "older" })),
  );
  if (focused) (document.getElementById(focused) ?? panel).focus({ preventScroll: true });
}

const refresh = () => load(call(`runs?limit=${limit}`), draw);
panel.addEventListener("shown", refresh);
setInterval(() => panel.hidden || refresh(), REFRESH_MS);
