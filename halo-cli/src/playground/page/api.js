// Talks to the server, and says what it answers with. Values come as text, so that no digit is lost.

/** @typedef {{ path: string, expected: string, found: string }} Issue */
/** @typedef {{ type: string, message: string, issues?: Issue[], help?: string }} Failure */
/** @typedef {{ stage: string, transform: string, path: string }} Change */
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
 * @property {string | null} output
 * @property {boolean} is_typed Whether the pipeline declares its result's type.
 * @property {Question | null} question
 * @property {boolean} is_ours Whether this playground started it.
 * @property {RunEvent[]} events
 */

const token = new URLSearchParams(location.search).get("token") ?? "";

export class Refused extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(failure.message);
    this.failure = failure;
  }
}

/**
 * @param {string} path
 * @param {object} [body]
 */
async function send(path, body) {
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, { ...request, headers: { authorization: `Bearer ${token}` } }).catch(() => {
    throw new Error("The playground's server does not answer. Start `halo playground` again, and open its new link.");
  });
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
 */
export async function follow(path, body, hear) {
  const reader = (await send(path, body)).body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader?.read(); piece?.value !== undefined; piece = await reader?.read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines.map((line) => JSON.parse(line))) {
      if (!line.event) throw new Refused(line);
      hear(line);
    }
  }
}
