#!/usr/bin/env bash
# The embedded model on real weights: the reference program, tools, and accuracy on the labelled bios.
set -euo pipefail

tools=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")
export HF_HOME=${HF_HOME:-$tools/huggingface}

linters=$tools/local/bin
if [[ ! -x $linters/mypy ]]; then
  python3 -m venv "$tools/local"
  "$linters/pip" install -q mypy==2.5.0 ruff==0.17.8
fi
"$linters/ruff" check --no-cache bench/local
"$linters/mypy" --strict --cache-dir /dev/null bench/local

if [[ -z ${HALO_TEST_BIN:-} ]]; then
  "${CARGO:-cargo}" build --workspace --release
  export HALO_TEST_BIN=$PWD/target/release/halo
fi
"${CARGO:-cargo}" test --workspace --test e2e local:: -- --ignored --test-threads 1
python3 -B bench/local/accuracy.py "$HALO_TEST_BIN" local/default --at-least 30
