// A value, field by field. Choosing a field highlights its evidence, and in a review each can be edited.

import { button, el, fill, joined, prose } from "./dom.js";

/** @import { Issue } from "./api.js" */
/** @import { Sources } from "./sources.js" */
/**
 * @typedef {object} Leaf
 * @property {"leaf"} kind
 * @property {string} json
 * @property {string} text
 * @property {string | null} typed What the reviewer has put in the place of `text`.
 * @property {string} type
 * @property {string[]} choices
 * @property {boolean} is_optional
 * @property {number | null} quote
 */
/** @typedef {{ kind: "object", fields: { name: string, step: string, doc: string | null, node: Tree }[] }} Fieldset */
/** @typedef {{ kind: "list" | "optional", items: Tree[], blank: Tree }} List */
/** @typedef {Leaf | Fieldset | List} Tree */
/**
 * @typedef {object} Options
 * @property {Sources} sources
 * @property {() => void} [onEdit] With it, the tree is edited in place.
 * @property {Tree} [original] What the pipeline gave, which is shown beside each value that differs.
 */

const ITEMS_AT_FIRST = 100;

export class Fields {
  element = el("div", "fields");
  #tree;
  #options;
  /** @type {Map<string, HTMLElement>} The row or group of each path. */
  #parts = new Map();
  /** @type {Set<string>} The long lists that are shown whole. */
  #unfolded = new Set();

  /**
   * @param {Tree} tree
   * @param {Options} options
   */
  constructor(tree, options) {
    this.#tree = tree;
    this.#options = options;
    this.#draw();
  }

  /** Moves the focus to the first control in a part of the value. */
  focus(path = "$") {
    const control = this.#parts.get(path)?.querySelector("textarea, select") ?? this.#parts.get(path)?.querySelector("button");
    if (control instanceof HTMLElement) control.focus();
    if (control instanceof HTMLTextAreaElement) control.select();
  }

  /**
   * Shows each issue at its field, of which the first gets the focus.
   * @param {Issue[]} issues
   * @returns {Issue[]} Those that are about no one field.
   */
  blame(issues) {
    this.#draw();
    const isPlaced = (/** @type {Issue} */ { path }) => path !== "$" && this.#parts.has(path);
    for (const { path, expected, found } of issues.filter(isPlaced)) {
      const part = this.#parts.get(path);
      part?.append(el("p", "issue", ...prose(`expected ${expected}, found ${found}`)));
      part?.querySelector(":scope > label > :is(textarea, select)")?.setAttribute("aria-invalid", "true");
    }
    this.focus(issues.find(isPlaced)?.path);
    return issues.filter((issue) => !isPlaced(issue));
  }

  #draw() {
    this.#parts.clear();
    fill(this.element, this.#node(this.#tree, this.#options.original, "$", ""));
  }

  /**
   * @param {Tree} node
   * @param {Tree | undefined} original
   * @param {string} path
   * @param {string} name
   * @param {{ doc?: string | null, action?: HTMLElement | false }} [more]
   * @returns {HTMLElement}
   */
  #node(node, original, path, name, { doc, action } = {}) {
    const title = Object.assign(el("span", "name", name || (node.kind === "leaf" && "result")), { title: doc ?? "" });
    const part = el("div", node.kind === "leaf" ? "field" : name ? "group" : "");
    if (node.kind === "leaf") {
      fill(part, ...this.#leaf(node, original, title, path), action);
    } else {
      const children =
        node.kind === "object"
          ? node.fields.map(({ name, step, doc, node }) => {
              const before = original?.kind === "object" ? original.fields.find((it) => it.name === name)?.node : undefined;
              return this.#node(node, before, path + step, name, { doc });
            })
          : this.#items(node, original, path, name);
      fill(part, name && el("header", "", title, action));
      children.forEach((child) => part.append(child));
    }
    this.#parts.set(path, part);
    return part;
  }

