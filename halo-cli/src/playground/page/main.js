// Starts the page, and has what belongs to no tab: the theme, and the notice that the server has stopped.

import { call, connection } from "./api.js";
import { fill, find, prose } from "./dom.js";
import "./evaluate.js";
import "./health.js";
import "./history.js";
import { belongTo } from "./memory.js";
import * as program from "./program.js";
import "./review.js";
import * as run from "./run.js";
import { select } from "./tabs.js";

const theme = find("theme", HTMLButtonElement);
const trouble = find("trouble", HTMLElement);

const LOST =
  "The playground's server does not answer, so nothing can be checked, run or saved. " +
  "Download your edits, start `halo playground` again, and open its new link.";
connection.addEventListener("lost", () => {
  fill(trouble, ...prose(LOST));
  trouble.hidden = false;
});
connection.addEventListener("found", () => (trouble.hidden = true));

// Enter presses a button or submits a form, and must not do so again while it is held.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && document.activeElement?.matches("button, input")) event.preventDefault();
});

// A file that is dropped beside its target must not take the page's place.
for (const name of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(name, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

/** @param {string} name */
function paint(name) {
  document.documentElement.dataset.theme = name;
  theme.textContent = name === "dark" ? "Light theme" : "Dark theme";
}
paint(sessionStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
theme.addEventListener("click", () => {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  sessionStorage.setItem("theme", other);
  paint(other);
});

/** @type {{ documents: program.Original[], folder: string, allows_tools: boolean }} */
const setup = await call("setup");
const tools = find("tools", HTMLElement);
tools.textContent = setup.allows_tools ? "Real tools are on" : "Tools are off";
tools.title = "Tools, CLI agents and imports from disk need `halo playground --allow-tools`";
tools.classList.toggle("warn", setup.allows_tools);

belongTo(setup.folder);
program.offer(setup.documents);
select();
run.restore();
