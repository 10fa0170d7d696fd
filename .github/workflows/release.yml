# Builds the command, the wheel and the npm package for each platform. A tag such as v0.2.0 also drafts a release with them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, because a build needs at least the glibc that it was made with.
        include:
          - { platform: linux-x64, runner: ubuntu-22.04 }
          - { platform: linux-arm64, runner: ubuntu-22.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Install the build tools
        run: |
          rustup toolchain install 1.95 --profile minimal
          rustup default 1.95
          pip install maturin==1.17.3
          npm install --no-package-lock --prefix halo-node
      - name: Build
        run: scripts/build-packages.sh --release
      - name: Gather and try the files
        run: scripts/gather-release.sh ${{ matrix.platform }}
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: target/dist/*
          if-no-files-found: error

  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the image, and serve an example from it
        run: |
          docker build --tag halo .
          docker run --detach --name halo --publish 127.0.0.1:8787:8787 --env HALO_SERVE_TOKEN="$(openssl rand -hex 32)" \
            --volume "$PWD/examples/01-hello.halo:/programs/hello.halo:ro" halo
          curl --fail --retry 10 --retry-all-errors http://127.0.0.1:8787/health
          test "$(docker exec halo id -u)" != 0

  draft:
    if: github.ref_type == 'tag'
    needs: [build, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum halo* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "CHANGELOG.md lists the changes." halo* SHA256SUMS
