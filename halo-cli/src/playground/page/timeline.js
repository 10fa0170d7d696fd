// Words each event of a run for the timeline.

import { phrase } from "./compare.js";
import { count, dollars, duration, el, joined, prose } from "./dom.js";

/** @import { RunEvent } from "./api.js" */
/** @import { Tone } from "./dom.js" */
/** @typedef {[tone: Tone, title: string, detail?: string]} Wording */

/** @param {RunEvent} event */
const score = ({ score }) => (typeof score === "number" ? `score ${score.toFixed(2)}` : "");

/** @type {Record<string, (event: RunEvent) => Wording | null>} */
const WORDINGS = {
  task_started: (e) => ["", `${e.pipeline} started`],
  task_completed: () => ["good", "Completed"],
  task_halted: (e) => ["warn", "Halted", e.reason],
  task_failed: (e) => ["bad", "Failed", e.error.type],
  task_paused: (e) => ["warn", "Paused", e.reason],
  printed: (e) => ["", "Printed", e.text],
  logged: (e) => ["", "Logged", e.text],
  notice: (e) => ["info", "Note", e.message],
  policy_violation: (e) => ["bad", `Policy violation in ${e.step}`, e.message],
  step_caught: (e) => ["warn", `Caught ${e.error.type}`, e.error.message],
  tool_called: (e) => [e.is_error ? "bad" : "info", `${e.tool}.${e.method} ${e.is_error ? "failed" : "called"}`],
  answered: (e) => ["info", "Answered", e.answer?.action ?? JSON.stringify(e.answer)],
  cycle_started: (e) => ["", `Cycle ${e.cycle}`],
  loop_guard_decision: (e) => ["", e.decision === "continue" ? "Going round again" : "Out of cycles"],
  workflow_terminated: (e) => ["", "Loop ended", e.reason],
  driver_started: (e) => ["info", `${e.step} called`, joined(e.model, ...e.rules)],
  driver_tool_use: (e) => ["info", `Used ${e.name}`, JSON.stringify(e.args)],
  driver_tool_result: (e) => (e.is_error ? ["bad", "The tool failed"] : null),
  driver_finished: () => null,
  model_replied: (e) => [
    "info",
    `${e.step} replied`,
    joined(`${count(e.input_tokens, "token")} in, ${e.output_tokens} out`, dollars(e.cost)),
  ],
  reply_reused: (e) => ["", `${e.step} reused a reply`],
  evidence: (e) => ["good", `${count(e.evidence.length, "quote")} found`],
  model_failed: (e) => ["bad", `${e.step} failed`, e.error.message],
  reply_rejected: (e) => ["bad", "Reply rejected", e.error.message],
  call_retried: (e) => ["warn", `Retrying ${e.step}`, e.message],
  call_corrected: (e) => ["warn", `Sent back for correction ${e.attempt}`],
  call_cascaded: (e) => ["warn", `Trying ${e.next}`],
  "output.coercion.success": (e) => ["warn", "Repaired", e.transforms.map(phrase).join(", ")],
  "output.coercion.fail": (e) => ["bad", "Beyond repair", e.reason],
  "structured.applied": (e) => ["", "Structured output", e.mode],
  "structured.skipped": (e) => ["", "Structured output skipped", e.reason],
  "grammar.enforce.pass": () => ["good", "Grammar held"],
  "grammar.enforce.fail": (e) => ["bad", "Grammar broken", e.reason],
  "grammar.enforce.skipped": (e) => ["", "Grammar skipped", e.reason],
  "aros.reasoning.precheck.pass": (e) => ["good", "Precheck passed", score(e)],
  "aros.reasoning.precheck.fail": (e) => ["bad", "Precheck failed", joined(score(e), ...e.missing, e.feedback)],
  "reasoning.validation": (e) => [e.result === "pass" ? "good" : "bad", `Consensus: ${e.result}`, score(e)],
};

/**
 * `null` for an event that is not worth a line.
 * @param {RunEvent} event
 * @param {string} started When the run began.
 * @param {Node | false} action
 */
export function line(event, started, action) {
  if (event.event === "prompt") {
    return el("li", "", el("time"), el("details", "", el("summary", "", "Prompt"), el("pre", "", event.text)));
  }
  /** @type {Wording | null} */
  const wording = event.event in WORDINGS ? WORDINGS[event.event](event) : ["", event.event];
  if (!wording) return null;
  const [tone, title, detail] = wording;
  const isOutput = event.event === "printed" || event.event === "logged";
  const details = detail && el("span", "soft", ...(isOutput ? [detail] : prose(detail)));
  const time = duration(Math.max(0, Date.parse(event.time ?? started) - Date.parse(started)));
  return el("li", tone, el("time", "", time), el("p", "", el("b", "", title), details, action));
}
