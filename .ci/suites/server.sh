#!/usr/bin/env bash
# The servers and generated clients against real peers: schemathesis, the MCP SDK, tsc, mypy and Chromium.
set -euo pipefail

programs=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")/server-2
if [ ! -e "$programs/.complete" ]; then
  rm -rf "$programs"
  python3 -m venv "$programs/python"
  "$programs/python/bin/pip" install -q schemathesis==4.32.5 mypy==2.5.0 pydantic==2.14.4 ruff==0.17.8 \
    prometheus-client==0.27.0
  npm install --silent --prefix "$programs" typescript@7.1.2 @modelcontextprotocol/sdk@1.32.3 \
    playwright-core@1.66.1 eslint@10.17.0 @eslint/js@10.0.1 globals@17.15.1
  touch "$programs/.complete"
fi
npm ci --silent --prefix halo-cli/codemirror
command -v chromium >/dev/null || { apt-get update -qq && apt-get install -y -qq chromium; }
[ "${1:-}" != --install ] || exit 0

export HALO_TEST_NODE_MODULES=$programs/node_modules
export PATH=$programs/python/bin:$programs/node_modules/.bin:$PATH

npm run --silent --prefix halo-cli/codemirror build -- --check
NODE_PATH=$HALO_TEST_NODE_MODULES eslint --config tests/server/eslint.config.cjs \
  halo-cli/src/playground/page halo-cli/codemirror tests/server
tsc --project halo-cli/src/playground/page
tsc --project halo-cli/codemirror
ruff check --no-cache halo-cli/src/generate tests/generate

"${CARGO:-cargo}" test --workspace --test e2e -- --ignored server:: generate::
