#!/usr/bin/env bash
# Reads scans with the real tesseract.
set -euo pipefail

if ! type tesseract >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends tesseract-ocr
fi
[ "${1:-}" != --install ] || exit 0

"${CARGO:-cargo}" test --workspace --test e2e "documents::${1:-}" -- --ignored --skip temporal::
