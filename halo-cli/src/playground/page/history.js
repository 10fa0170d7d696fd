// The Past runs tab: the newest tasks in the store, whatever started them.

import { call } from "./api.js";
import { button, dollars, duration, el, fill, find, statusChip, table } from "./dom.js";
import { open } from "./run.js";
import { select } from "./tabs.js";

/** @import { Task } from "./api.js" */

const panel = find("history", HTMLElement);

/** @param {string} id */
async function reopen(id) {
  await open(id);
  select("run");
  find("tab-run", HTMLElement).focus();
}

panel.addEventListener("shown", async () => {
  /** @type {Task[]} */
  const tasks = await call("runs");
  const rows = tasks.map(({ run, pipeline, status, created, updated, usage }) => [
    button("link", () => reopen(run), pipeline),
    statusChip(status),
    new Date(created).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }),
    duration(Date.parse(updated) - Date.parse(created)),
    String(usage.input_tokens + usage.output_tokens),
    dollars(usage.cost),
  ]);
  const headings = ["Pipeline", "Status", "Started", "Took", "Tokens", "Cost"];
  fill(panel, rows.length ? table(headings, rows) : el("p", "empty", "Nothing has run yet."));
});
