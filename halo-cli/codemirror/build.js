// Makes bundle.js and LICENSES.txt, which are committed so that building Halo needs no Node.
// After a change to exports.js or package.json, run `npm install && npm run build` in this folder.
// With `--check`, it writes nothing and fails if either file is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { outputFiles, metafile } = await build({
  entryPoints: ["exports.js"],
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  banner: { js: "/*! CodeMirror 6, bundled by build.js. Its licences are in LICENSES.txt, beside this file. */" },
  metafile: true,
  write: false,
});

const folders = Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  return `${name} ${version}\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`;
});

const files = { "bundle.js": outputFiles[0].text, "LICENSES.txt": notices.join(`\n${"-".repeat(78)}\n\n`) };
for (const [name, text] of Object.entries(files)) {
  if (!process.argv.includes("--check")) writeFileSync(name, text);
  else if (readFileSync(name, "utf8") !== text) throw new Error(`${name} is out of date: run \`npm run build\``);
}
