// Talks to the server, and says what it answers with. Values come as text, so that no digit is lost.

/** @import { Tree } from "./fields.js" */
/** @import { Input } from "./sources.js" */
/** @typedef {[start: number, end: number]} Range */
/** @typedef {{ path: string, expected: string, found: string }} Issue */
/** @typedef {{ type: string, message: string, issues?: Issue[], help?: string }} Failure */
/** @typedef {{ input_tokens: number, output_tokens: number, cost: number | null }} Usage */
/** @typedef {{ document: string, source: string }} Draft */
/** @typedef {[start: number, end: number, kind: string]} Highlight */
/**
 * @typedef {object} Diagnostic
 * @property {"Error" | "Warning"} severity
 * @property {string} code
 * @property {string} message
 * @property {string | null} help
 * @property {[number, number] | null} range Absent if it lies in an imported file.
 * @property {string | null} elsewhere The file and line, if it lies in an imported file.
 * @property {[number, number, string] | null} fix
 */
/**
 * @typedef {object} Param
 * @property {string} name
 * @property {string} type
 * @property {string | null} doc
 * @property {string[]} choices
 * @property {"one" | "many" | null} files How many documents it takes.
 * @property {boolean} required
 * @property {string | null} default
 * @property {string | null} sample
 */
/** @typedef {{ name: string, params: Param[], returns: string | null, missing_key: string | null }} Pipeline */
/** @typedef {{ pipelines: Pipeline[], main: string | null, types: string[] }} Outline */
/** @typedef {{ highlights: Highlight[], diagnostics: Diagnostic[], outline: Outline | null }} Analysis */
/**
 * @typedef {object} Task
 * @property {string} run
 * @property {string} status
 * @property {string} pipeline
 * @property {string} created
 * @property {string} updated
 * @property {Usage} usage
 * @property {string} [reason]
 * @property {Failure} [error]
 * @property {string[]} [flags]
 * @property {number} [corrections]
 * @property {number} [repairs]
 */
/** @typedef {{ id: string, kind: "verdict" | "event" | "outcome", text: string, attachments: string[] }} Question */
/** @typedef {{ event: string, time?: string, [field: string]: any }} RunEvent */
/**
 * @typedef {object} Run
 * @property {Task} task
 * @property {{ fields: Tree, json: string, type: string | null, is_last_reply: boolean } | null} result
 * @property {Input | null} input Sent at first, and once the run has ended.
 * @property {Question | null} question
 * @property {boolean} is_ours Whether this playground started it.
 * @property {{ seq: number, step: string, repairs: number, error: Failure | null }[]} replies
 * @property {(RunEvent | null)[]} timeline
 */

const token = new URLSearchParams(location.search).get("token") ?? "";

/** Hears `lost` and `found` as the server stops and starts answering. */
export const connection = new EventTarget();
let isLost = false;

export class Refused extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(failure.message);
    this.failure = failure;
  }
}

/**
 * @param {unknown} error
 * @returns {Failure}
 */
export const failureOf = (error) =>
  error instanceof Refused ? error.failure : { type: "", message: error instanceof Error ? error.message : String(error) };

function lose() {
  if (!isLost) connection.dispatchEvent(new Event("lost"));
  isLost = true;
  return new Error("The playground's server does not answer.");
}

/**
 * @param {string} path
 * @param {object} [body] A file is sent as it is, and anything else as JSON.
 * @param {AbortSignal} [signal]
 */
export async function send(path, body, signal) {
  const request = { method: body ? "POST" : "GET", body: body instanceof Blob ? body : JSON.stringify(body), signal };
  const response = await fetch(`/api/${path}`, { ...request, headers: { authorization: `Bearer ${token}` } }).catch((error) => {
    throw signal?.aborted ? error : lose();
  });
  // Another launch has taken the port, and has another token.
  if (response.status === 401) throw lose();
  if (isLost) {
    isLost = false;
    connection.dispatchEvent(new Event("found"));
  }
  if (!response.ok) throw new Refused((await response.json()).error);
  return response;
}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(path, body) {
  return (await send(path, body)).json();
}

/**
 * Hands over each event of a run as it happens, until the run ends or pauses.
 * @param {string} path
 * @param {object} body
 * @param {(event: RunEvent) => void} hear
 * @param {AbortSignal} [signal]
 */
export async function follow(path, body, hear, signal) {
  const reader = (await send(path, body, signal)).body?.pipeThrough(new TextDecoderStream()).getReader();
  const read = () =>
    reader?.read().catch((error) => {
      throw signal?.aborted ? error : lose();
    });
  let unfinished = "";
  for (let piece = await read(); piece?.value !== undefined; piece = await read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines.map((line) => JSON.parse(line))) {
      if (!line.event) throw new Refused(line);
      hear(line);
    }
  }
}

/**
 * @param {File} file
 * @returns {Promise<{ name: string, data: string }>}
 */
export function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`cannot read \`${file.name}\`: it may have changed, so choose it again`));
    reader.readAsDataURL(file);
  });
}
