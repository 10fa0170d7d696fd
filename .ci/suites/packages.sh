#!/usr/bin/env bash
# The Python and Node packages: built, installed outside the checkout, and used as the manual shows.
set -euo pipefail

programs=$(realpath -m "${HALO_CI_TOOLS:-target/ci-tools}")/packages-1
if [ ! -e "$programs/.complete" ]; then
  rm -rf "$programs"
  python3 -m venv "$programs/python"
  "$programs/python/bin/pip" install -q maturin==1.17.3 mypy==2.5.0 ruff==0.17.8 pytest==9.2.0 pydantic==2.14.4 \
    fastapi==0.170.8 uvicorn==0.58.0 gunicorn==27.0.1 uvicorn-worker==0.4.0
  npm install --silent --prefix "$programs" oxlint@1.100.0
  touch "$programs/.complete"
fi
[ -e halo-node/node_modules/.bin/tsc ] || npm install --silent --no-package-lock --prefix halo-node
[ "${1:-}" != --install ] || exit 0

checkout=$PWD
export PATH=$programs/python/bin:$checkout/halo-node/node_modules/.bin:$PATH
python_sources=(halo-python/python halo-cli/src/generate/python examples/chat tests/packages tests/tutorial)
ruff check --no-cache "${python_sources[@]}"
ruff format --no-cache --check "${python_sources[@]}"
"$programs/node_modules/.bin/oxlint" --deny-warnings halo-node/js halo-cli/src/generate/typescript examples/chat tests/packages
mypy --strict --cache-dir /dev/null halo-python/python tests/tutorial

scripts/build-packages.sh
packages=$(realpath "${CARGO_TARGET_DIR:-target}/packages")

clean=$(mktemp -d)
trap 'rm -rf "$clean"' EXIT
cp -r tests/packages/. examples/chat examples/36-struct-validation.halo "$clean"
cd "$clean"
python3 -m venv --without-pip python
pip --python python/bin/python install -q --no-index "$packages"/*.whl
npm install --silent --offline --prefix . "$packages"/*.tgz
python/bin/python reference.py
PATH=$clean/python/bin:$PATH python "$checkout/tests/tutorial/follow.py" "$checkout/docs/tutorial.md"

# Only now may the environment see the packages that the other tests need.
python3 -c 'import site; print(site.getsitepackages()[0])' >"$(echo python/lib/*/site-packages)/tools.pth"
ln -s "$checkout/halo-node/node_modules/@types" node_modules/@types
for pair in pipelines:. chat/chat.halo:chat; do
  python/bin/halo gen "${pair%:*}" --lang python >"${pair#*:}/halo_client.py"
  node_modules/.bin/halo gen "${pair%:*}" --lang typescript >"${pair#*:}/halo_client.mts"
done
tsc --strict --exactOptionalPropertyTypes --noUncheckedIndexedAccess --module nodenext --types node node.test.mts chat/server.mts
for folder in . chat; do
  (cd $folder && mypy --strict --python-executable "$clean/python/bin/python" --cache-dir "$clean/.mypy" ./*.py)
done
PATH=$clean/python/bin:$PATH python -m pytest -q -p no:cacheprovider
