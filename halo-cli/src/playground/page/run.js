// The Run tab: one run, live or past. All that it shows is read from the store, apart from text that is still arriving.

import { Refused, call, follow } from "./api.js";
import { compare } from "./compare.js";
import * as dom from "./dom.js";
import { button, complaint, count, el, fill, find, joined, pane, statusChip } from "./dom.js";
import { Fields } from "./fields.js";
import * as form from "./form.js";
import { recall, remember } from "./memory.js";
import * as program from "./program.js";
import { ask } from "./question.js";
import { tryReply } from "./repair.js";
import { Sources } from "./sources.js";
import { Streams } from "./streams.js";
import { select } from "./tabs.js";
import { line } from "./timeline.js";

/** @import { Run, RunEvent } from "./api.js" */
/** @import { Reply } from "./compare.js" */

const POLL_MS = 1000;
const LIVE_MS = 150;

const start = find("start", HTMLButtonElement);
const cancel = find("cancel", HTMLButtonElement);
const verdict = find("verdict", HTMLElement);
const runNotice = find("run-notice", HTMLElement);
const question = find("question", HTMLElement);
const result = find("result", HTMLElement);
const replyChoice = find("reply-choice", HTMLElement);
const replies = find("replies", HTMLSelectElement);
const comparison = find("comparison", HTMLElement);
const given = find("arguments", HTMLDetailsElement);
const trace = find("trace", HTMLElement);
const timeline = find("timeline", HTMLElement);

const loadReply = dom.latestOnly(comparison);

/** Only the latest view draws. An earlier run goes on, and is found among the past ones. */
class View {
  id;
  streams = new Streams(find("streams", HTMLElement));
  /** How many requests are running this run now. */
  following = 0;
  progress = "";
  /** How many entries of the timeline have been read. */
  known = 0;
  /** @type {number | undefined} The reply that the user has asked for. */
  chosenReply;
  /** @type {Map<string, string>} What each part was drawn from. A part is drawn again only when that changes. */
  drawn = new Map();
  reading = Promise.resolve();
  timer = 0;
  isReadSoon = false;

  /** @param {string} id Empty until the server has named a new run. */
  constructor(id) {
    this.id = id;
    [verdict, runNotice, question, result, replies, comparison, timeline].forEach((part) => fill(part));
    trace.hidden = cancel.hidden = replyChoice.hidden = given.hidden = true;
    start.ariaDisabled = "false";
    loadReply(null, () => {});
  }

  /**
   * Follows a request that runs the pipeline until it ends or pauses.
   * @param {string} path
   * @param {object | Promise<object>} body
   */
  async watch(path, body) {
    this.following++;
    start.ariaDisabled = "true";
    fill(runNotice);
    if (!this.id) fill(verdict, statusChip("running"));
    try {
      await follow(path, await body, (event) => view === this && this.hear(event));
    } catch (error) {
      if (view !== this) return;
      if (!this.id) fill(verdict, el("span", "chip bad", "not started"));
      fill(runNotice, complaint(error));
      runNotice.scrollIntoView({ block: "nearest" });
      if (error instanceof Refused) form.blame(error.failure.issues ?? []);
    } finally {
      this.following--;
    }
    if (view !== this) return;
    start.ariaDisabled = "false";
    this.streams.end();
    if (this.id) await this.read();
  }

  /** @param {RunEvent} event */
  hear(event) {
    if (!this.id) remember(["run"], (this.id = event.run));
    this.streams.hear(event);
    if (event.event === "progress") {
      this.progress = event.done < event.total ? `${event.what}: ${dom.percent(event.done / event.total)}` : "";
    }
    if (event.event === "partial_text" || this.isReadSoon) return;
    this.isReadSoon = true;
    this.readIn(LIVE_MS);
  }

