// One call, from its request to its result. It is the same whether the run is in this process or on a server.

import { HaloError, HaloHalted, haloErrorOf, haloInputError } from "./errors.js";
import type { HaloTools } from "./index.js";
import { type HaloExact, type HaloInput, type HaloNumber, haloRead, haloWrite } from "./json.js";
import { type HaloDelta, HaloDrafts, type HaloPartial } from "./partials.js";
import type { HaloAnswer, HaloEvidence, HaloRemarks, HaloUsage } from "./reports.js";

/** A function of the backend that a pipeline or an agent may call. The signal is aborted when the run ends. */
export type HaloTool<Args, Result> = (
  args: HaloExact<Args>,
  context: { signal: globalThis.AbortSignal },
) => HaloInput<Result> | globalThis.PromiseLike<HaloInput<Result>>;

export interface HaloCallOptions<Exact extends boolean = false> {
  /** Returns a `HaloNumber` for each number that JavaScript would round. Without it, such a result is an error. */
  exact?: Exact;
  /**
   * Calls that share a key run the pipeline once, as a stored task. Cancelling the call that started the task, as a timeout
   * does, halts it for good, so a retry with that key gets `HaloHalted`. Cancelling another call only ends its wait.
   */
  idempotencyKey?: string;
  /** Is given the evidence for the run's `@quoted` values, just before the result is returned. */
  onEvidence?: (evidence: HaloEvidence[]) => void;
  /** Is told whether the result was flagged, corrected or repaired, just before it is returned. */
  onRemarks?: (remarks: HaloRemarks) => void;
  /** Is told what the run has used, whether or not it gave a result. If it is cancelled, that is just after the call ends. */
  onUsage?: (usage: HaloUsage) => void;
  /** Cancels the run. The call then rejects with the signal's reason. */
  signal?: globalThis.AbortSignal;
  /** The program's `Host` tools, by names such as `"Orders.status"`. */
  tools?: HaloTools;
  /** The W3C trace context under which the run's spans go. */
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

export interface HaloRequest {
  action: "run" | "resume" | "answer" | "cancel";
  pipeline?: string;
  stream?: boolean;
  run?: string;
  question?: string | undefined;
  key?: string | undefined;
  tools?: string[];
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

/** A request in progress. A message is a kind and some JSON, and the last one is a `result`, even after `cancel`. */
export interface HaloRun {
  receive(): Promise<[kind: string, json: string]>;
  reply(id: number, text: string, isError: boolean): void;
  cancel(): void;
}

export type HaloBackend = (request: HaloRequest, body: string) => HaloRun;

/** Gives the value at a place, such as `result Chat`, its JavaScript form, or if it is to be sent, its JSON form. */
export type HaloConvert = (place: string, value: unknown, isSent: boolean) => unknown;

interface HaloToolCall {
  id: number;
  name: string;
  arguments: unknown;
}

class HaloCall {
  private readonly stop = new AbortController();
  private readonly options: HaloCallOptions<boolean>;
  private readonly convert: HaloConvert;
  private readonly pipeline: string | undefined;
  private outcome: { value: unknown } | { error: unknown } | undefined;
  readonly partials: globalThis.AsyncGenerator<HaloPartial, void>;

  constructor(client: HaloCaller, request: HaloRequest, value: unknown, options: HaloCallOptions<boolean>) {
    [this.options, this.convert, this.pipeline] = [options, client.haloConvert, request.pipeline];
    this.partials = this.make(client.haloBackend, request, value);
  }

  async result(): Promise<unknown> {
    while (!(await this.partials.next()).done);
    if (this.outcome && "value" in this.outcome) return this.outcome.value;
    throw this.outcome ? this.outcome.error : haloCancelled();
  }

  cancel(): void {
    this.stop.abort(haloCancelled());
  }

  /** However this generator ends, the run ends with it. */
  private async *make(backend: HaloBackend, request: HaloRequest, value: unknown): globalThis.AsyncGenerator<HaloPartial, void> {
    const { signal, idempotencyKey: key, traceparent, tracestate, exact } = this.options;
    const [stop, drafts] = [this.stop.signal, new HaloDrafts()];
    const abort = () => this.stop.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    let unfinished: { run: HaloRun; last: Promise<[string, string]> } | undefined;
    try {
      const body = await haloWrite(this.convert(`arguments ${this.pipeline}`, value, true));
      signal?.throwIfAborted();
      stop.throwIfAborted();
      const run = backend({ ...request, key, traceparent, tracestate, tools: this.toolNames() }, body);
      let interrupt: ((reason: unknown) => void) | undefined;
      stop.addEventListener("abort", () => (run.cancel(), interrupt?.(stop.reason)));
      while (!this.outcome) {
        stop.throwIfAborted();
        const last = run.receive();
        unfinished = { run, last };
        const [kind, json] = await new Promise<[string, string]>((resolve, reject) => {
          interrupt = reject;
          last.then(resolve, reject);
        });
        const { value: message, long } = haloRead(json);
        if (kind === "log") console.warn(`halo: ${(message as { text: string }).text}`);
        if (kind === "tool") void this.callTool(message as HaloToolCall, run);
        for (const partial of kind === "partial" ? drafts.add(message as HaloDelta, !long || !!exact) : drafts.flush()) {
          const place = `partial ${this.pipeline} ${partial.step}`;
          yield partial.reset ? partial : { ...partial, value: this.convert(place, partial.value, false) };
        }
        if (kind !== "result") continue;
        unfinished = undefined;
        this.outcome = { value: this.end(message as HaloAnswer, long) };
      }
    } catch (error) {
      this.outcome = { error };
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
      this.stop.abort("the run has ended");
      if (unfinished && this.options.onUsage) void this.tellLateUsage(unfinished.run, unfinished.last);
    }
  }

