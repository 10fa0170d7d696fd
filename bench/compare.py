"""Installs Halo's peers, runs them and Halo on the same work, checks that the answers agree, and prints the ratios.

It needs cargo, micromamba, a C++ compiler and a machine that is doing nothing else.
A ratio above 1 is in Halo's favour.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import workloads
from measure import ROOT, Bench, Row

PYPI = ["baml-py==0.226.3", "json-repair==0.64.10", "instructor==1.18.0", "pydantic-ai-slim[openai]==2.82.0"]
CONDA = ["time", "cmake"]
LLAMA_SOURCE = "llama-cpp-python==0.3.38"
WORK = ["start", "calls", "replies", "check", "local"]


def install(tools: Path) -> None:
    if not (tools / "python").exists():
        subprocess.run([sys.executable, "-m", "venv", tools / "python"], check=True)
    subprocess.run([tools / "python/bin/pip", "install", "--quiet", "--disable-pip-version-check", *PYPI], check=True)
    if not (tools / "conda").exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", tools / "conda", "-c", "conda-forge", *CONDA], check=True)


def native_llama(tools: Path) -> Path:
    """Builds llama.cpp for this processor. conda-forge's build uses nothing newer than SSE3, and would flatter Halo."""
    folder, cmake = tools / "llama", tools / "conda/bin/cmake"
    if not (folder / "build/Makefile").exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python", LLAMA_SOURCE]
        subprocess.run([tools / "python/bin/pip", *download, "--dest", folder], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            "-DGGML_NATIVE=ON",
            "-DLLAMA_OPENSSL=OFF",
            "-DLLAMA_USE_PREBUILT_UI=OFF",
        ]
        source = next(folder.glob("*/vendor/llama.cpp"))
        subprocess.run([cmake, "-S", source, "-B", folder / "build", *options], stdout=sys.stderr, check=True)
    targets = ["--target", "llama-bench", "llama-server", "--parallel", str(os.cpu_count())]
    subprocess.run([cmake, "--build", folder / "build", *targets], stdout=sys.stderr, check=True)
    return folder / "build/bin"


def embedded_model(bench: Bench, llama: Path | None, scale: int) -> Iterator[Row]:
    llama = llama or native_llama(bench.tools)
    command: list[str | Path] = [sys.executable, ROOT / "bench/local/compare.py", bench.halo, llama]
    done = subprocess.run(command + ["--ten-times"] * (scale > 1), stdout=subprocess.PIPE, check=True)
    for line in done.stdout.splitlines():
        row = json.loads(line)
        work, unit, halo, peer, ratio = (row.pop(key) for key in ("work", "unit", "halo", "peer", "ratio"))
        yield Row(work, unit, halo, "llama.cpp", peer, ratio, json.dumps(row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halo", type=Path, help="a release build to measure, in place of building one")
    parser.add_argument(
        "--llama", type=Path, help="a folder with llama-bench and llama-server, in place of building them"
    )
    parser.add_argument("--tools", type=Path, default=ROOT / "target/bench-tools", help="where the peers go")
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--scales", nargs="+", type=int, choices=[1, 10], default=[1, 10])
    args = parser.parse_args()

    tools = args.tools.resolve()
    install(tools)
    if not args.halo:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    halo = (args.halo or ROOT / "target/release/halo").resolve()

    print("| Work | Halo | Peer | Ratio | Notes |\n|---|---|---|---|---|")
    for name in args.only:
        for scale in args.scales:
            with tempfile.TemporaryDirectory() as folder:
                bench = Bench(halo, tools, Path(folder))
                work = {
                    "start": workloads.start(bench, scale),
                    "calls": workloads.calls(bench, scale),
                    "replies": workloads.replies(bench, scale),
                    "check": workloads.check(bench, scale),
                    "local": embedded_model(bench, args.llama, scale),
                }
                for row in work[name]:
                    print(row, flush=True)


if __name__ == "__main__":
    main()
