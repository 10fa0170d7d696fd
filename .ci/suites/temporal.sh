#!/usr/bin/env bash
# Workers and clients against Temporal's development server on loopback.
set -euo pipefail

programs=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")/temporal-2
if [ ! -e "$programs/.complete" ]; then
  rm -rf "$programs"
  micromamba create -q -y -p "$programs" --override-channels -c conda-forge temporalio-cli=1.7.0
  python3 -m venv "$programs/python"
  "$programs/python/bin/pip" install -q --no-compile temporalio==1.35.0
  touch "$programs/.complete"
fi
[ "${1:-}" != --install ] || exit 0

# The tests only start the binary, so one that has the feature spares them a build of their own.
features=()
[ -n "${HALO_TEST_BIN:-}" ] || features=(--features temporal)

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export HALO_TEST_TEMPORAL=127.0.0.1:$port HALO_TEST_TEMPORAL_CLI=$programs/bin/temporal
export HALO_TEST_PYTHON=$programs/python/bin/python
home=$(mktemp -d)
temporal=(env -i HOME="$home" "$HALO_TEST_TEMPORAL_CLI")
"${temporal[@]}" server start-dev --headless --ip 127.0.0.1 --port "$port" >"$home/log" 2>&1 &
server=$!
trap 'kill "$server"; wait "$server" || true; rm -rf "$home"' EXIT
until "${temporal[@]}" workflow count --address "$HALO_TEST_TEMPORAL" >/dev/null 2>&1; do
  kill -0 "$server" || { cat "$home/log"; exit 1; }
  sleep 0.2
done

"${CARGO:-cargo}" test --workspace "${features[@]}" --test e2e temporal:: -- --ignored
