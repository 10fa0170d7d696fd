// The Health tab: the report of `halo health-check`, with its trend as charts.

import { call } from "./api.js";
import { chart, sum } from "./chart.js";
import { count, dollars, el, fill, find, joined, latestOnly, moment, notice, percent, problem, table } from "./dom.js";

/** @import { Task } from "./api.js" */
/** @import { Series } from "./chart.js" */
/** @typedef {Record<string, number>} Tally */
/**
 * @typedef {object} Figures
 * @property {number} replies
 * @property {number} coercion_rate
 * @property {number} rejection_rate
 * @property {Tally} fault_errors
 * @property {number | null} cost
 * @property {number} unpriced
 */
/**
 * @typedef {object} Bucket
 * @property {string} start
 * @property {string} end
 * @property {number} replies
 * @property {number} coercions
 * @property {number} rejections
 * @property {number} repaired_rejections
 * @property {Tally} stages
 * @property {Record<string, Tally>} step_stages
 * @property {Record<string, Tally>} model_stages
 */
/** @typedef {{ name: string, earlier_rate: number, later_rate: number }} Rise */
/**
 * @typedef {object} Report
 * @property {Figures & { runs: number, failure_rate: number, errors: Tally }} totals
 * @property {(Figures & { step: string, file: string })[]} steps
 * @property {{ file: string, step: string, rule: string, reason: string }[]} recommendations
 * @property {{ bucket_seconds: number, buckets: Bucket[], rising: Record<string, Rise | null> }} trend
 */

const STAGES = ["extract", "tolerant", "repair", "semantic"];
const NAMED_SERIES = 4;

const period = find("period", HTMLSelectElement);
const target = find("report", HTMLElement);

const load = latestOnly(target);

/** @param {Tally} tally */
const counted = (tally) => Object.entries(tally).map(([name, number]) => `${number} ${name}`).join(", ");

/**
 * The largest few by name, and the rest together.
 * @param {Record<string, Tally>[]} buckets
 * @returns {Series[]}
 */
function largest(buckets) {
  const repairs = (/** @type {string[]} */ names) =>
    buckets.map((bucket) => sum(names.flatMap((name) => Object.values(bucket[name] ?? {}))));
  const names = [...new Set(buckets.flatMap(Object.keys))].sort((a, b) => sum(repairs([b])) - sum(repairs([a])));
  const rest = names.splice(NAMED_SERIES);
  /** @type {Series[]} */
  const series = names.map((name) => [name, repairs([name])]);
  return rest.length ? [...series, ["others", repairs(rest)]] : series;
}

/** @param {Report["trend"]} trend */
function charts({ bucket_seconds: width, buckets }) {
  /** @type {Intl.DateTimeFormatOptions} */
  const style = width < 60 ? { timeStyle: "medium" } : { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  const edges = [...buckets.map(({ start }) => start), ...buckets.slice(-1).map(({ end }) => end)];
  const times = edges.map((time) => new Date(time).toLocaleString([], style));
  const saved = (/** @type {Bucket} */ bucket) => bucket.coercions - bucket.repaired_rejections;
  return el(
    "div",
    "pair charts",
    chart("Replies", times, [
      ["as they came", buckets.map((bucket) => Math.max(0, bucket.replies - saved(bucket) - bucket.rejections))],
      ["repaired", buckets.map(saved)],
      ["rejected", buckets.map(({ rejections }) => rejections)],
    ]),
    chart("Repairs by stage", times, STAGES.map((stage) => [stage, buckets.map(({ stages }) => stages[stage] ?? 0)])),
    chart("Repairs by step", times, largest(buckets.map((bucket) => bucket.step_stages))),
    chart("Repairs by model", times, largest(buckets.map((bucket) => bucket.model_stages))),
  );
}

/** @param {{ report: Report, latest_failure: Task | null }} health */
function draw({ report: { totals, steps, recommendations, trend }, latest_failure: failed }) {
  if (!totals.runs) return fill(target, el("p", "empty", "No run is stored for this period."));
  const tiles = [
    [totals.runs.toLocaleString("en"), "runs"],
    [percent(totals.failure_rate), "runs failed"],
    [percent(totals.coercion_rate), "replies repaired"],
    [percent(totals.rejection_rate), "replies rejected"],
    [dollars(totals.cost) || "–", totals.unpriced ? `spent, without ${count(totals.unpriced, "unpriced call")}` : "spent"],
  ].map(([figure, label]) => el("li", "", el("b", "", figure), el("span", "soft", label)));
  const advice = recommendations.map(({ rule, step, file, reason }) =>
    el("li", "", "Write ", el("code", "", rule), " for ", el("b", "", step), ` in ${file}`, el("span", "soft", ` · ${reason}`)),
  );
  const rises = Object.entries(trend.rising).flatMap(([kind, rise]) =>
    rise ? [`${kind} ${rise.name}, ${percent(rise.earlier_rate)} to ${percent(rise.later_rate)}`] : [],
  );
  const rows = steps.map(({ step, file, replies, coercion_rate: repaired, rejection_rate: rejected, ...more }) => [
    step,
    file,
    String(replies),
    percent(repaired),
    percent(rejected),
    counted(more.fault_errors) || "0",
    joined(dollars(more.cost), more.unpriced > 0 && `${more.unpriced} unpriced`),
  ]);
  fill(
    target,
    el("ul", "tiles", ...tiles),
    failed?.error &&
      notice(
        "bad",
        el("b", "", `Failed runs: ${counted(totals.errors)}`),
        el("p", "soft", `The latest was ${failed.pipeline}, at ${moment(failed.updated)}:`),
        problem(failed.error),
      ),
    advice.length > 0 && el("div", "", el("h2", "", "Recommendations"), el("ul", "advice", ...advice)),
    trend.buckets.length > 0 && charts(trend),
    rises.length > 0 && el("p", "soft", `Repairs rise fastest in: ${rises.join("; ")}.`),
    rows.length > 0 && table(["Step", "File", "Replies", "Repaired", "Rejected", "Faults", "Cost"], rows),
  );
}

const refresh = () => load(call(period.value ? `health?since_hours=${period.value}` : "health"), draw);
period.addEventListener("change", refresh);
find("health", HTMLElement).addEventListener("shown", refresh);
