// Builds the page out of nodes. No text is ever parsed as HTML, and the page's policy forbids it.

import { failureOf } from "./api.js";

/** @import { Failure, Range, Task } from "./api.js" */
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
  onPress(element, action);
  return element;
}

/**
 * One gesture acts once, so the second half of a double click does nothing.
 * @param {HTMLElement} element
 * @param {() => unknown} action
 */
export function onPress(element, action) {
  element.addEventListener("click", (event) => {
    event.preventDefault();
    if (event.detail < 2 && element.ariaDisabled !== "true") return action();
  });
}

/**
 * @param {HTMLElement} element
 * @param {(files: File[], target: Element) => unknown} take
 */
export function onDrop(element, take) {
  element.addEventListener("dragover", (event) => {
    element.classList.toggle("dropping", event.dataTransfer?.types.includes("Files"));
  });
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", ({ dataTransfer, target }) => {
    element.classList.remove("dropping");
    if (dataTransfer?.files.length && target instanceof Element) return take([...dataTransfer.files], target);
  });
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const link = Object.assign(el("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @param {EventTarget | null} target */
export const isTyping = (target) => target instanceof Element && target.matches("input, textarea, select, [contenteditable]");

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
  const cell = (/** @type {Child} */ content, /** @type {number} */ column) => {
    const element = el("td", "", content);
    // On a narrow screen each row becomes a card, whose cells carry their headings.
    element.dataset.heading = headings[column];
    return element;
  };
  const body = rows.map((cells) => el("tr", "", ...cells.map(cell)));
  return el("table", "", head, el("tbody", "", ...body));
}

/**
 * A message from Halo, with what it puts between backticks set as code.
 * @param {string} message
 */
export const prose = (message) => message.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", "", part) : part));

/**
 * @param {Tone} tone
 * @param {Child[]} caption
 * @param {Child[]} content
 */
export const pane = (tone, caption, ...content) => el("figure", "pane", el("figcaption", tone, ...caption), ...content);

/**
 * A text with marks on it. A mark that overlaps an earlier one only adds to that one's title.
 * @param {string} text
 * @param {{ range: Range | null, tone: string, title?: string }[]} marks
 * @param {Range | null} [main] The text outside it is greyed.
 */
export function marked(text, marks, main) {
  const [first, last] = main ?? [0, text.length];
  const block = el("pre", "", el("span", "aside", text.slice(0, first)));
  block.tabIndex = 0;
  const placed = marks.flatMap(({ range, ...mark }) => (range ? [{ ...mark, start: range[0], end: range[1] }] : []));
  let at = first;
  /** @type {HTMLElement | undefined} */
  let latest;
  for (const { start, end, tone, title = "" } of placed.sort((one, other) => one.start - other.start)) {
    if (latest && start < at) {
      latest.title += `\n${title}`;
      continue;
    }
    latest = Object.assign(el("mark", tone, text.slice(start, end)), { title });
    block.append(text.slice(at, start), latest);
    at = end;
  }
  block.append(text.slice(at, last), el("span", "aside", text.slice(Math.max(at, last))));
  return block;
}

/** @param {Failure} failure */
export function problem({ message, help, issues = [] }) {
  const issue = (/** @type {(typeof issues)[0]} */ { path, expected, found }) =>
    el("li", "", path !== "$" && el("code", "", path), ...prose(` expected ${expected}, found ${found}`));
  const list = issues.length > 0 && el("ul", "", ...issues.map(issue));
  return el("div", "problem", el("p", "", ...prose(message)), list, help && el("p", "soft", ...prose(help)));
}

/**
 * @param {Tone} tone
 * @param {Child[]} children
 */
export const notice = (tone, ...children) => el("div", `notice ${tone}`, ...children);

/** @param {unknown} error */
export const complaint = (error) => notice("bad", problem(failureOf(error)));

/**
 * Gives a function that asks the server and then draws. Only the latest request draws, and one that fails puts its
 * error in `target`, so that nothing old stays beside a newer question.
 * @param {Element} target
 * @param {() => void} [onFailure]
 */
export function latestOnly(target, onFailure) {
  let latest = 0;
  /**
   * @template T
   * @param {T | Promise<T>} request
   * @param {(answer: T) => unknown} draw
   */
  return async (request, draw) => {
    const own = ++latest;
    try {
      const answer = await request;
      if (own === latest) await draw(answer);
    } catch (error) {
      if (own !== latest) return;
      fill(target, complaint(error));
      onFailure?.();
    }
  };
}

/** @param {Task} task */
export const remarks = ({ flags = [], corrections, repairs }) => [
  ...flags.map((flag) => el("span", "chip warn", `flagged: ${flag}`)),
  ...(corrections ? [el("span", "chip", count(corrections, "correction"))] : []),
  ...(repairs ? [el("span", "chip", count(repairs, "repair"))] : []),
];

/** @param {string} id Its end is enough for `halo task`. */
export const runId = (id) => Object.assign(el("code", "soft", id.slice(-8)), { title: id });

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

/** @param {number} share */
export const percent = (share) => `${Number((share * 100).toFixed(1))}%`;

/** @param {string} time */
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** @param {(string | undefined | null | false)[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {number} milliseconds */
export const duration = (milliseconds) =>
  milliseconds < 1000 ? `${milliseconds} ms` : `${(milliseconds / 1000).toFixed(milliseconds < 100_000 ? 1 : 0)} s`;

/** @param {Task} task */
export function took({ status, created, updated }) {
  return duration(Math.max(0, (status === "running" ? Date.now() : Date.parse(updated)) - Date.parse(created)));
}

/** @param {number | null} cost */
export function dollars(cost) {
  if (!cost) return "";
  return cost < 0.001 ? "< $0.001" : `$${cost.toFixed(cost < 1 ? 3 : 2)}`;
}

/**
 * Runs `action` once the calls have stopped for a moment.
 * @param {() => unknown} action
 */
export function debounced(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 100);
  };
}
