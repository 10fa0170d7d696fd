// Finds where each path of a value lies in a text that is more or less JSON.
// It only places marks: what a reply means is decided by the server alone.

/** @typedef {[start: number, end: number]} Range */

const TOKEN = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|“[^”\n]*”|\/\/.*|\/\*[^]*?\*\/|[[\]{},:]|[^\s[\]{},:"]+/g;

/**
 * Spells a step of a path as the server does.
 * @param {string} token
 */
function field(token) {
  let name = /^["'“]/.test(token) ? token.slice(1, -1) : token;
  try {
    name = JSON.parse(`"${name}"`);
  } catch {
    // A key with a broken escape is taken as it stands.
  }
  return /^[A-Za-z_]\w*$/.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`;
}

/**
 * Of several values in the text, the one with the most parts is taken.
 * @param {string} text
 * @returns {Map<string, Range>}
 */
export function locate(text) {
  let best = new Map();
  let found = new Map();
  /** @type {{ path: string, start: number, isList: boolean, items: number, key: string | null }[]} */
  const open = [];
  for (const { 0: token, index: start } of text.matchAll(TOKEN)) {
    const parent = open.at(-1);
    const opens = token === "{" || token === "[";
    if ((!parent && !opens) || /^(\/[/*]|:)/.test(token)) continue;
    if (!parent) found = new Map();

    if (parent && (token === "}" || token === "]")) {
      found.set(parent.path, [parent.start, start + 1]);
      open.pop();
    } else if (parent && token === ",") {
      parent.key = null;
    } else if (parent && !parent.isList && parent.key === null && !opens) {
      parent.key = field(token);
    } else {
      const path = parent ? parent.path + (parent.isList ? `[${parent.items++}]` : (parent.key ?? "")) : "$";
      if (parent) parent.key = null;
      found.set(path, [start, opens ? text.length : start + token.length]);
      if (opens) open.push({ path, start, isList: token === "[", items: 0, key: null });
    }
    if (found.size >= best.size) best = found;
  }
  return best;
}
