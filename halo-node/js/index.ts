// Runs Halo pipelines in this process.

import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

import { HaloCaller, type HaloCallOptions, type HaloRun, type HaloStream } from "./calls.js";
import { haloErrorOf } from "./errors.js";
import type { HaloOutput } from "./json.js";
import type { HaloPartial } from "./partials.js";

export type { HaloCallOptions, HaloStream, HaloTool } from "./calls.js";
export {
  DriverError,
  EvaluationError,
  HaloError,
  HaloHalted,
  type HaloIssue,
  HaloPaused,
  type HaloQuestion,
  InputError,
  LoopLimitError,
  PolicyViolation,
  ProviderError,
  SchemaValidationError,
  TimeoutError,
  ToolError,
} from "./errors.js";
export { type HaloExact, HaloNumber } from "./json.js";
export type { HaloPartial } from "./partials.js";
export type { HaloEvidence, HaloRemarks, HaloUsage } from "./reports.js";
export type { HaloUpload } from "./uploads.js";

interface Addon {
  load(path: string, model?: string, store?: string): { start(request: string, body: string): HaloRun };
  close(): HaloRun;
}

const addon: Addon = createRequire(import.meta.url)("./halo.node");

/** Halo validates a tool's arguments, so a function may declare the type that the program gives them. */
export type HaloTools = { [name: string]: (args: never, context: { signal: AbortSignal }) => unknown };

export interface LoadOptions {
  /** Runs every agent on this model, as `--model` does. */
  model?: string;
  /** A folder in which every run is recorded as a task. */
  store?: string | URL;
}

/** Checked pipelines. Results are plain JSON values; for types, give it to a client that `halo gen` wrote. */
class Program extends HaloCaller {
  /** Gives the pipeline's validated result, or rejects with a `HaloError`. */
  run<Result = unknown, Exact extends boolean = false>(
    pipeline: string,
    args: object = {},
    options?: HaloCallOptions<Exact>,
  ): Promise<HaloOutput<Result, Exact>> {
    return this.haloRun(pipeline, args, options);
  }

  /** Gives the models' replies as they arrive. The stream's `result()` is what `run` gives. */
  stream<Result = unknown, Exact extends boolean = false>(
    pipeline: string,
    args: object = {},
    options?: HaloCallOptions<Exact>,
  ): HaloStream<HaloPartial, HaloOutput<Result, Exact>> {
    return this.haloStream(pipeline, args, options);
  }
}

export type { Program };

/** Checks a `.halo` file, or each one in a folder. A mistake is an `InputError` with the report of `halo check`. */
export function load(path: string | URL, { model, store }: LoadOptions = {}): Program {
  const plain = (place: string | URL) => (place instanceof URL ? fileURLToPath(place) : place);
  try {
    const library = addon.load(plain(path), model, store && plain(store));
    return new Program((request, body) => library.start(JSON.stringify(request), body));
  } catch (error) {
    throw error instanceof Error && error.message.startsWith("{") ? haloErrorOf(JSON.parse(error.message)) : error;
  }
}

/** Stops MCP servers and sends the last telemetry. It runs when Node has nothing left to do, but not on `process.exit()`. */
export async function close(): Promise<void> {
  const run = addon.close();
  for (let [kind, json] = await run.receive(); kind === "log"; [kind, json] = await run.receive()) {
    console.warn(`halo: ${JSON.parse(json).text}`);
  }
}

process.once("beforeExit", close);
