"""The Python package beside baml-py: import to first result, CPU a call, a long stream, and memory over many calls.

It takes the wheel of `scripts/build-packages.sh --release`, and about three minutes on a machine that is doing nothing
else. "typed" is a client from `halo gen`, which gives Pydantic models as baml-py does; "plain" is the package alone.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from compare import PYPI
from measure import ROOT, Bench, agree
from provider import ASKS_FOR_STREAM, response
from workloads import PEERS, PROGRAM, profile_with, provider_and_baml

SIDES = ["typed", "plain", "baml-py"]
PIECE_BYTES = 20
PIECE_SECONDS = 0.001
MOST_MEMORY_GROWTH = 1.05


def install(tools: Path, wheel: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", tools / "python"], check=True)
    pip: list[str | Path] = [tools / "python/bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, next(it for it in PYPI if it.startswith("baml-py")), "pydantic==2.14.4"], check=True)
    subprocess.run([*pip, "--force-reinstall", wheel], check=True)


@contextmanager
def paced_provider(text: str) -> Iterator[str]:
    """Sends each piece of a streamed reply by itself, so that no reader gets several for the price of one."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def log_message(self, format: str, *args: object) -> None:
            pass

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            if not ASKS_FOR_STREAM.search(body):
                self.wfile.write(response(text, False).replace(b"\r\n", b"\r\nconnection: close\r\n", 1))
                return
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
            for start in range(0, len(text), PIECE_BYTES):
                self.send({"content": text[start : start + PIECE_BYTES]}, None)
                time.sleep(PIECE_SECONDS)
            self.send({}, "stop")
            self.wfile.write(b"data: [DONE]\n\n")

        def send(self, delta: dict[str, str], reason: str | None) -> None:
            choice = {"index": 0, "delta": delta, "finish_reason": reason}
            chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def run(bench: Bench, expected: object, side: str, work: str, count: int = 0) -> dict[str, Any]:
    ran = bench.run([bench.python, PEERS / "backend.py", side, work, str(count)])
    report: dict[str, Any] = json.loads(ran.stdout)
    agree(f"{work} by {side}", expected, report["result"])
    return report | {"seconds": ran.seconds}


def row(work: str, figures: dict[str, float], target: float, notes: str = "") -> bool:
    """Prints milliseconds. It is the typed client that has to reach the target, because it does what the peer does."""
    ratios = {side: figures["baml-py"] / figures[side] for side in ("typed", "plain")}
    cells = [f"{figures[side] * 1000:.4g} ms" + (f" ({ratios[side]:.1f}x)" if side in ratios else "") for side in SIDES]
    is_met = ratios["typed"] >= target
    print("|", " | ".join([work, *cells, f"{target}x" + ("" if is_met else " MISSED"), notes]), "|", flush=True)
    return is_met


def measure(bench: Bench, scale: float) -> Iterator[bool]:
    profile = profile_with(3)
    with provider_and_baml(bench, profile):
        # The first round fills the caches of files and of bytecode.
        rounds = [{side: run(bench, profile, side, "first")["seconds"] for side in SIDES} for _ in range(12)][1:]
        medians = {side: statistics.median(it[side] for it in rounds) for side in SIDES}
        floors = {
            code: bench.median_ms([bench.python, "-c", code], 11) for code in ("pass", "from pydantic import BaseModel")
        }
        notes = "; ".join(f"`python -c '{code}'` takes {took:.0f} ms" for code, took in floors.items())
        yield row("Start of Python to first result", medians, 5, notes)

        count = int(4000 * scale)
        cpu = {
            side: statistics.median(run(bench, profile, side, "calls", count)["cpu"] for _ in range(3))
            for side in SIDES
        }
        yield row("CPU a call, 64 at once", {side: cpu[side] / count for side in SIDES}, 5)

        # The peer would take minutes over as many calls.
        counts = {side: int((10_000 if side == "baml-py" else 100_000) * scale) for side in SIDES}
        mib = {side: run(bench, profile, side, "calls", counts[side])["mib"] for side in SIDES}
        cells = ["{:.1f} to {:.1f} MiB over {:,} calls".format(*mib[side], counts[side]) for side in SIDES]
        is_flat = all(after <= before * MOST_MEMORY_GROWTH for before, after in (mib["typed"], mib["plain"]))
        print("| Memory, once warm |", " | ".join(cells), "| flat" + ("" if is_flat else " MISSED"), "| |", flush=True)
        yield is_flat

    long = profile_with(int(8500 * scale))
    with paced_provider(text := json.dumps(long)) as url:
        bench.env["OPENAI_BASE_URL"] = url
        reports = {side: run(bench, long, side, "stream") for side in SIDES}
    work = f"CPU to stream {len(text) / 1000:.0f} KB in {PIECE_BYTES}-byte pieces"
    notes = "partials read: " + ", ".join(f"{side} {reports[side]['partials']}" for side in SIDES)
    yield row(work, {side: reports[side]["cpu"] for side in SIDES}, 10, notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path, default=next((ROOT / "target/packages").glob("*.whl"), None))
    parser.add_argument("--tools", type=Path, default=ROOT / "target/bench-tools/backends", help="where the peer goes")
    parser.add_argument("--scale", type=float, default=1, help="a fraction of the work, to try the script")
    args = parser.parse_args()
    if args.wheel is None:
        parser.error("there is no wheel; run scripts/build-packages.sh --release")

    tools = args.tools.resolve()
    install(tools, args.wheel)
    print("| Work | Halo, typed | Halo, plain | baml-py | Target | Notes |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(tools / "python/bin/halo", tools, Path(folder))
        shutil.copy(PROGRAM, folder)
        (bench.folder / "halo_client.py").write_text(bench.run([bench.halo, "gen", PROGRAM, "--lang", "python"]).stdout)
        verdicts = list(measure(bench, args.scale))
    if not all(verdicts):
        raise SystemExit(f"{verdicts.count(False)} of {len(verdicts)} rows fall short")


if __name__ == "__main__":
    main()
