#!/usr/bin/env bash
# Lints the scripts that are run by hand: the benchmarks, and those that refresh prices and reference fixtures.
set -euo pipefail

linters=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")/linters
if [[ ! -x $linters/bin/genai-prices ]]; then
  python3 -m venv "$linters"
  "$linters/bin/pip" install -q mypy==2.5.0 ruff==0.17.8 genai-prices==0.4.1
fi
[ "${1:-}" != --install ] || exit 0

serde_peer=(--manifest-path bench/peers/serde_json/Cargo.toml)
"${CARGO:-cargo}" fmt "${serde_peer[@]}" --check
"${CARGO:-cargo}" clippy "${serde_peer[@]}" --quiet --locked --target-dir "$linters/target" --all-targets -- -D warnings
"$linters/bin/ruff" check --no-cache bench scripts halo-infer
"$linters/bin/ruff" format --no-cache --check bench scripts halo-infer
"$linters/bin/mypy" --strict --cache-dir /dev/null bench/*.py
"$linters/bin/mypy" --strict --cache-dir /dev/null bench/local scripts
# The peers' own packages are installed only for a comparison.
"$linters/bin/mypy" --strict --ignore-missing-imports --allow-subclassing-any --cache-dir /dev/null bench/peers
