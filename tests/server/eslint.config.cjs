const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["halo-cli/codemirror/bundle.js"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "halo-cli/codemirror/build.js"], languageOptions: { globals: globals.node } },
];