  /** @param {number} milliseconds */
  readIn(milliseconds) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.read(), milliseconds);
  }

  /** Reads take turns, because each asks for the entries after those of the one before. */
  read() {
    return (this.reading = this.reading.then(async () => {
      if (view !== this) return;
      this.isReadSoon = false;
      /** @type {Run | Error} */
      const run = await call(`runs/${this.id}?skip=${this.known}`).catch((error) => error);
      if (view !== this) return;
      if (run instanceof Error) this.lose(run);
      else this.draw(run);
      const isOver = run instanceof Error ? run instanceof Refused : ["completed", "failed", "halted"].includes(run.task.status);
      if (!this.isReadSoon && (this.following || !isOver)) this.readIn(POLL_MS);
    }));
  }

  /** @param {Error} error */
  lose(error) {
    // A new run is stored a moment after its first event.
    if (this.following) return;
    if (error instanceof Refused) remember(["run"], null);
    this.isNew("verdict", null);
    fill(runNotice);
    fill(verdict, el("span", "chip warn", "state unknown"), el("span", "soft", ...dom.prose(error.message)));
    cancel.hidden = true;
    start.ariaDisabled = "false";
  }

  /**
   * @param {string} part
   * @param {unknown} state
   */
  isNew(part, state) {
    const [before, now] = [this.drawn.get(part), JSON.stringify(state)];
    this.drawn.set(part, now);
    return before !== now;
  }

  /** @param {Run} run */
  draw(run) {
    const { status, pipeline, reason, usage, created } = run.task;
    const tokens = usage.input_tokens + usage.output_tokens;
    const figures = [dom.took(run.task), tokens > 0 && count(tokens, "token"), dom.dollars(usage.cost)];
    const facts = joined(status === "halted" && reason, ...figures, status === "running" && this.progress);
    if (this.isNew("verdict", [status, facts])) {
      const names = [el("b", "", pipeline), el("span", "soft", facts), dom.runId(this.id)];
      fill(verdict, statusChip(status), ...dom.remarks(run.task), ...names);
    }
    cancel.hidden = !run.is_ours || !["paused", "running"].includes(status);
    start.ariaDisabled = String(run.is_ours && status === "running");

    const seqs = new Set(run.replies.map(({ seq }) => seq));
    for (const event of run.timeline.filter((event) => event !== null)) {
      timeline.append(line(event, created, seqs.has(event.seq) && button("link", () => this.choose(event.seq), "Show")) ?? "");
    }
    this.known += run.timeline.length;
    trace.hidden = !this.known;
    this.drawReplies(run);
    if (this.isNew("result", [status, run.question?.id])) this.drawOutcome(run);
  }

  /** @param {Run} run */
  drawOutcome({ task, result: value, input, question: asked, is_ours: isOurs, replies }) {
    if (task.status !== "paused") fill(runNotice);
    const hadFocus = [document.body, start].some((it) => it === document.activeElement) || question.contains(document.activeElement);
    const answer = (/** @type {string} */ answer) => this.watch(`runs/${this.id}/answer`, { answer, question: asked?.id });
    fill(question, task.status === "paused" && asked && ask(asked, this.id, isOurs ? answer : null));
    if (hadFocus) question.querySelector("input")?.focus();

    const sources = input && new Sources(input, this.id);
    const isBeside = Boolean(value && input && (input.quotes.length || input.sources.some(({ file }) => file !== null)));
    if (sources) {
      fill(given, el("summary", "", "Arguments"), sources.element);
      given.hidden = isBeside || !input.sources.length;
    }
    if (value && sources && isBeside) {
      const fields = new Fields(value.fields, { sources });
      const json = button("link", () => dom.download(`${task.pipeline}.json`, new Blob([value.json])), "Download JSON");
      fill(result, el("div", "pair beside", sources.element, pane("good", [value.type ?? "Result", json], fields.element)));
    } else if (value && !value.is_last_reply) {
      const caption = value.type ? `Result: ${value.type}` : "Result, of no declared type";
      fill(result, pane("good", [caption], dom.marked(value.json, [])));
    } else if (task.error && !replies.some(({ error }) => error?.message === task.error?.message)) {
      fill(result, pane("bad", [task.error.type], dom.problem(task.error)));
    }
    if (task.status !== "running" && this.isNew("revealed", task.status)) reveal();
  }

  /** @param {Run} run */
  drawReplies({ task, replies: all }) {
    if (!this.isNew("replies", [all, task.status]) || !all.length) return;
    const options = all.map(({ seq, step, repairs, error }, index) => {
      const outcome = error ? "rejected" : repairs > 0 && count(repairs, "repair");
      return new Option(joined(`${index + 1} of ${all.length}`, step, outcome), String(seq));
    });
    fill(replies, ...options);
    replyChoice.hidden = all.length < 2;
    const fatal = all.findLast(({ error }) => error && error.type === task.error?.type);
    this.showReply(this.chosenReply ?? (fatal ?? all[all.length - 1]).seq);
  }

  /** @param {number} seq */
  async choose(seq) {
    this.chosenReply = seq;
    await this.showReply(seq);
    comparison.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} seq */
  showReply(seq) {
    replies.value = String(seq);
    return loadReply(call(`runs/${this.id}/replies/${seq}`), (/** @type {Reply} */ reply) =>
      fill(comparison, ...compare(reply, button("link", () => tryReply(reply, this.id, seq), "Try in Repair"))),
    );
  }
}

/** Brings an outcome that lies below the fold into sight, but not from under someone who is still typing. */
function reveal() {
  const isBelow = verdict.getBoundingClientRect().top > innerHeight * 0.6;
  if (isBelow && !hasTyped) verdict.scrollIntoView({ block: "start" });
}

let view = new View("");
let hasTyped = false;

/** @param {string} id */
export function open(id) {
  remember(["run"], id);
  hasTyped = false;
  view = new View(id);
  return view.read();
}

export function restore() {
  const id = recall("run");
  if (id) return open(id);
}

async function submit() {
  if (start.ariaDisabled === "true") return;
  select("run");
  form.blame([]);
  remember(["run"], null);
  hasTyped = false;
  view = new View("");
  const body = program.check().then(async () => ({ ...program.draft(), ...(await form.read()) }));
  await view.watch("runs", body);
}

function clear() {
  view = new View("");
  fill(comparison, el("p", "empty", "Run the pipeline to see the model's reply beside the validated value."));
}

program.changes.addEventListener("opened", clear);
find("documents", HTMLElement).addEventListener("change", () => remember(["run"], null));
replies.addEventListener("change", () => view.choose(Number(replies.value)));
dom.onPress(start, submit);
dom.onPress(cancel, async () => {
  const own = view;
  await call(`runs/${own.id}/cancel`, {}).catch((error) => view === own && fill(runNotice, complaint(error)));
  await own.read();
});
addEventListener("input", () => (hasTyped = true));
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || find("program", HTMLElement).hidden) return;
  // In a comment or a pasted reply, the keys are not meant for the pipeline.
  if (dom.isTyping(event.target) && !document.activeElement?.closest("#launch, #program")) return;
  event.preventDefault();
  if (!event.repeat) return submit();
});
