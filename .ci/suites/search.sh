#!/usr/bin/env bash
# The `Index` tool against a real PostgreSQL with pgvector, and on the default encoder.
set -euo pipefail

programs=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")/search-1
if [ ! -e "$programs/.complete" ]; then
  rm -rf "$programs"
  micromamba create -q -y -p "$programs" -c conda-forge postgresql=18.6 pgvector=0.8.1
  touch "$programs/.complete"
fi
[ "${1:-}" != --install ] || exit 0

cluster=$(mktemp -d)
# PostgreSQL refuses to run as root. In a user namespace it has another id, and can still read what root has installed.
as_nobody() { (cd "$cluster" && unshare --user --map-user=nobody -- "$@"); }
trap 'as_nobody "$programs/bin/pg_ctl" -s -D data -m immediate stop; rm -rf "$cluster"' EXIT
as_nobody "$programs/bin/initdb" -D data -U halo -A trust -E UTF8 --locale C --no-sync >/dev/null
as_nobody "$programs/bin/pg_ctl" -s -w -D data -l log start -o "-k $cluster -c listen_addresses= -c fsync=off"

HALO_TEST_PGVECTOR="postgres://halo@${cluster//\//%2F}/postgres" \
  "${CARGO:-cargo}" test --workspace --test e2e search:: -- --ignored --skip search::providers
