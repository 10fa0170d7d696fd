// Builds the page out of nodes. No text is ever parsed as HTML, and the page's policy forbids it.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {"good" | "warn" | "bad" | "info" | ""} Tone */

/** @param {Child[]} children */
const present = (children) => children.filter((child) => typeof child === "string" || child instanceof Node);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function el(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...present(children));
  return element;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {string} classes
 * @param {() => unknown} action
 * @param {Child[]} children
 */
export function button(classes, action, ...children) {
  const element = el("button", classes, ...children);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/**
 * Keeps the choice if it is still offered, and else takes `preferred` or the first.
 * @param {HTMLSelectElement} select
 * @param {string[]} values
 * @param {string | null} [preferred]
 */
export function offer(select, values, preferred) {
  const chosen = [select.value, preferred, values[0]].find((value) => value && values.includes(value));
  fill(select, ...values.map((value) => new Option(value, value, false, value === chosen)));
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = el("thead", "", el("tr", "", ...headings.map((heading) => el("th", "", heading))));
  const body = rows.map((cells) => el("tr", "", ...cells.map((cell) => el("td", "", cell))));
  return el("table", "", head, el("tbody", "", ...body));
}

/**
 * A message from Halo, with what it puts between backticks set as code.
 * @param {string} message
 */
export const prose = (message) => message.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", "", part) : part));

/** @param {string} status */
export function statusChip(status) {
  /** @type {Record<string, Tone>} */
  const tones = { completed: "good", failed: "bad", halted: "warn", paused: "warn", interrupted: "warn" };
  return el("span", `chip ${tones[status] ?? "info"}`, status);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export const duration = (milliseconds) =>
  milliseconds < 1000 ? `${milliseconds} ms` : `${(milliseconds / 1000).toFixed(milliseconds < 100_000 ? 1 : 0)} s`;

/** @param {number | null} cost */
export function dollars(cost) {
  if (!cost) return "";
  return cost < 0.001 ? "< $0.001" : `$${cost.toFixed(cost < 1 ? 3 : 2)}`;
}

/**
 * Runs `action` once the calls have stopped for a moment. It is told how to ask whether it is still the latest.
 * @param {(isLatest: () => boolean) => unknown} action
 */
export function debounced(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    const own = (timer = setTimeout(() => action(() => own === timer), 100));
  };
}
