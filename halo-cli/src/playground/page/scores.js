// Draws the results of one or two evaluations, side by side.

import { button, count, dollars, duration, el, joined, notice, pane, percent, prose, table } from "./dom.js";

/** @import { Child, Tone } from "./dom.js" */
/** @typedef {{ mean: number, low: number | null, high: number | null }} Estimate */
/** @typedef {{ intervals: Record<string, [number, number]> } & Record<string, number>} Figures */
/** @typedef {{ field: string, expected: string, given: string }} Difference */
/**
 * @typedef {object} Entry
 * @property {string} name
 * @property {string} model
 * @property {number} rows
 * @property {number} failed
 * @property {number | null} cost
 * @property {{ median: number } | null} latency_ms
 * @property {Figures | null} overall
 * @property {Record<string, Figures> | null} fields
 * @property {Estimate | null} exact
 * @property {Record<string, Estimate>} scores
 * @property {{ model: string | null, share: number, accuracy?: Estimate }[]} answered_by
 * @property {{ condition: string, holds: boolean }[]} expectations
 * @property {{ line: number, input: string, error: string | null, differences: Difference[] }[]} worst
 */
/** @typedef {{ score: string, before: number, after: number, p_value: number, verdict: string, fixed: number[], broken: number[] }} Change */
/** @typedef {{ matched: number, added: number, removed: number, scores: Change[] }} Comparison */

const LINES_LISTED = 12;
const FIGURES = { f1: "F1", precision: "Precision", recall: "Recall", accuracy: "Accuracy", nulls_filled: "Nulls filled" };
/** @type {Record<string, [Tone, string]>} */
const VERDICTS = {
  better: ["good", "B is better than A"],
  worse: ["bad", "B is worse than A"],
  noise: ["info", "A and B differ by no more than noise"],
};

/**
 * @param {Figures | null | undefined} figures
 * @param {string} name
 * @returns {Estimate | undefined} Absent for a share of nothing, which a report gives as 0 with the interval 0 to 1.
 */
function figure(figures, name) {
  const [low, high] = figures?.intervals[name] ?? [0, 1];
  return figures && high - low < 1 ? { mean: figures[name], low, high } : undefined;
}

/**
 * @param {string} heading
 * @param {Entry[]} entries
 * @param {[name: string, of: (entry: Entry) => Estimate | null | undefined][]} measures
 */
function measured(heading, entries, measures) {
  const rows = measures.flatMap(([name, of]) => {
    const estimates = entries.map(of);
    if (!estimates.some(Boolean)) return [];
    const isShare = estimates.every((it) => !it || ((it.low ?? -1) >= 0 && (it.high ?? 2) <= 1));
    const spell = (/** @type {number | null} */ value) => (value === null ? "∞" : isShare ? percent(value) : value.toFixed(2));
    const cells = estimates.map((it, side) => {
      if (!it) return "–";
      const bar = isShare && Object.assign(el("progress", `side-${side}`), { value: it.mean, ariaHidden: "true" });
      return el("div", "estimate", bar, el("b", "", spell(it.mean)), el("span", "soft", `${spell(it.low)} to ${spell(it.high)}`));
    });
    const change = estimates[0] && estimates[1] ? estimates[1].mean - estimates[0].mean : 0;
    const size = isShare ? `${Math.abs(change * 100).toFixed(1)} points` : Math.abs(change).toFixed(2);
    return [[name, ...cells, ...(entries.length > 1 ? [change ? `${change > 0 ? "+" : "−"}${size}` : ""] : [])]];
  });
  const headings = entries.length > 1 ? [heading, "A", "B", "B − A"] : [heading, "With its 95% interval"];
  return rows.length > 0 && el("div", "measures", table(headings, rows));
}

