/** One place where a value missed its type. */
export interface HaloIssue {
  path: string;
  expected: string;
  found: string;
}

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

/** Something that a paused run waits to be told. */
export interface HaloQuestion {
  id: string;
  text: string;
  attachments: unknown[];
}

/** A number with more digits than JavaScript's own can hold. `Number(it)` gives the nearest of those. */
export class HaloNumber {
  readonly digits: string;

  /** Takes a number as JSON spells it, such as `"1.123456789012345678"`. */
  constructor(digits: string) {
    if (!/^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(digits)) {
      throw haloInputError(`${JSON.stringify(digits)} is not a number`);
    }
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }
}

/** `T`, where any number may also be a `Long`. */
export type HaloExact<T, Long = HaloNumber> = T extends number
  ? number | Long
  : T extends globalThis.Date | HaloBytes
    ? T
    : T extends object
      ? { [Key in keyof T]: HaloExact<T[Key], Long> }
      : T;

type HaloInput<T> = HaloExact<T, HaloNumber | bigint>;
type HaloOutput<T, Exact extends boolean> = Promise<Exact extends true ? HaloExact<T> : T>;

interface HaloFailure {
  type?: string;
  message: string;
  issues?: HaloIssue[];
  help?: string;
}

interface HaloAnswer {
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
  /** The first number in the answer that had to become a `HaloNumber`. */
  long: HaloNumber | undefined;
}

/** A call that gave no result. Its subclass says why. */
export class HaloError extends Error {
  /** The task's id. With none, the request was refused and nothing ran. */
  readonly run: string | undefined;
  readonly issues: HaloIssue[];
  readonly help: string | undefined;

