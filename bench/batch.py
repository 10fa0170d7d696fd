"""Measures what the journal costs: one run, batches of two sizes, a batch that is killed, and the health check.

It prints JSON. It needs Linux, and a machine that is doing nothing else.
"""

import argparse
import itertools
import json
import os
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT
from provider import instant_provider

PROFILE = {"name": "Ada Okafor", "age": 34, "isActive": True, "tags": ["climbing", "chess"]}
PROGRAM = str(ROOT / "bench/profile.halo")


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


@dataclass
class Halo:
    binary: Path
    folder: Path
    url: str

    def start(self, *args: str) -> "subprocess.Popen[bytes]":
        env = {"HALO_DATA_DIR": str(self.folder / "data"), "OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "none"}
        quiet = subprocess.DEVNULL
        return subprocess.Popen([self.binary, *args], cwd=self.folder, env=env, stdin=quiet, stdout=quiet, stderr=quiet)

    def cost(self, *args: str, watch_memory: bool = False, kill_when: Callable[[], bool] | None = None) -> Cost:
        started, peak_kib = time.perf_counter(), 0
        process = self.start(*args)
        # The peak that `wait4` gives starts out as this process's own.
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory or kill_when else 0))[0]:
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak_kib = int(peak[1])
            if kill_when and kill_when():
                os.kill(process.pid, 9)
            time.sleep(0.02)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        if process.returncode != (-9 if kill_when else 0):
            raise SystemExit(f"halo {' '.join(args)} exited {process.returncode}")
        return Cost(time.perf_counter() - started, ended[2].ru_utime + ended[2].ru_stime, peak_kib / 1024)

    def batch(self, rows: int) -> list[str]:
        """Writes the input, and gives the command."""
        lines = (f"Person {row} is a 34-year-old engineer who climbs and plays chess.\n" for row in range(rows))
        (self.folder / "rows.csv").write_text("bio\n" + "".join(lines))
        return ["run", PROGRAM, "--input", "rows.csv", "--output", "out.jsonl", "--concurrency", "64"]

    def check_output(self, rows: int) -> None:
        lines = [json.loads(line) for line in (self.folder / "out.jsonl").read_text().splitlines()]
        for line in lines:
            line.pop("run", None)
        if lines != [{"row": row + 1, "status": "completed", "output": PROFILE} for row in range(rows)]:
            raise SystemExit("the output is not whole and in order")

    def sql(self, statement: str) -> list[tuple[int, ...]]:
        with closing(sqlite3.connect(self.folder / "data/halo.db", isolation_level=None)) as store:
            return store.execute(statement).fetchall()


def one_run(halo: Halo) -> dict[str, float]:
    def times(*flags: str) -> list[float]:
        return [halo.cost("run", PROGRAM, "--arg", "bio=Ada", *flags).seconds * 1000 for _ in range(100)]

    recorded = times()
    return {
        "median_ms": statistics.median(recorded),
        "mean_ms": statistics.mean(recorded),
        "unrecorded_median_ms": statistics.median(times("--no-record")),
    }


def batch(halo: Halo, rows: int, *flags: str) -> dict[str, float]:
    cost = halo.cost(*halo.batch(rows), *flags, watch_memory=True)
    halo.check_output(rows)
    stored = sum(file.stat().st_size for file in halo.folder.glob("data/halo.db*"))
    return {
        "rows": rows,
        "rows_per_second": rows / cost.seconds,
        "cpu_ms_per_row": cost.cpu_seconds * 1000 / rows,
        "peak_mib": cost.peak_mib,
        "stored_bytes_per_row": stored / rows,
    }


def killed(halo: Halo, rows: int, calls: Iterator[int]) -> dict[str, float]:
    """Only a call that was in flight at the kill may be made twice."""
    command, output, first_call = halo.batch(rows), halo.folder / "out.jsonl", next(calls) + 1
    halo.cost(*command, kill_when=lambda: output.exists() and output.stat().st_size > rows * 60)
    [(finished,)] = halo.sql("SELECT count(*) FROM tasks WHERE status = 'completed'")
    resumed = halo.cost(*command, watch_memory=True)
    halo.check_output(rows)
    [(tasks,)] = halo.sql("SELECT count(*) FROM tasks")
    return {
        "rows": rows,
        "finished_at_kill": finished,
        "tasks_in_all": tasks,
        "calls_made_twice": next(calls) - first_call - rows,
        "resumed_peak_mib": resumed.peak_mib,
    }


def health_check(halo: Halo, runs: int) -> dict[str, float]:
    """On the batch's store, and at its worst: with each run counted in a second of its own."""
    after_batch = halo.cost("health-check").seconds
    halo.sql(f"""
        WITH RECURSIVE past(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM past WHERE n < {runs})
        INSERT INTO counts SELECT (SELECT min(second) FROM counts) - n, id, 1, 1 FROM past CROSS JOIN series""")
    return {
        "runs": runs,
        "after_batch_ms": after_batch * 1000,
        "spread_out_ms": halo.cost("health-check").seconds * 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a release build")
    parser.add_argument("--rows", type=int, default=100_000)
    options = parser.parse_args()
    calls = itertools.count()
    with instant_provider(json.dumps(PROFILE), on_call=calls.__next__) as url, tempfile.TemporaryDirectory() as scratch:

        def fresh() -> Halo:
            return Halo(options.halo.resolve(), Path(tempfile.mkdtemp(dir=scratch)), url)

        large = fresh()
        report = {
            "one_run": one_run(fresh()),
            "unrecorded_batch": batch(fresh(), options.rows // 10, "--no-record"),
            "small_batch": batch(fresh(), options.rows // 10),
            "large_batch": batch(large, options.rows),
            "health_check": health_check(large, options.rows),
            "killed_batch": killed(fresh(), options.rows, calls),
        }
    rounded = {work: {name: round(figure, 3) for name, figure in figures.items()} for work, figures in report.items()}
    print(json.dumps(rounded, indent=2))


if __name__ == "__main__":
    main()
