#!/usr/bin/env bash
# Builds the `halo` command and, in target/packages, the wheel and the npm tarball that hold it.
# Needs maturin, npm, strip, and the devDependencies of halo-node. Takes `--release`.
set -euo pipefail
shopt -s extglob
cd "$(dirname "$0")/.."

case "$*" in
  --release) profile=release compression=deflated ;;
  "") profile=debug compression=stored ;;
  *) echo "usage: $0 [--release]" >&2 && exit 2 ;;
esac
mkdir -p "${CARGO_TARGET_DIR:-target}"
target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)
out=$target/packages
rm -rf "$out"
mkdir -p "$out/node/dist" halo-python/halo_lang.data/scripts

"${CARGO:-cargo}" build --locked --package halo-cli --package halo-node "$@"
strip -o "$out/node/dist/halo" "$target/$profile/halo"
strip -x -o "$out/node/dist/halo.node" "$target/$profile"/libhalo_node.@(so|dylib)

cp "$out/node/dist/halo" halo-python/halo_lang.data/scripts
maturin build --locked --strip --manifest-path halo-python/Cargo.toml --compression-method $compression --out "$out" "$@"
rm -r halo-python/halo_lang.data

npm run --silent --prefix halo-node build -- --outDir "$out/node/dist"
cp halo-node/package.json LICENSE "$out/node"
cd "$out/node"
# So that npm refuses the tarball on a machine that cannot run it.
npm pkg set "os[0]=$(node -p process.platform)" "cpu[0]=$(node -p process.arch)"
npm pack --silent --pack-destination "$out"
