// What a call can tell besides its result.

import type { HaloFailure } from "./errors.js";

/** Where a `@quoted` value was found. */
export interface HaloEvidence {
  step: string;
  /** The index of the item of each `each` that the step ran in. */
  item?: number[];
  path: string;
  source: string;
  /** In code points, not UTF-16 units: the match is `[...source].slice(start, end).join("")`. */
  start: number;
  end: number;
  /** Absent where `Redact` hides it. */
  text?: string;
  /** In a document, the page on which the match starts, from 1. */
  page?: number;
  /** How often the sources hold the value, if more than once. */
  matches?: number;
}

/** How a result was reached. All three are empty or zero for a clean one. */
export interface HaloRemarks {
  /** The `@check`s that do not hold. */
  flags: string[];
  /** How many replies `@correct` sent back. */
  corrections: number;
  /** How many accepted replies `Repair` changed. */
  repairs: number;
}

/** The tokens of all of a run's calls. */
export interface HaloUsage {
  inputTokens: number;
  outputTokens: number;
  /** In US dollars, or `null` if no model had a known price. */
  cost: number | null;
}

export interface HaloAnswer {
  run?: string;
  status: string;
  output?: unknown;
  evidence?: HaloEvidence[];
  flags?: string[];
  corrections?: number;
  repairs?: number;
  reason?: string;
  error?: HaloFailure;
  questions?: { id: string; text: string; yield?: { attachments: unknown[] } }[];
  usage?: { input_tokens: number; output_tokens: number; cost: number | null };
  help?: string;
}
