// The question of a paused run.

import { button, el } from "./dom.js";

/** @import { Question } from "./api.js" */

/** Longer than the gap in a double click. */
const SECOND_CLICK_MS = 1000;

let answeredAt = -Infinity;

/**
 * @param {Question} question
 * @param {string} run
 * @param {((answer: string) => Promise<void>) | null} answer Absent if this playground may not answer.
 */
export function ask({ kind, text, attachments }, run, answer) {
  const box = el("div", "ask", el("b", "", text), ...attachments.map((attachment) => el("pre", "", attachment)));
  if (!answer || kind === "outcome") {
    box.append(el("p", "soft", "Answer it in a terminal: ", el("code", "", `halo task resume ${run}`)));
    return box;
  }
  const input = el("input");
  const disable = (/** @type {boolean} */ isDisabled) => buttons.forEach((it) => (it.ariaDisabled = String(isDisabled)));
  const send = async (/** @type {string} */ given) => {
    answeredAt = performance.now();
    disable(true);
    await answer(given);
    disable(false);
  };
  const decide = (/** @type {boolean} */ approved) => () => send(JSON.stringify({ approved, text: input.value }));
  const buttons =
    kind === "event"
      ? [button("primary", () => send(input.value), "Send")]
      : [button("primary", decide(true), "Approve"), button("", decide(false), "Reject")];
  // These buttons appear under the pointer that has just pressed those of the question before.
  const wait = answeredAt + SECOND_CLICK_MS - performance.now();
  if (wait > 0) {
    disable(true);
    setTimeout(() => disable(false), wait);
  }
  box.append(el("div", "row", el("label", "wide", kind === "event" ? "The event, as JSON or text" : "Comment", input), ...buttons));
  return box;
}
