// The tabs. A panel hears `shown` each time that it comes to the front, and when the server answers again.

import { connection } from "./api.js";
import { find } from "./dom.js";

const NAMES = ["run", "repair", "history", "review", "evaluate", "health"];
const WITH_EDITOR = ["run", "repair"];

/** @param {string} [wanted] By default, the one that the address names. */
export function select(wanted = location.hash.slice(2)) {
  const chosen = NAMES.includes(wanted) ? wanted : NAMES[0];
  // The slash keeps the browser from scrolling to the element that has the tab's name as its id.
  history.replaceState(null, "", `#/${chosen}`);
  for (const name of NAMES) {
    const tab = find(`tab-${name}`, HTMLElement);
    tab.ariaSelected = String(name === chosen);
    tab.tabIndex = name === chosen ? 0 : -1;
    find(name, HTMLElement).hidden = name !== chosen;
  }
  find("program", HTMLElement).hidden = !WITH_EDITOR.includes(chosen);
  find(chosen, HTMLElement).dispatchEvent(new Event("shown"));
}

NAMES.forEach((name, index) => {
  const tab = find(`tab-${name}`, HTMLElement);
  tab.addEventListener("click", () => select(name));
  tab.addEventListener("keydown", ({ key }) => {
    const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[key];
    const next = target === undefined ? undefined : NAMES.at(target % NAMES.length);
    if (!next) return;
    select(next);
    find(`tab-${next}`, HTMLElement).focus();
  });
});

addEventListener("hashchange", () => select());
connection.addEventListener("found", () => select());
