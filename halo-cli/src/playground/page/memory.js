// What the page keeps through a reload. It lasts as long as the browser tab, and is apart for each project's folder.

let folder = "";

/** @param {string} own */
export function belongTo(own) {
  folder = own;
}

/**
 * @param {string[]} key
 * @returns {any}
 */
export const recall = (...key) => JSON.parse(sessionStorage.getItem(JSON.stringify([folder, ...key])) ?? "null");

/**
 * @param {string[]} key
 * @param {unknown} value `null` forgets it.
 */
export function remember(key, value) {
  const name = JSON.stringify([folder, ...key]);
  sessionStorage.removeItem(name);
  try {
    if (value !== null) sessionStorage.setItem(name, JSON.stringify(value));
  } catch {
    // The browser has room for a few megabytes. A larger value still works until the page is reloaded.
  }
}
