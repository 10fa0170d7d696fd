// Uses the playground as a person would, in one browser. To run a part of it from a folder that has playwright-core:
//   HALO_TEST_BIN=halo node --test-name-pattern=NAME all.mjs
// With HALO_TEST_SCREENSHOTS set to a folder, it saves what it sees.

import "./editor.mjs";
import "./review.mjs";
import "./runs.mjs";