  constructor(failure: HaloFailure, run?: string) {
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
export class ToolError extends HaloError {}
export class TimeoutError extends HaloError {}
export class LoopLimitError extends HaloError {}
export class EvaluationError extends HaloError {}
/** The arguments, or the request that carried them, were wrong. */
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

export interface HaloOptions {
  /** The server's `HALO_SERVE_TOKEN`. */
  token?: string | undefined;
  /** How often to try again when the server is busy or out of reach. The default is 3. */
  retries?: number;
}

export interface HaloCallOptions<Exact extends boolean = false> {
  /** Returns a `HaloNumber` for each number that JavaScript would round. Without it, such a result is an error. */
  exact?: Exact;
  /** Calls that share a key run the pipeline once. By default each call has a new one. */
  idempotencyKey?: string;
  /** Is given the evidence for the run's `@quoted` values, just before the result is returned. */
  onEvidence?: (evidence: HaloEvidence[]) => void;
  /** Is told whether the result was flagged, corrected or repaired, just before it is returned. */
  onRemarks?: (remarks: HaloRemarks) => void;
  /** Stops the waiting. The task goes on. */
  signal?: globalThis.AbortSignal;
}

class HaloConnection {
  private readonly haloUrl: string;
  private readonly haloOptions: HaloOptions;

  constructor(url: string = "http://127.0.0.1:8787", options: HaloOptions = {}) {
    this.haloUrl = url.replace(/\/+$/, "");
    this.haloOptions = options;
  }

  /**
   * Answers a paused task, for example with `{ approved: true }`. `question` is the `id` of one of
   * `HaloPaused.questions`. Only a task's first answer is sure to be taken without it. An answer to a question that is
   * closed throws `InputError`.
   */
  async answerTask(run: string, answer: unknown, question?: string): Promise<void> {
    const query = question === undefined ? "" : `?question=${encodeURIComponent(question)}`;
    // If only the response was lost, a second try would be refused as if the answer had not been taken.
    await this.haloSend(`/tasks/${encodeURIComponent(run)}/answer${query}`, answer, { prefer: "respond-async" }, 0);
  }

  async cancelTask(run: string): Promise<void> {
    await this.haloSend(`/tasks/${encodeURIComponent(run)}/cancel`, {}, {}, 0);
  }

  protected async haloRun(
    pipeline: string,
    given: object,
    options: HaloCallOptions<boolean> = {},
    shapes?: [args: number, result: number],
  ): Promise<unknown> {
    const args = shapes ? haloMapDates(shapes[0], given, haloWriteDate) : given;
    const retries = this.haloOptions.retries ?? 3;
    // Short waits, because proxies and `fetch` itself give up on a long one.
    const headers = { prefer: "wait=25", "idempotency-key": options.idempotencyKey ?? crypto.randomUUID() };
    let answer = await this.haloSend(`/pipelines/${encodeURIComponent(pipeline)}`, args, headers, retries, options);
    while (["queued", "running", "interrupted"].includes(answer.status)) {
      answer = await this.haloSend(`/tasks/${answer.run}`, undefined, headers, retries, options);
    }
    if (answer.status !== "completed") throw haloErrorOf(answer);
    if (answer.long && !options.exact) {
      const help = "call with `{ exact: true }` to get it as a `HaloNumber`";
      throw new HaloError({ message: `${answer.long.digits} does not fit a JavaScript number`, help }, answer.run);
    }
    options.onEvidence?.(answer.evidence ?? []);
    options.onRemarks?.({ flags: answer.flags ?? [], corrections: answer.corrections ?? 0, repairs: answer.repairs ?? 0 });
    return shapes ? haloMapDates(shapes[1], answer.output, haloReadDate) : answer.output;
  }

  private async haloSend(
    path: string,
    value: unknown,
    headers: { [name: string]: string },
    retries: number,
    options: HaloCallOptions<boolean> = {},
  ): Promise<HaloAnswer> {
    const { token } = this.haloOptions;
    const request = {
      method: value === undefined ? "GET" : "POST",
      headers: { ...headers, "content-type": "application/json", ...(token ? { authorization: `Bearer ${token}` } : {}) },
      body: value === undefined ? null : await haloWrite(value),
      signal: options.signal ?? null,
    };
    for (let attempt = 0; ; attempt++) {
      try {
        const response = await fetch(this.haloUrl + path, request);
        const text = await response.text();
        if (attempt >= retries || ![429, 503].includes(response.status)) return haloRead(text, response.status);
      } catch (error) {
        if (attempt >= retries || error instanceof HaloError || options.signal?.aborted) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, 1000 * 2 ** attempt));
    }
  }
}

function haloErrorOf({ run, status, reason, error, questions = [] }: HaloAnswer): HaloError {
  if (error) return new (haloErrors[error.type ?? ""] ?? HaloError)(error, run);
  const message = reason ?? status;
  if (status !== "paused") return new HaloHalted({ type: "HaloHalted", message }, run);
  const open = questions.map((it) => ({ id: it.id, text: it.text, attachments: it.yield?.attachments ?? [] }));
  return new HaloPaused({ type: "HaloPaused", message }, run, open);
}

function haloInputError(message: string): InputError {
  return new InputError({ type: "InputError", message });
}

/** A number's significant digits and its exponent, which are the same for each of its spellings. */
function haloSignificant(number: string): [digits: string, exponent: number] {
  const [, whole = "", fraction = "", exponent = "0"] = /(\d+)\.?(\d*)(?:e(.+))?/i.exec(number) ?? [];
  const padded = (whole + fraction).replace(/^0+/, "");
  const digits = padded.replace(/0+$/, "");
  return [digits, digits ? Number(exponent) - fraction.length + padded.length : 0];
}

/** `JSON.stringify` cannot write a long number, so each goes in as a marked string that then loses its quotes. */
async function haloWrite(value: unknown): Promise<string> {
  const [mark, encoded] = [crypto.randomUUID(), await haloEncodeBytes(value)];
  const text = JSON.stringify(value, function (this: { [key: string]: unknown }, key, part: unknown) {
    // For Node's `Buffer`, `part` is already what its `toJSON` made of it.
    const data = encoded.get(this[key]);
    if (data !== undefined) return haloWriteBytes(this, key, this[key], data);
    if (part instanceof HaloNumber || typeof part === "bigint") return mark + part.toString();
    if (typeof part !== "number") return part;
    // It would be sent as `null`.
    if (!Number.isFinite(part)) throw haloInputError(`\`${key}\` is ${part}, which JSON cannot hold`);
    // Past 2^53 a number stands for several integers. A round one, such as 1e18, is taken at its word.
    if (Math.abs(part) >= 2 ** 53 && Math.abs(part) < 1e21 && haloSignificant(String(part))[0].length > 15) {
      throw haloInputError(`\`${key}\` is ${part}, which JavaScript may have rounded; pass a bigint`);
    }
    return part;
  });
  return text.replace(new RegExp(`"${mark}([^"]+)"`, "g"), "$1");
}

/** `JSON.parse` would round a long number, so each is first turned into a marked string. */
function haloRead(text: string, status: number): HaloAnswer {
  if (!/^\{"(run|status)":/.test(text)) throw new HaloError({ message: `HTTP ${status}: ${text.slice(0, 200)}` });
  const mark = crypto.randomUUID();
  let long: HaloNumber | undefined;
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) => {
    if (token.startsWith('"')) return token;
    if (haloSignificant(token).join() === haloSignificant(String(Number(token))).join()) return token;
    long ??= new HaloNumber(token);
    return `"${mark}${token}"`;
  });
  const revive = (_: string, part: unknown): unknown =>
    typeof part === "string" && part.startsWith(mark) ? new HaloNumber(part.slice(mark.length)) : part;
  const answer = { ...JSON.parse(marked, long && revive), long } as HaloAnswer;
  if (answer.run === undefined) throw haloErrorOf(answer);
  return answer;
}
