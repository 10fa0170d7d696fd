#!/usr/bin/env bash
# Providers against the vendors' SDK types, the official OTLP decoder and a real llama-server.
set -euo pipefail

cargo=${CARGO:-cargo}
programs=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")/providers-3
if [ ! -e "$programs/.complete" ]; then
  rm -rf "$programs"
  micromamba create -q -y -p "$programs" -c conda-forge 'llama.cpp=9222=cpu*'
  python3 -m venv "$programs/python"
  "$programs/python/bin/pip" install -q --no-compile openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0 \
    botocore==1.45.11 cryptography==51.0.1 google-auth==2.63.7 \
    ollama==0.6.5 openrouter==1.3.277 pydantic==2.14.4 jsonschema==4.26.0 opentelemetry-proto==1.46.2 ruff==0.17.8
  touch "$programs/.complete"
fi
[ "${1:-}" != --install ] || exit 0

"$programs/python/bin/ruff" check --quiet --no-cache --line-length 120 tests/providers

scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$scratch"' EXIT

# llama-server loads the file that the embedded model writes on its first run.
weights=${HF_HOME:-$HOME/.cache/huggingface}/halo/HuggingFaceTB--SmolLM2-135M-Instruct.q8_0.gguf
if [ ! -e "$weights" ]; then
  [ -n "${HALO_TEST_BIN:-}" ] || "$cargo" test --workspace --test e2e --no-run
  HALO_DATA_DIR=$scratch "${HALO_TEST_BIN:-target/debug/halo}" run examples/02-enums.halo \
    --model local/HuggingFaceTB/SmolLM2-135M-Instruct
fi

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
# One thread, because llama.cpp's threads spin while they wait, which is very slow on a busy machine.
# The short context ends a reply that rambles on the Messages API, whose `max_tokens` overrides `--predict`.
"$programs/bin/llama-server" --model "$weights" --host 127.0.0.1 --port "$port" --threads 1 --parallel 1 \
  --ctx-size 512 --temp 0 --seed 1 --predict 120 >"$scratch/server.log" 2>&1 &
server=$!
until grep -q 'server is listening' "$scratch/server.log"; do
  if ! kill -0 "$server" 2>/dev/null; then
    server=
    cat "$scratch/server.log" >&2
    exit 1
  fi
  sleep 0.2
done

HALO_TEST_PYTHON=$programs/python/bin/python HALO_TEST_LLAMA_URL=http://127.0.0.1:$port \
  "$cargo" test --workspace --test e2e providers:: -- --ignored
