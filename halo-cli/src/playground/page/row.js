// The chosen row of a review: its input beside its result, which is accepted or corrected here.

import { call, failureOf } from "./api.js";
import { button, el, fill, notice, pane, problem, remarks, statusChip } from "./dom.js";
import { Fields } from "./fields.js";
import { recall, remember } from "./memory.js";
import { open } from "./run.js";
import { Sources } from "./sources.js";
import { select } from "./tabs.js";

/** @import { Failure, Task } from "./api.js" */
/** @import { Tree } from "./fields.js" */
/** @import { Input } from "./sources.js" */
/** @typedef {{ digest: string, task: Task, input: Input, result: Tree, label: Tree | null }} Stored */

/**
 * @param {number} position
 * @param {Failure} error
 */
export const unread = (position, error) => [
  el("header", "row", el("h3", "", `Row ${position}`), statusChip("failed")),
  notice("bad", problem(error)),
  el("p", "empty", "This row never ran, so there is nothing to label. Mend its input, and run the batch again."),
];

export class Row {
  #path;
  #stored;
  #key;
  #tree;
  #fields;
  #onSaved;
  #isSaving = false;
  #complaints = Object.assign(el("div"), { role: "alert" });
  #accept = button("primary", () => this.save());
  #discard;
  parts;

  /**
   * @param {string} batch
   * @param {number} position
   * @param {Stored} stored
   * @param {(movesOn: boolean) => Promise<void>} onSaved
   */
  constructor(batch, position, stored, onSaved) {
    const { digest, task, input, result, label } = stored;
    this.#path = `batches/${batch}/rows/${position}`;
    this.#stored = stored;
    this.#key = ["correction", batch, digest];
    this.#onSaved = onSaved;
    /** @type {Tree | null} */
    const unsaved = recall(...this.#key);
    this.#tree = unsaved ?? structuredClone(label ?? result);
    const sources = new Sources(input, task.run);
    const onEdit = () => {
      remember(this.#key, this.#tree);
      this.#showEdited(true);
    };
    this.#fields = new Fields(this.#tree, { sources, onEdit, original: task.status === "completed" ? result : undefined });
    const forget = () => {
      remember(this.#key, null);
      return onSaved(false);
    };
    this.#discard = button("quiet", forget, "Discard my changes");
    this.#showEdited(unsaved !== null);

    const showRun = () => {
      select("run");
      return open(task.run);
    };
    const unlabel = label && button("quiet", () => this.unlabel(), "Remove the label");
    const actions = el("div", "row actions", this.#discard, unlabel, this.#accept);
    const facts = [statusChip(task.status), ...remarks(task), button("link", showRun, "Show the run")];
    const caption = label ? "Label" : task.status === "completed" ? "Result" : "No result: type the right one";
    this.parts = [
      el("header", "row", el("h3", "", `Row ${position}`), ...facts, actions),
      task.error ? notice("bad", problem(task.error)) : task.reason && notice("warn", task.reason),
      this.#complaints,
      el("div", "pair beside", sources.element, pane(label ? "good" : "", [caption], this.#fields.element)),
    ];
  }

  /** @param {boolean} isEdited */
  #showEdited(isEdited) {
    const isTyped = isEdited || (this.#stored.task.status !== "completed" && !this.#stored.label);
    fill(this.#accept, isTyped ? "Save the correction" : "Accept", el("kbd", "", isTyped ? "↵" : "A"));
    this.#discard.hidden = !isEdited;
  }

  edit() {
    this.#fields.focus();
  }

  /** Saves the fields as they stand, which accepts the result if they have not been changed. */
  save() {
    return this.#send(this.#tree);
  }

  unlabel() {
    return this.#stored.label && this.#send(null);
  }

  /** @param {Tree | null} label */
  async #send(label) {
    if (this.#isSaving) return;
    this.#isSaving = true;
    const sent = JSON.stringify(this.#tree);
    try {
      await call(this.#path, { digest: this.#stored.digest, label });
    } catch (error) {
      this.#isSaving = false;
      const failure = failureOf(error);
      const issues = failure.issues && this.#fields.blame(failure.issues);
      fill(this.#complaints, notice("bad", problem({ ...failure, message: `Not saved: ${failure.message}`, issues })));
      if (!issues) this.#complaints.scrollIntoView({ block: "nearest" });
      return;
    }
    // What was typed while the label was on its way stays in sight, still to be saved.
    const isWhole = sent === JSON.stringify(this.#tree);
    if (isWhole) remember(this.#key, null);
    await this.#onSaved(label !== null && isWhole);
  }
}
