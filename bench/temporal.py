"""Measures a batch on 1, 2 and 4 Temporal workers, against a provider that takes a second for each reply.

It starts Temporal's development server on loopback, and prints a Markdown table. It needs Linux.
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from batch import PROFILE, PROGRAM
from measure import Bench, Command
from provider import instant_provider

DELAY_SECONDS = 1.0


@contextmanager
def background(bench: Bench, command: Command) -> Iterator[int]:
    env = {"HOME": str(bench.folder)} | bench.env
    process = subprocess.Popen(command, cwd=bench.folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
    finally:
        process.kill()
        process.wait()


def cpu_seconds(pids: list[int]) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def measure(bench: Bench, address: str, server: int, workers: int, slots: int, rounds: int) -> str:
    rows, output = workers * slots * rounds, bench.folder / f"out-{workers}.jsonl"
    flags = ["--temporal", address, "--task-queue", f"bench-{workers}"]
    (bench.folder / "rows.jsonl").write_text("".join(json.dumps({"bio": f"Person {n}"}) + "\n" for n in range(rows)))
    with ExitStack() as stack:
        worker: Command = [bench.halo, "worker", *flags, "--concurrency", str(slots)]
        pids = [stack.enter_context(background(bench, worker)) for _ in range(workers)]
        bench.run([bench.halo, "run", PROGRAM, *flags, "--arg", "bio=warm-up"])
        before = cpu_seconds(pids), cpu_seconds([server])
        # Twice the slots, so that a slot that comes free finds a call waiting.
        batch = ["--input", "rows.jsonl", "--output", str(output), "--concurrency", str(2 * workers * slots)]
        ran = bench.run([bench.halo, "run", PROGRAM, *flags, *batch])
        cpu = cpu_seconds(pids) - before[0], ran.cpu_seconds, cpu_seconds([server]) - before[1]
    if [json.loads(line)["output"] for line in output.read_text().splitlines()] != [PROFILE] * rows:
        raise SystemExit(f"the output of {workers} workers is wrong")
    per_row = " | ".join(f"{seconds / rows * 1000:.0f}" for seconds in cpu)
    return f"| {workers} | {rows} | {rows / ran.seconds:.1f} | {workers * slots / DELAY_SECONDS:.0f} | {per_row} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a binary that has the `temporal` feature")
    parser.add_argument("temporal", type=Path, help="Temporal's command")
    parser.add_argument("--slots", type=int, default=4, help="each worker's --concurrency")
    parser.add_argument("--rounds", type=int, default=20, help="rows for each slot")
    args = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    address, temporal = f"127.0.0.1:{port}", args.temporal.resolve()
    with tempfile.TemporaryDirectory() as folder, instant_provider(json.dumps(PROFILE), DELAY_SECONDS) as url:
        env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
        bench = Bench(args.halo.resolve(), temporal.parent, Path(folder), env)
        start = [temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
        with background(bench, start) as server:
            count = [temporal, "workflow", "count", "--address", address]
            while subprocess.run(count, env={"HOME": folder}, capture_output=True, check=False).returncode:
                time.sleep(0.2)
            print("| Workers | Rows | Rows/s | Ceiling | Workers' CPU, ms a row | Client's | Server's |")
            print("|---|---|---|---|---|---|---|")
            for workers in (1, 2, 4):
                print(measure(bench, address, server, workers, args.slots, args.rounds), flush=True)


if __name__ == "__main__":
    main()
