// Why a call gave no result.

import type { HaloAnswer } from "./reports.js";

/** One place where a value missed its type. */
export interface HaloIssue {
  path: string;
  expected: string;
  found: string;
}

/** Something that a paused run waits to be told. */
export interface HaloQuestion {
  id: string;
  text: string;
  attachments: unknown[];
}

export interface HaloFailure {
  type?: string;
  message: string;
  issues?: HaloIssue[];
  help?: string | undefined;
}

/** A call that gave no result. Its subclass says why. */
export class HaloError extends Error {
  /** The task's id. With none, the request was refused and nothing ran. */
  readonly run: string | undefined;
  readonly issues: HaloIssue[];
  readonly help: string | undefined;

  constructor(cause: HaloFailure | string, run?: string) {
    const failure: HaloFailure = typeof cause === "string" ? { type: new.target.name, message: cause } : cause;
    super(failure.message);
    this.name = failure.type ?? "HaloError";
    this.run = run;
    this.issues = failure.issues ?? [];
    this.help = failure.help;
  }
}

/** A model's reply, or another value, did not have its declared type. */
export class SchemaValidationError extends HaloError {}
export class PolicyViolation extends HaloError {}
export class ProviderError extends HaloError {}
export class DriverError extends HaloError {}
export class ToolError extends HaloError {
  /** The package and each generated module have a class of their own, and know each other's by this mark. */
  get isHaloToolError(): true {
    return true;
  }
}
export class TimeoutError extends HaloError {}
export class LoopLimitError extends HaloError {}
export class EvaluationError extends HaloError {}
/** The program, the arguments, or the request that carried them, were wrong. */
export class InputError extends HaloError {}
/** A gate, a precheck, a cycle cap or a cancellation stopped the run. */
export class HaloHalted extends HaloError {}
/** The run waits for an answer: give it with `answerTask`, then call again with the same `idempotencyKey`. */
export class HaloPaused extends HaloError {
  /** The open questions, the oldest first. */
  readonly questions: HaloQuestion[];

  constructor(failure: HaloFailure, run?: string, questions: HaloQuestion[] = []) {
    super(failure, run);
    this.questions = questions;
  }
}

const haloErrors: { [type: string]: typeof HaloError | undefined } = {
  SchemaValidationError,
  PolicyViolation,
  ProviderError,
  DriverError,
  ToolError,
  TimeoutError,
  LoopLimitError,
  EvaluationError,
  InputError,
};

export function haloErrorOf({ run, status, reason, error, questions = [], help }: HaloAnswer): HaloError {
  if (error) return new (haloErrors[error.type ?? ""] ?? HaloError)(error, run);
  const message = reason ?? status;
  if (status !== "paused") return new HaloHalted({ type: "HaloHalted", message }, run);
  const open = questions.map((it) => ({ id: it.id, text: it.text, attachments: it.yield?.attachments ?? [] }));
  return new HaloPaused({ type: "HaloPaused", message, help }, run, open);
}

export function haloInputError(message: string): InputError {
  return new InputError({ type: "InputError", message });
}
