// The replies that are still arriving, each attempt of each call by itself.

import { el, fill, joined, pane } from "./dom.js";

/** @import { RunEvent } from "./api.js" */
/** @typedef {{ call: string, step: string, title: string, text: Text, caption: Text, element: HTMLElement }} Stream */

export class Streams {
  /** @type {Map<string, Stream>} */
  #open = new Map();
  #target;

  /** @param {HTMLElement} target */
  constructor(target) {
    this.#target = target;
    fill(target);
  }

  /** @param {RunEvent} event */
  hear(event) {
    if (event.event === "partial_text") this.#of(event).text.appendData(event.text);
    if (event.event !== "model_replied") return;
    // The whole reply does not name its call, so it takes the place of the longest stream that it begins with.
    const own = [...this.#open].filter(([, { step, text }]) => step === event.step && event.text.trim().startsWith(text.data.trim()));
    const [key, stream] = own.sort(([, one], [, other]) => other.text.length - one.text.length)[0] ?? [];
    stream?.element.remove();
    this.#open.delete(key);
  }

  /** What is left never became a reply. It was cut off, refused or cancelled. */
  end() {
    this.#open.forEach(abandon);
  }

  /** @param {RunEvent} event */
  #of({ call, step, item = [], attempt }) {
    const key = `${call} ${attempt}`;
    const known = this.#open.get(key);
    if (known) return known;
    this.#open.forEach((earlier) => earlier.call === call && abandon(earlier));
    const place = item.length > 0 && `item ${item.map((/** @type {number} */ index) => index + 1).join(".")}`;
    const title = joined(step, place, attempt > 1 && `attempt ${attempt}`);
    const [text, caption] = [new Text(), new Text(joined(title, "arriving"))];
    const stream = { call, step, title, text, caption, element: pane("info", [caption], el("pre", "", text)) };
    this.#open.set(key, stream);
    this.#target.append(stream.element);
    return stream;
  }
}

/** @param {Stream} stream */
function abandon({ caption, title }) {
  caption.data = joined(title, "never finished");
  caption.parentElement?.classList.replace("info", "warn");
}
