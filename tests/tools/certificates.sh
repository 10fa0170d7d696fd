#!/usr/bin/env bash
# Writes servers' certificates into the current folder: first as PostgreSQL's manual makes them, then some that no client may trust.
set -euo pipefail

request() { openssl req -new -nodes -keyout "$1.key" -subj "/CN=$2" "${@:3}" 2>/dev/null; }
curve=(-newkey ec -pkeyopt ec_paramgen_curve:P-256)

# sign NAME COMMON_NAME ISSUER [EXTENSION…]. With no extension, OpenSSL before 3.2 writes version 1.
sign() {
  local options=(-CA "$3.crt" -CAkey "$3.key")
  [ "$1" != "$3" ] || options=(-signkey "$1.key")
  printf '%s\n' "${@:4}" >extensions
  [ $# = 3 ] || options+=(-extfile extensions)
  request "$1" "$2" "${curve[@]}" -out request
  openssl x509 -req -in request -days "${days:-1}" -out "$1.crt" "${options[@]}" 2>/dev/null
  [[ $3 = *root* ]] || cat "$3.crt" >>"$1.crt"
}

authority=basicConstraints=critical,CA:TRUE
request self-signed localhost -x509 -days 1 -out self-signed.crt
request root root -x509 -days 1 -out root.crt
sign version-1 localhost root
sign intermediate intermediate root "$authority"
sign under-intermediate localhost intermediate
sign version-1-root old version-1-root
sign under-version-1-root localhost version-1-root
sign common-name-only localhost root basicConstraints=CA:FALSE

sign other-alternative-name localhost root subjectAltName=DNS:db.example
sign other-host db.example root
request root-namesake root -x509 -days 1 -out root-namesake.crt
sign under-server localhost other-host
sign limited limited root "$authority,pathlen:0"
sign too-deep deep limited "$authority"
sign under-limited localhost too-deep
sign constrained constrained root "$authority" "nameConstraints=critical,permitted;DNS:db.example"
sign under-constrained localhost constrained subjectAltName=DNS:localhost
sign for-clients localhost root extendedKeyUsage=clientAuth
days=-1 sign expired localhost root