  /** Reads a cancelled run to its end. `last` is the message that was asked for last, which may be the result. */
  private async tellLateUsage(run: HaloRun, last: Promise<[string, string]>): Promise<void> {
    try {
      // If this one failed, the call has already said why.
      let [kind, json] = await last.catch((): [string, string] => ["result", "{}"]);
      while (kind !== "result") [kind, json] = await run.receive();
      this.tellUsage(JSON.parse(json));
    } catch (error) {
      console.error("halo: cannot report the usage of a cancelled run:", error);
    }
  }

  private tellUsage({ usage }: HaloAnswer): void {
    if (usage) this.options.onUsage?.({ inputTokens: usage.input_tokens, outputTokens: usage.output_tokens, cost: usage.cost });
  }

  private toolNames(): string[] {
    const tools: [string, unknown][] = Object.entries(this.options.tools ?? {});
    const [name] = tools.find(([, tool]) => typeof tool !== "function") ?? [];
    if (name !== undefined) throw haloInputError(`the host tool \`${name}\` is not a function`);
    return tools.map(([name]) => name);
  }

  private async callTool({ id, name, arguments: args }: HaloToolCall, run: HaloRun): Promise<void> {
    const tools = this.options.tools as { [name: string]: HaloTool<unknown, unknown> };
    try {
      const result = await tools[name]?.(this.convert(`call ${name}`, args, false), { signal: this.stop.signal });
      run.reply(id, await haloWrite(this.convert(`reply ${name}`, result, true)), false);
    } catch (error) {
      // A model reads this, and an error's text may hold secrets, so only that of a `ToolError` is passed on.
      if (error instanceof Error && "isHaloToolError" in error) return run.reply(id, error.message, true);
      if (!this.stop.signal.aborted) console.error(`halo: the host tool \`${name}\` failed:`, error);
      run.reply(id, `it threw ${error instanceof Error ? error.name : "an error"}`, true);
    }
  }

  private end(answer: HaloAnswer, long: HaloNumber | undefined): unknown {
    const { exact, onEvidence, onRemarks } = this.options;
    const { evidence = [], flags = [], corrections = 0, repairs = 0 } = answer;
    this.tellUsage(answer);
    if (answer.status !== "completed") throw haloErrorOf(answer);
    if (long && !exact) {
      const help = "call with `{ exact: true }` to get it as a `HaloNumber`";
      throw new HaloError({ message: `${long.digits} does not fit a JavaScript number`, help }, answer.run);
    }
    onEvidence?.(evidence);
    onRemarks?.({ flags, corrections, repairs });
    return this.convert(`result ${this.pipeline}`, answer.output, false);
  }
}

function haloCancelled(): HaloHalted {
  return new HaloHalted({ type: "HaloHalted", message: "cancelled" });
}

/** The run starts when this is first read, and a failure is thrown by the loop. Leaving the loop cancels the run. */
export interface HaloStream<Part, Result> extends globalThis.AsyncIterable<Part> {
  /** Waits for the validated result, and skips the partials that are left. */
  result(): Promise<Result>;
  /** Cancels the run, unless it has ended. */
  cancel(): void;
}

/** What a program in this process and a generated client have in common. */
export class HaloCaller {
  readonly haloBackend: HaloBackend;
  readonly haloConvert: HaloConvert;

  constructor(backend: HaloBackend, convert: HaloConvert = (_, value) => value) {
    [this.haloBackend, this.haloConvert] = [backend, convert];
  }

  /**
   * Answers a paused task, for example with `{ approved: true }`. `question` is the `id` of one of
   * `HaloPaused.questions`. Only a task's first answer is sure to be taken without it. An answer to a question that is
   * closed throws `InputError`.
   */
  async answerTask(run: string, answer: unknown, question?: string): Promise<void> {
    await new HaloCall(this, { action: "answer", run, question }, answer, {}).result();
  }

  /** Goes on with a stored task that was answered or interrupted, and gives its result as plain JSON. */
  resumeTask(run: string, options: HaloCallOptions<boolean> = {}): Promise<unknown> {
    return new HaloCall(this, { action: "resume", run }, null, options).result();
  }

  /** Halts a stored task, whichever process runs it. */
  async cancelTask(run: string): Promise<void> {
    await new HaloCall(this, { action: "cancel", run }, null, {}).result();
  }

  protected haloRun<Result>(pipeline: string, args: object, options: HaloCallOptions<boolean> = {}): Promise<Result> {
    return new HaloCall(this, { action: "run", pipeline }, args, options).result() as Promise<Result>;
  }

  protected haloStream<Part, Result>(
    pipeline: string,
    args: object,
    options: HaloCallOptions<boolean> = {},
  ): HaloStream<Part, Result> {
    const call = new HaloCall(this, { action: "run", pipeline, stream: true }, args, options);
    return {
      [Symbol.asyncIterator]: () => call.partials as globalThis.AsyncIterator<Part>,
      result: () => call.result() as Promise<Result>,
      cancel: () => call.cancel(),
    };
  }
}