/** @param {Comparison} comparison */
function verdicts({ matched, added, removed, scores }) {
  if (!scores.length) return [notice("warn", `A and B have no ${matched ? "score" : "row"} in common, so they cannot be compared.`)];
  const lines = (/** @type {string} */ what, /** @type {number[]} */ all) => {
    const listed = all.slice(0, LINES_LISTED).join(", ") + (all.length > LINES_LISTED ? ", …" : "");
    return `${count(all.length, "row")} ${what}${all.length ? ` (${all.length > 1 ? "lines" : "line"} ${listed})` : ""}`;
  };
  const unmatched = added + removed > 0 && `${removed} only in A and ${added} only in B`;
  return scores.map(({ score, before, after, p_value: p, verdict, fixed, broken }) => {
    const [tone, headline] = VERDICTS[verdict];
    const figures = `\`${score}\` went from ${before.toFixed(3)} to ${after.toFixed(3)} on ${count(matched, "shared row")}`;
    const facts = joined(figures, p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`, lines("fixed", fixed), lines("broken", broken), unmatched);
    return notice(tone, el("b", "", headline), el("p", "", ...prose(facts)));
  });
}

/** @param {Entry} entry */
function worstRows({ worst }) {
  const difference = (/** @type {Difference} */ { field, expected, given }) =>
    el("p", "", el("b", "", field), " should be ", el("code", "good", expected), ", and is ", el("code", "bad", given));
  const rows = worst.map(({ line, input, error, differences }) =>
    el("li", "", el("p", "soft", `Line ${line} · ${input}`), error && el("p", "bad", ...prose(error)), ...differences.map(difference)),
  );
  return el("ul", "worst", ...(rows.length ? rows : [el("li", "soft", "No row was wrong.")]));
}

/**
 * @param {{ entry: Entry, keep: () => unknown }[]} shown
 * @param {Comparison | null} comparison
 * @returns {Child[]}
 */
export function sideBySide(shown, comparison) {
  const entries = shown.map(({ entry }) => entry);
  const letter = (/** @type {number} */ side) => entries.length > 1 && "AB"[side];
  const cards = shown.map(({ entry, keep }, side) => {
    const { name, model, rows, failed, cost, latency_ms: latency, expectations } = entry;
    const answerers = entry.answered_by.filter((it) => it.model !== null);
    const shares = answerers.map(({ model, share, accuracy }) =>
      el("p", "soft", joined(`${model} answered ${percent(share)}`, accuracy && `${percent(accuracy.mean)} of them all right`)),
    );
    const price = cost === null ? "no known price" : dollars(cost) || "no cost";
    const facts = joined(count(rows, "row"), `${failed} failed`, price, latency && `median ${duration(Math.round(latency.median))}`);
    const held = expectations.map(({ condition, holds }) =>
      el("p", "", el("span", `chip ${holds ? "good" : "bad"}`, holds ? "holds" : "does not hold"), " ", el("code", "", condition)),
    );
    const caption = [el("span", `key side-${side}`, joined(letter(side), name, model)), button("link", keep, "Download JSON")];
    return pane("", caption, el("div", "problem", el("p", "", facts), ...(shares.length > 1 ? shares : []), ...held));
  });
  const namesIn = (/** @type {"scores" | "fields"} */ part) => [...new Set(entries.flatMap((entry) => Object.keys(entry[part] ?? {})))];
  /** @type {Parameters<typeof measured>[2]} */
  const overall = Object.entries(FIGURES).map(([key, name]) => [name, (entry) => figure(entry.overall, key)]);
  overall.push(["Rows all right", (entry) => entry.exact]);
  namesIn("scores").forEach((name) => overall.push([name, (entry) => entry.scores[name]]));
  return [
    el("div", "pair", ...cards),
    ...(comparison ? verdicts(comparison) : []),
    measured("Measure", entries, overall),
    measured("F1 of each field", entries, namesIn("fields").map((name) => [name, (entry) => figure(entry.fields?.[name], "f1")])),
    el("div", "pair", ...entries.map((entry, side) => pane("", [joined(letter(side), "Worst rows")], worstRows(entry)))),
  ];
}
