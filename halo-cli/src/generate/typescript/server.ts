// Carries out requests on `halo serve`.

export interface HaloOptions {
  /** The server's `HALO_SERVE_TOKEN`. */
  token?: string | undefined;
  /** How often to try again when the server is busy or out of reach. The default is 3. */
  retries?: number;
}

class HaloRemoteRun implements HaloRun {
  private readonly url: string;
  private readonly options: HaloOptions;
  private readonly messages: globalThis.AsyncGenerator<[string, string]>;
  private readonly stop = new AbortController();
  /** The path of the task that this call is waiting for. */
  private task: string | undefined;
  /** Whether this call started the task. Other calls may be waiting for one that it only joined. */
  private isStarter = false;
  /** The task as it stands once this call has halted it. */
  private halted = Promise.resolve("{}");

  constructor(url: string, options: HaloOptions, request: HaloRequest, body: string) {
    if (request.tools?.length) throw haloInputError("a server cannot call host tools; give the client what `load` returns");
    [this.url, this.options, this.messages] = [url.replace(/\/+$/, ""), options, this.exchange(request, body)];
  }

  async receive(): Promise<[string, string]> {
    try {
      this.stop.signal.throwIfAborted();
      return (await this.messages.next()).value;
    } catch (error) {
      if (this.stop.signal.aborted) return ["result", await this.halted];
      // The task outlives a lost connection, so that a call with the same key can come back to it.
      this.task = undefined;
      throw error;
    }
  }

  reply(): void {
    throw new HaloError("a server cannot call host tools");
  }

  cancel(): void {
    this.stop.abort();
    this.halt();
  }

  private halt(): void {
    const { task } = this;
    if (!task || !this.isStarter) return;
    const halt = async () => {
      await (await this.send(`${task}/cancel`, "{}", {}, 0)).text();
      return (await haloReadAnswer(await this.send(task, null, {}, 0, null)))[0];
    };
    // Nobody is left to hear that the server is gone.
    this.halted = halt().catch(() => "{}");
  }

  private waitFor(task: string): void {
    this.task = task;
    if (this.stop.signal.aborted) this.halt();
  }

  private async *exchange(request: HaloRequest, body: string): globalThis.AsyncGenerator<[string, string]> {
    const { action, run = "", question } = request;
    const retries = this.options.retries ?? 3;
    if (action === "run") {
      yield* this.submit(request, body, retries);
    } else if (action === "resume") {
      this.waitFor(`/tasks/${encodeURIComponent(run)}`);
    } else {
      const query = question === undefined ? "" : `?question=${encodeURIComponent(question)}`;
      // If only the response was lost, a second try would be refused as if the first had not been taken.
      await haloReadAnswer(await this.send(`/tasks/${encodeURIComponent(run)}/${action}${query}`, body, {}, 0));
      yield ["result", '{"status": "completed", "output": null}'];
    }
    while (this.task) {
      // Short waits, because proxies and `fetch` itself give up on a long one.
      const [text, { status }] = await haloReadAnswer(await this.send(this.task, null, { prefer: "wait=25" }, retries));
      if (["queued", "running", "interrupted"].includes(status)) continue;
      this.task = undefined;
      yield ["result", text];
    }
  }

  /** Starts the task. The server answers at once, so that a cancellation knows which task to halt. */
  private async *submit(request: HaloRequest, body: string, retries: number): globalThis.AsyncGenerator<[string, string]> {
    const { pipeline = "", key, traceparent, tracestate, stream } = request;
    const headers = {
      "idempotency-key": key ?? crypto.randomUUID(),
      ...(stream ? { accept: "text/event-stream" } : { prefer: "respond-async" }),
      ...(traceparent && { traceparent }),
      ...(tracestate && { tracestate }),
    };
    const response = await this.send(`/pipelines/${encodeURIComponent(pipeline)}`, body, headers, retries);
    // A key that this call made up can only have been used by its own earlier try.
    this.isStarter = key === undefined || !response.headers.has("idempotent-replayed");
    if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
      return this.waitFor(`/tasks/${(await haloReadAnswer(response))[1].run}`);
    }
    this.waitFor(response.headers.get("location") ?? "");
    const reader = response.body.pipeThrough(new TextDecoderStream(), { signal: this.stop.signal }).getReader();
    let [unended, event] = ["", ""];
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const lines = read.value.split("\n");
      lines[0] = unended + lines[0];
      unended = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("event:")) event = line.slice("event:".length).trim();
        else if (line.startsWith("data:") && event === "partial") yield [event, line.slice("data:".length)];
      }
    }
  }

  private async send(
    path: string,
    body: string | null,
    extra: object,
    retries: number,
    signal: globalThis.AbortSignal | null = this.stop.signal,
  ): Promise<globalThis.Response> {
    const { token } = this.options;
    const headers = { ...extra, "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
    const request = body === null ? { headers, signal } : { method: "POST", headers, body };
    for (let attempt = 0; ; attempt++) {
      try {
        const response = await fetch(this.url + path, request);
        if (attempt >= retries || ![429, 503].includes(response.status)) return response;
        await response.body?.cancel();
      } catch (error) {
        if (attempt >= retries || this.stop.signal.aborted) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, 1000 * 2 ** attempt));
      this.stop.signal.throwIfAborted();
    }
  }
}

async function haloReadAnswer(response: globalThis.Response): Promise<[text: string, answer: HaloAnswer]> {
  const text = await response.text();
  if (!/^\{"(run|status)":/.test(text)) throw new HaloError(`HTTP ${response.status}: ${text.slice(0, 200)}`);
  const answer: HaloAnswer = JSON.parse(text);
  if (answer.run === undefined) throw haloErrorOf(answer);
  return [text, answer];
}

export class HaloConnection extends HaloCaller {
  /** Takes the address of `halo serve`, or what `load` of the package `halo-lang` returns. */
  constructor(url: string | { haloBackend: HaloBackend } = "http://127.0.0.1:8787", options: HaloOptions = {}) {
    const remote: HaloBackend = (request, body) => new HaloRemoteRun(String(url), options, request, body);
    super(typeof url === "string" ? remote : url.haloBackend, haloConvertDates);
  }
}