  /**
   * @param {List} list
   * @param {Tree | undefined} original
   * @param {string} path
   * @param {string} name
   */
  #items({ kind, items, blank }, original, path, name) {
    const { onEdit } = this.#options;
    const pathOf = (/** @type {number} */ index) => (kind === "list" ? `${path}[${index}]` : path);
    // Once an item has been added or removed, the items no longer pair up by their places.
    const before = original?.kind === kind && original.items.length === items.length ? original.items : [];
    const changing = (/** @type {() => string} */ change) => () => {
      const focused = change();
      this.#draw();
      this.focus(focused);
    };
    const shown = this.#unfolded.has(path) ? items : items.slice(0, ITEMS_AT_FIRST);
    const parts = shown.map((item, index) => {
      const remove = changing(() => {
        items.splice(index, 1);
        onEdit?.();
        return path;
      });
      const title = kind === "list" ? `${index + 1}` : "value";
      const action = onEdit && Object.assign(button("link", remove, "Remove"), { ariaLabel: `Remove ${name} ${title}` });
      return this.#node(item, before[index], pathOf(index), title, { action });
    });
    const unfold = changing(() => {
      this.#unfolded.add(path);
      return pathOf(ITEMS_AT_FIRST);
    });
    const add = changing(() => {
      this.#unfolded.add(path);
      items.push(structuredClone(blank));
      onEdit?.();
      return pathOf(items.length - 1);
    });
    const extras = [
      !items.length && el("span", "soft", kind === "list" ? "no items" : "null"),
      shown.length < items.length && button("link", unfold, `Show all ${items.length} items`),
      onEdit && (kind === "list" || !items.length) && button("link", add, name ? `Add to ${name}` : "Add an item"),
    ];
    return extras.some(Boolean) ? [...parts, el("p", "row extras", ...extras)] : parts;
  }

  /**
   * @param {Leaf} leaf
   * @param {Tree | undefined} original
   * @param {HTMLElement} title
   * @param {string} path
   */
  #leaf(leaf, original, title, path) {
    const { sources, onEdit } = this.#options;
    const quote = leaf.quote === null ? undefined : sources.quotes[leaf.quote];
    const badge = el("span", "cite", quote && (quote.page ? `p. ${quote.page}` : "quoted"));
    const control = onEdit ? editable(leaf) : el("button", "value", leaf.json === "null" ? el("i", "soft", "null") : leaf.text);
    control.dataset.path = path;
    const choose = () => {
      this.element.querySelector(".chosen")?.classList.remove("chosen");
      control.closest(".field")?.classList.add("chosen");
      return sources.highlight(leaf.typed === null ? leaf.quote : null);
    };
    control.addEventListener("focus", choose);
    control.addEventListener("click", choose);
    const was = el("p", "was soft");
    const compare = () => {
      const differs = original?.kind === "leaf" && (leaf.typed ?? leaf.text) !== original.text;
      was.textContent = differs ? `The pipeline gave ${original.text || original.json}` : "";
      badge.hidden = leaf.typed !== null;
    };
    control.addEventListener("input", () => {
      leaf.typed = control.value === leaf.text && leaf.json !== "null" ? null : control.value;
      compare();
      onEdit?.();
    });
    compare();
    return [el("label", "", title, control, badge), was];
  }
}

/** @param {Leaf} leaf */
function editable({ choices, type, text, typed, json, is_optional: isOptional }) {
  const control = choices.length ? el("select") : Object.assign(el("textarea"), { rows: 1, spellcheck: false });
  if (control instanceof HTMLSelectElement) {
    const none = (isOptional || json === "null") && new Option(isOptional ? "null" : "Choose…", "");
    fill(control, none, ...choices.map((choice) => new Option(choice, choice)));
  } else {
    control.placeholder = isOptional ? "null" : joined(type, type === "Date" && "2026-01-31");
  }
  control.value = typed ?? text;
  return control;
}
