// A chart of stacked bars over time.

import { el } from "./dom.js";

/** @typedef {[name: string, counts: number[]]} Series */

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [340, 136, 30, 8, 116];

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  element.append(...children);
  return element;
}

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/**
 * @param {string} title
 * @param {string[]} times When each bar starts, and then when the last one ends.
 * @param {Series[]} series
 */
export function chart(title, times, series) {
  const bars = times.slice(0, -1).map((_, bar) => series.map(([, counts]) => counts[bar]));
  const most = 2 * Math.ceil(Math.max(1, ...bars.map(sum)) / 2);
  const y = (/** @type {number} */ value) => BOTTOM - (value / most) * (BOTTOM - TOP);
  const step = (WIDTH - LEFT) / bars.length;

  const grid = [0, most / 2, most].flatMap((value) => [
    shape("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    shape("text", { x: LEFT - 6, y: y(value) + 3, "text-anchor": "end" }, value.toLocaleString("en", { notation: "compact" })),
  ]);
  const blocks = bars.flatMap((counts, bar) =>
    counts.flatMap((value, layer) => {
      const place = { x: LEFT + step * (bar + 0.15), width: step * 0.7, y: y(sum(counts.slice(0, layer + 1))) };
      const tip = shape("title", {}, `${times[bar]}: ${value} ${series[layer][0]}`);
      return value ? [shape("rect", { ...place, height: BOTTOM - y(value), class: `series-${layer}` }, tip)] : [];
    }),
  );
  const ends = [
    shape("text", { x: LEFT, y: HEIGHT - 5 }, times[0]),
    shape("text", { x: WIDTH, y: HEIGHT - 5, "text-anchor": "end" }, times[bars.length]),
  ];
  const spoken = series.map(([name, counts]) => `${name}: ${counts.join(", ")}`).join(". ");
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}. ${spoken}` };
  const legend = series.map(([name, counts], layer) => el("li", `series-${layer}`, `${name} ${sum(counts)}`));
  const drawing = shape("svg", attributes, ...grid, ...blocks, ...ends);
  return el("figure", "pane chart", el("figcaption", "", title), drawing, el("ul", "legend", ...legend));
}
