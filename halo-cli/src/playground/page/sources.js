// A run's inputs, with the evidence of the chosen field highlighted on its page.

import { send } from "./api.js";
import { button, count, el, fill, joined, latestOnly, marked, pane } from "./dom.js";

/** @import { Range } from "./api.js" */
/** @typedef {{ name: string, file: string | null, text: string, page_starts: number[], has_pictures: boolean }} Source */
/**
 * @typedef {object} Quote
 * @property {string} name What the pipeline calls its source.
 * @property {string | null} text
 * @property {number | null} page
 * @property {number | null} matches
 * @property {{ source: number, range: Range } | null} place Absent if it is from something other than an argument.
 */
/** @typedef {{ sources: Source[], quotes: Quote[] }} Input */

/** One argument, a page at a time. */
class Sheet {
  element = el("section", "sheet");
  #heading = el("span");
  #body = el("div");
  #load = latestOnly(this.#body);
  #page = 0;
  /** @type {Range | null} */
  #range = null;
  #isPicture = false;
  #source;
  #pictures;
  #toggle = button("link", () => this.#turn(this.#page, !this.#isPicture));

  /**
   * @param {Source} source
   * @param {string} pictures The path of its pictures.
   */
  constructor(source, pictures) {
    this.#source = source;
    this.#pictures = pictures;
    const turner = (/** @type {number} */ by, /** @type {string} */ sign, /** @type {string} */ name) => {
      const turn = el("button", "quiet", sign);
      turn.addEventListener("click", () => this.#turn(this.#page + by, this.#isPicture));
      return Object.assign(turn, { type: "button", ariaLabel: name });
    };
    const pager = el("span", "pager", turner(-1, "‹", "Previous page"), this.#heading, turner(1, "›", "Next page"));
    const title = el("b", "", source.file || source.name);
    this.element.append(el("header", "", title, source.has_pictures && this.#toggle, source.page_starts.length > 1 && pager), this.#body);
    this.#turn(0, false);
  }

  /** @param {Range | null} range */
  highlight(range) {
    if (!range && !this.#range) return;
    this.#range = range;
    const page = range ? this.#source.page_starts.findLastIndex((start) => start <= range[0]) : this.#page;
    return this.#turn(page, !range && this.#isPicture);
  }

  /**
   * @param {number} page
   * @param {boolean} isPicture
   */
  #turn(page, isPicture) {
    const { text, page_starts: starts } = this.#source;
    this.#page = Math.max(0, Math.min(page, starts.length - 1));
    this.#isPicture = isPicture;
    this.#heading.textContent = `Page ${this.#page + 1} of ${starts.length}`;
    this.#toggle.textContent = isPicture ? "Show the text" : "Show the page";
    if (isPicture) {
      const request = send(`${this.#pictures}/${this.#page + 1}`).then((response) => response.blob());
      return this.#load(request, (picture) => {
        const image = Object.assign(el("img"), { src: URL.createObjectURL(picture), alt: `Page ${this.#page + 1}` });
        image.addEventListener("load", () => URL.revokeObjectURL(image.src));
        fill(this.#body, image);
      });
    }
    const [start, end] = [starts[this.#page] ?? 0, starts[this.#page + 1] ?? text.length];
    const [from, to] = (this.#range ?? [0, 0]).map((at) => Math.max(start, Math.min(at, end)) - start);
    const block = marked(text.slice(start, end), [{ range: from < to ? [from, to] : null, tone: "quote" }]);
    block.removeAttribute("tabindex");
    return this.#load(block, () => fill(this.#body, block));
  }
}

export class Sources {
  element;
  quotes;
  #sheets;
  #scroller;
  #note = el("span", "soft");

  /**
   * @param {Input} input
   * @param {string} run
   */
  constructor({ sources, quotes }, run) {
    this.quotes = quotes;
    this.#sheets = sources.map((source, index) => new Sheet(source, `runs/${run}/pictures/${index}`));
    this.#scroller = Object.assign(el("div", "sources"), { tabIndex: 0 });
    this.#sheets.forEach(({ element }) => this.#scroller.append(element));
    this.#note.role = "status";
    this.element = pane("", ["Source", this.#note], this.#scroller);
  }

  /** @param {number | null} index Of the quote, or `null` for a field that has none. */
  async highlight(index) {
    const quote = index === null ? undefined : this.quotes[index];
    const elsewhere = quote && !quote.place && `“${quote.text}”, from ${quote.name}`;
    const repeats = quote?.matches ? `found ${count(quote.matches, "time")}` : "";
    this.#note.textContent = joined(elsewhere, repeats, !quote && this.quotes.length > 0 && "this value has no evidence");
    await Promise.all(this.#sheets.map((sheet, own) => sheet.highlight(quote?.place?.source === own ? quote.place.range : null)));
    // Only the source scrolls, so that the chosen field stays where it is.
    const mark = this.#scroller.querySelector("mark")?.getBoundingClientRect();
    const { top, height } = this.#scroller.getBoundingClientRect();
    if (mark) this.#scroller.scrollBy(0, mark.top - top - height / 2);
  }
}
