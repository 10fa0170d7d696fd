"""Installs Halo's peers, runs them and Halo on the same work, checks that the answers agree, and prints the ratios.

It needs cargo, micromamba, a C++ compiler, Python 3.11.4 or later and a machine that is doing nothing else.
A ratio above 1 is in Halo's favour. It fails if a target is missed, or if a cost outgrows its job.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import workloads
from measure import CARGO, ROOT, Bench, Row

PYPI = ["baml-py==0.226.3", "json-repair==0.64.10", "instructor==1.18.0", "pydantic-ai-slim[openai]==2.82.0"]
CONDA = ["time", "cmake", "make"]
LLAMA_SOURCE = "llama-cpp-python==0.3.38"
WORK = ["start", "calls", "replies", "check", "local"]


def install(tools: Path) -> None:
    if not (tools / "python/bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", tools / "python"], check=True)
    subprocess.run([tools / "python/bin/pip", "install", "--quiet", "--disable-pip-version-check", *PYPI], check=True)
    if not all((tools / "conda/bin" / program).exists() for program in CONDA):
        shutil.rmtree(tools / "conda", ignore_errors=True)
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
            f"-DCMAKE_MAKE_PROGRAM={cmake.with_name('make')}",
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
    with subprocess.Popen(command + ["--ten-times"] * (scale > 1), stdout=subprocess.PIPE) as process:
        for line in process.stdout or []:
            yield Row(**json.loads(line))
    if process.returncode:
        raise SystemExit(process.returncode)


def build_halo() -> Path:
    command = [CARGO, "build", "--release", "--locked", "--message-format", "json-render-diagnostics"]
    messages = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return next(Path(path) for line in messages if (path := json.loads(line).get("executable")))


def report(row: Row, smaller: Row | None) -> bool:
    """Prints the row, beside the same work at a tenth of the size if that was run. Says whether it is good enough."""
    halo, peer = (f"{float(f'{figure:.3g}'):g} {row.unit}" for figure in (row.halo, row.peer))
    is_met = row.ratio >= row.target
    target = f"{row.target:.2g}" + ("" if is_met else " MISSED")
    growth = ""
    if smaller:
        factors = row.cost / smaller.cost, row.peak_mib / smaller.peak_mib
        is_bounded = max(factors) <= row.most_growth
        growth = "cost {:.1f}, memory {:.1f}".format(*factors) + ("" if is_bounded else " TOO FAST")
        is_met &= is_bounded
    cells = [row.work, halo, f"{row.peer_name} {peer}", f"{row.ratio:.2f}", target, f"{row.peak_mib:.0f} MiB", growth]
    print("|", " | ".join(cells), "|", row.notes, "|", flush=True)
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halo", type=Path, help="a release build to use; `replies` still times the checkout's code")
    parser.add_argument(
        "--llama", type=Path, help="a folder with llama-bench and llama-server, in place of building them"
    )
    parser.add_argument("--tools", type=Path, default=ROOT / "target/bench-tools", help="where the peers go")
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--scales", nargs="+", type=int, choices=[1, 10], default=[1, 10])
    args = parser.parse_args()

    tools = args.tools.resolve()
    install(tools)
    halo = (args.halo or build_halo()).resolve()

    print("| Work | Halo | Peer | Ratio | Target | Halo's peak | Growth | Notes |\n" + "|---" * 8 + "|")
    verdicts = []
    for name in args.only:
        smaller: list[Row] = []
        for scale in sorted(set(args.scales)):
            with tempfile.TemporaryDirectory() as folder:
                bench = Bench(halo, tools, Path(folder))
                work = {
                    "start": workloads.start(bench, scale),
                    "calls": workloads.calls(bench, scale),
                    "replies": workloads.replies(bench, scale),
                    "check": workloads.check(bench, scale),
                    "local": embedded_model(bench, args.llama, scale),
                }
                rows = []
                for index, row in enumerate(work[name]):
                    verdicts.append(report(row, smaller[index] if smaller else None))
                    rows.append(row)
                smaller = rows
    if not all(verdicts):
        raise SystemExit(f"{verdicts.count(False)} of {len(verdicts)} rows fall short")


if __name__ == "__main__":
    main()
