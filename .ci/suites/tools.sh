#!/usr/bin/env bash
# Tools and drivers against the real programs: the claude and codex CLIs, an MCP server and PostgreSQL.
# They run in a network namespace that has only loopback, so a CLI can reach nothing but the tests' servers.
set -euo pipefail

tools=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")
programs=$tools/tools-1
run_tests=("${CARGO:-cargo}" test --workspace --test e2e)

if [ "${1:-}" != --inside ]; then
  if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! type ip openssl >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y postgresql iproute2 openssl
  fi
  if [ ! -e "$programs/.complete" ]; then
    npm install --silent --prefix "$programs" --ignore-scripts --no-audit --no-fund \
      @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @modelcontextprotocol/server-everything@2026.8.31
    touch "$programs/.complete"
  fi
  [ "${1:-}" != --install ] || exit 0
  # Building may need the network.
  "${run_tests[@]}" --no-run
  exec unshare --net "$0" --inside "$@"
fi
shift
ip link set lo up

postgres=$(compgen -G '/usr/lib/postgresql/*/bin' | sort -V | tail -1)
cluster=$(mktemp -d)
as_postgres() { (cd "$cluster" && runuser -u postgres -- "$@"); }
trap 'for data in data tls-data; do as_postgres "$postgres/pg_ctl" -s -D $data -m immediate stop; done; rm -rf "$cluster"' EXIT
certificate() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 "$@" 2>/dev/null; }
certificate -subj /CN=root -keyout "$cluster/root.key" -out "$cluster/root.crt"
certificate -subj /CN=localhost -keyout "$cluster/server.key" -out "$cluster/server.crt" \
  -CA "$cluster/root.crt" -CAkey "$cluster/root.key" \
  -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE
mkdir "$cluster/certificates"
env -C "$cluster/certificates" "$PWD/tests/tools/certificates.sh"
echo open-sesame >"$cluster/password"
chown -R postgres "$cluster"
as_postgres "$postgres/initdb" -D data -U halo --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync >/dev/null
# A second server, for the test that keeps changing its certificate.
as_postgres cp -a data tls-data
as_postgres sh -c 'cp -p server.crt server.key tls-data'
as_postgres "$postgres/pg_ctl" -s -w -D tls-data -l tls-log start -o "-p 5433 -k $cluster -c fsync=off -c ssl=on"
as_postgres "$postgres/pg_ctl" -s -w -D data -l log start \
  -o "-p 5432 -k $cluster -c fsync=off -c ssl=on -c ssl_cert_file=$cluster/server.crt -c ssl_key_file=$cluster/server.key"

modules=$programs/node_modules
HALO_TEST_CLAUDE=$(find "$modules"/@anthropic-ai/claude-code-linux-* -type f -name claude | sort | head -1) \
HALO_TEST_CODEX=$(find "$modules"/@openai/codex-linux-* -type f -name codex) \
HALO_TEST_MCP_SERVER=$modules/@modelcontextprotocol/server-everything/dist/index.js \
HALO_TEST_POSTGRES=postgres://halo:open-sesame@localhost:5432/postgres \
HALO_TEST_POSTGRES_TLS=postgres://halo:open-sesame@localhost:5433/postgres \
HALO_TEST_PSQL=$postgres/psql HALO_TEST_CERTIFICATES=$cluster/certificates \
HALO_TEST_POSTGRES_ROOT=$cluster/root.crt \
  "${run_tests[@]}" "tools::${1:-}" -- --ignored
