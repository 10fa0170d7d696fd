#!/usr/bin/env bash
# Puts one platform's release files in target/dist, from what `build-packages.sh` has built, and tries each one.
set -euo pipefail
cd "$(dirname "$0")/.."

platform=${1:?usage: $0 PLATFORM, such as linux-x64}
target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)
halo=$target/packages/node/dist/halo
version=$("$halo" --version | cut -d ' ' -f 2)
name=halo-$version-$platform
dist=$target/dist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rm -rf "$dist"
mkdir -p "$dist" "$work/$name/completions"
cp "$halo" LICENSE README.md CHANGELOG.md "$work/$name"
"$halo" completions bash >"$work/$name/completions/halo.bash"
"$halo" completions zsh >"$work/$name/completions/_halo"
"$halo" completions fish >"$work/$name/completions/halo.fish"
tar -czf "$dist/$name.tar.gz" -C "$work" "$name"
cp "$target"/packages/*.whl "$dist"
cp "$target"/packages/*.tgz "$dist/halo-lang-$version-$platform.tgz"

mkdir "$work/trial"
cp examples/36-struct-validation.halo "$work/trial/main.halo"
cd "$work/trial"
tar -xzf "$dist/$name.tar.gz"
python3 -m venv python
python/bin/pip install --quiet --disable-pip-version-check --no-index "$dist"/*.whl
npm install --silent --offline --prefix . "$dist"/*.tgz
for command in "$name/halo" python/bin/halo node_modules/.bin/halo; do
  "$command" test main.halo
done
python/bin/python -c 'import halo_lang; halo_lang.load("main.halo")'
node --input-type=module -e 'import { load } from "halo-lang"; await load("main.halo")'
