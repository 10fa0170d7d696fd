// The tabs. A panel hears `shown` each time that it comes to the front.

import { find } from "./dom.js";

const NAMES = ["run", "repair", "history", "health"];

/** @param {string} chosen */
export function select(chosen) {
  for (const name of NAMES) {
    const tab = find(`tab-${name}`, HTMLElement);
    tab.ariaSelected = String(name === chosen);
    tab.tabIndex = name === chosen ? 0 : -1;
    find(name, HTMLElement).hidden = name !== chosen;
  }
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
