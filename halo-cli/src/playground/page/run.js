// The Run tab: one run, live or from the store.

import { Refused, call, follow } from "./api.js";
import { compare } from "./compare.js";
import { button, count, dollars, duration, el, fill, find, prose, statusChip } from "./dom.js";
import * as form from "./form.js";
import { tryReply } from "./repair.js";
import { joined, word } from "./timeline.js";

/** @import { Draft, Question, Run, RunEvent } from "./api.js" */
/** @import { Reply } from "./compare.js" */

const verdict = find("verdict", HTMLElement);
const question = find("question", HTMLElement);
const comparison = find("comparison", HTMLElement);
const trace = find("trace", HTMLElement);
const timeline = find("timeline", HTMLElement);
const cancel = find("cancel", HTMLButtonElement);

/** Longer than the gap in a double click. */
const SECOND_CLICK_MS = 1000;

/** Only the latest view draws. An earlier run goes on, and is found among the past ones. */
class View {
  /** @type {View | undefined} */
  static latest;
  id = "";
  started = 0;
  /** @type {(Reply & { step: string })[]} */
  replies = [];
  /** @type {Map<string, string>} The text so far of each step's reply in progress. */
  partial = new Map();
  /** @type {Run | undefined} */
  run;
  answeredAt = -Infinity;

  constructor() {
    View.latest = this;
    [verdict, question, comparison, timeline].forEach((part) => fill(part));
    trace.hidden = cancel.hidden = true;
  }

  /**
   * Follows a request that runs the pipeline until it ends or pauses.
   * @param {string} path
   * @param {object | Promise<object>} body
   */
  async watch(path, body) {
    fill(question);
    fill(verdict, statusChip("running"));
    try {
      await follow(path, await body, (event) => View.latest === this && this.hear(event, true));
      this.settle(await call(`runs/${this.id}`));
    } catch (error) {
      if (View.latest !== this) return;
      cancel.hidden = true;
      fill(verdict, el("span", "chip bad", this.id ? "stopped" : "not started"));
      if (!(error instanceof Refused)) throw error;
      fill(comparison, ...compare(undefined, { error: error.failure }));
      form.blame(error.failure.issues ?? []);
    }
  }

  /**
   * @param {RunEvent} event
   * @param {boolean} isLive
   */
  hear(event, isLive) {
    this.id = event.run;
    cancel.hidden = !isLive;
    if (event.event === "progress") {
      const share = `${event.what}: ${Math.floor((100 * event.done) / event.total)}%`;
      return fill(verdict, statusChip("running"), event.done < event.total && el("span", "soft", share));
    }
    if (event.event === "partial_text") {
      const text = (this.partial.get(event.step) ?? "") + event.text;
      this.partial.set(event.step, text);
      return fill(comparison, ...compare({ text, changes: [] }, {}));
    }
    const replied = this.replies.findLast(({ step }) => step === event.step);
    if (event.event === "output.coercion.success" && replied) replied.changes = event.changes;
    if (event.event === "reply_rejected" && replied) replied.error = event.error;
    const isReply = event.event === "model_replied" && event.text;
    const reply = isReply ? { step: event.step, text: event.text, changes: [] } : undefined;
    if (reply) {
      this.partial.delete(event.step);
      this.replies.push(reply);
      if (isLive) this.show(reply);
    }
    this.list(event, reply);
  }

  /**
   * @param {RunEvent} event
   * @param {Reply} [reply]
   */
  list(event, reply) {
    const wording = word(event);
    if (!wording) return;
    const [tone, title, detail] = wording;
    const time = Date.parse(event.time ?? "");
    this.started ||= time;
    const isOutput = event.event === "printed" || event.event === "logged";
    const text = el("p", "", el("b", "", title), detail && el("span", "soft", ...(isOutput ? [detail] : prose(detail))));
    if (reply) text.append(button("link", () => this.show(reply), "Show"));
    timeline.append(el("li", tone, el("time", "", duration(Math.max(0, time - this.started))), text));
    trace.hidden = false;
  }

