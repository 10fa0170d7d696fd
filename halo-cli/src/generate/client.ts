/** One place where a value missed its type. */
export interface HaloIssue {
  path: string;
  expected: string;
  found: string;
}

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
  reason?: string;
  error?: HaloFailure;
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
export class HaloPaused extends HaloError {}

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

export interface HaloCallOptions {
  /** Calls that share a key run the pipeline once. By default each call has a new one. */
  idempotencyKey?: string;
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

  /** Answers a paused task, for example with `{ approved: true }`. */
  async answerTask(run: string, answer: unknown): Promise<void> {
    // A second try could answer the next question.
    await this.haloSend(`/tasks/${encodeURIComponent(run)}/answer`, answer, { prefer: "respond-async" }, 0);
  }

  async cancelTask(run: string): Promise<void> {
    await this.haloSend(`/tasks/${encodeURIComponent(run)}/cancel`, {}, {}, 0);
  }

  protected async haloRun(pipeline: string, args: object, options: HaloCallOptions = {}): Promise<unknown> {
    const retries = this.haloOptions.retries ?? 3;
    // Short waits, because proxies and `fetch` itself give up on a long one.
    const headers = { prefer: "wait=25", "idempotency-key": options.idempotencyKey ?? crypto.randomUUID() };
    let answer = await this.haloSend(`/pipelines/${encodeURIComponent(pipeline)}`, args, headers, retries, options);
    while (["queued", "running", "interrupted"].includes(answer.status)) {
      answer = await this.haloSend(`/tasks/${answer.run}`, undefined, headers, retries, options);
    }
    if (answer.status === "completed") return answer.output;
    throw haloErrorOf(answer);
  }

  private async haloSend(
    path: string,
    value: unknown,
    headers: { [name: string]: string },
    retries: number,
    options: HaloCallOptions = {},
  ): Promise<HaloAnswer> {
    const { token } = this.haloOptions;
    const request = {
      method: value === undefined ? "GET" : "POST",
      headers: { ...headers, "content-type": "application/json", ...(token ? { authorization: `Bearer ${token}` } : {}) },
      body: value === undefined ? null : JSON.stringify(value, haloRefuseNonFinite),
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

function haloErrorOf({ run, status, reason, error }: HaloAnswer): HaloError {
  if (error) return new (haloErrors[error.type ?? ""] ?? HaloError)(error, run);
  const message = reason ?? status;
  if (status === "paused") return new HaloPaused({ type: "HaloPaused", message }, run);
  return new HaloHalted({ type: "HaloHalted", message }, run);
}

/** `JSON.stringify` would send `null` in place of such a number. */
function haloRefuseNonFinite(key: string, value: unknown): unknown {
  if (typeof value !== "number" || Number.isFinite(value)) return value;
  throw new InputError({ type: "InputError", message: `\`${key}\` is ${value}, which JSON cannot hold` });
}

function haloRead(text: string, status: number): HaloAnswer {
  if (!/^\{"(run|status)":/.test(text)) throw new HaloError({ message: `HTTP ${status}: ${text.slice(0, 200)}` });
  const answer = JSON.parse(text) as HaloAnswer;
  if (answer.run === undefined) throw haloErrorOf(answer);
  // `JSON.parse` rounds a long integer without a word.
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|\d[\d.eE+-]*/g) ?? [];
  const rounded = tokens.find((token) => /^\d{16,20}$/.test(token) && String(Number(token)) !== token);
  if (rounded) throw new HaloError({ message: `${rounded} does not fit a JavaScript number` }, answer.run);
  return answer;
}
