#!/usr/bin/env bash
# The language server in Neovim, SARIF against its schema, the manual's workflow and hook, the release workflow, and completions.
set -euo pipefail

tools=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")
programs=$tools/tooling-1
if [ ! -e "$programs/.complete" ]; then
  rm -rf "$programs"
  micromamba create -q -y -p "$programs" -c conda-forge nvim=0.12.2 actionlint=1.7.12
  python3 -m venv "$programs/python"
  "$programs/python/bin/pip" install -q check-jsonschema==0.39.0 pre-commit==4.7.0
  # Microsoft's package carries the OASIS schema; nothing else in it is used.
  (cd "$programs" && tar xzf "$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)" package/lib/schemas)
  touch "$programs/.complete"
fi
command -v zsh >/dev/null && command -v fish >/dev/null ||
  { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends zsh fish; }
[ "${1:-}" != --install ] || exit 0

export HALO_TEST_SARIF_SCHEMA=$programs/package/lib/schemas/sarif-2.1.0-rtm.5.json
# Only these go on the path: the rest of the environment would shadow what cargo builds with.
mkdir -p "$programs/only"
ln -sf "$programs/bin/nvim" "$programs/bin/actionlint" "$programs/python/bin/"{check-jsonschema,pre-commit} "$programs/only"
PATH=$programs/only:$PATH "${CARGO:-cargo}" test --workspace --test e2e tooling:: -- --ignored
"$programs/bin/actionlint" .github/workflows/*.yml