  /** @param {Reply} [reply] */
  show(reply) {
    const isOfReply = !reply || reply === this.replies.at(-1);
    const caption = !this.run?.is_typed ? "Result, of no declared type" : isOfReply ? undefined : "The run's validated result";
    const result = { output: this.run?.output, error: this.run?.task.error, caption };
    const action = reply && button("link", () => tryReply(reply.text), "Try in Repair");
    const hasContent = reply || result.error || typeof result.output === "string";
    fill(comparison, ...(hasContent ? compare(reply, result, action) : []));
  }

  /** @param {Run} run */
  settle(run) {
    if (View.latest !== this) return;
    this.run = run;
    const { status, pipeline, reason, error, usage, created, updated, flags = [], corrections, repairs } = run.task;
    const tokens = usage.input_tokens + usage.output_tokens;
    const took = duration(Date.parse(updated) - Date.parse(created));
    const facts = joined(status === "halted" && reason, took, tokens > 0 && count(tokens, "token"), dollars(usage.cost));
    const remarks = [
      ...flags.map((flag) => el("span", "chip warn", `flagged: ${flag}`)),
      ...(corrections ? [el("span", "chip", count(corrections, "correction"))] : []),
      ...(repairs ? [el("span", "chip", count(repairs, "repair"))] : []),
    ];
    fill(verdict, statusChip(status), ...remarks, el("b", "", pipeline), el("span", "soft", facts), el("code", "soft", this.id));
    cancel.hidden = !run.is_ours || !["paused", "running"].includes(status);
    // A reply that was rejected and then made up for is not what the run ended on.
    const last = this.replies.at(-1);
    this.show(last?.error && last.error.type !== error?.type ? undefined : last);
    fill(question, status === "paused" && run.question && this.ask(run.question, run.is_ours));
    question.querySelector("input")?.focus();
  }

  /**
   * @param {Question} asked
   * @param {boolean} isOurs
   */
  ask({ id, kind, text, attachments }, isOurs) {
    const box = el("div", "ask", el("b", "", text), ...attachments.map((attachment) => el("pre", "", attachment)));
    if (!isOurs || kind === "outcome") {
      box.append(el("p", "soft", "Answer it in a terminal: ", el("code", "", `halo task resume ${this.id}`)));
      return box;
    }
    const input = el("input");
    const send = (/** @type {string} */ answer) => {
      this.answeredAt = performance.now();
      return this.watch(`runs/${this.id}/answer`, { answer, question: id });
    };
    const decide = (/** @type {boolean} */ approved) => () => send(JSON.stringify({ approved, text: input.value }));
    const label = el("label", "wide", kind === "event" ? "The event, as JSON or text" : "Comment", input);
    const buttons =
      kind === "event"
        ? [button("primary", () => send(input.value), "Send")]
        : [button("primary", decide(true), "Approve"), button("", decide(false), "Reject")];
    // These buttons appear under the pointer that has just pressed those of the question before.
    const wait = this.answeredAt + SECOND_CLICK_MS - performance.now();
    if (wait > 0) {
      buttons.forEach((it) => (it.disabled = true));
      setTimeout(() => buttons.forEach((it) => (it.disabled = false)), wait);
    }
    box.append(el("div", "row", label, ...buttons));
    return box;
  }
}

/** @param {Draft} draft */
export function start(draft) {
  form.blame([]);
  return new View().watch("runs", form.read().then((given) => ({ ...draft, ...given })));
}

/** @param {string} id */
export async function open(id) {
  /** @type {Run} */
  const run = await call(`runs/${id}`);
  const view = new View();
  view.id = id;
  run.events.forEach((event) => view.hear(event, false));
  view.settle(run);
}

export function clear() {
  new View();
  fill(comparison, el("p", "empty", "Run the pipeline to see the model's reply beside the validated value."));
}

cancel.addEventListener("click", async () => {
  const id = View.latest?.id ?? "";
  await call(`runs/${id}/cancel`, {});
  await open(id);
});
