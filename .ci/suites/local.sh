#!/usr/bin/env bash
# The embedded model and encoder on real weights: the reference program, tools, copying, reference vectors, and the labelled bios.
set -euo pipefail
[ "${1:-}" != --install ] || exit 0

if [[ -z ${HALO_TEST_BIN:-} ]]; then
  "${CARGO:-cargo}" build --workspace --release
  export HALO_TEST_BIN=$PWD/target/release/halo
fi
"${CARGO:-cargo}" test --workspace --test e2e local:: -- --ignored --test-threads 1
"${CARGO:-cargo}" test --workspace --test encoder -- --ignored
python3 -B bench/local/bios.py "$HALO_TEST_BIN" local/default --at-least 30
