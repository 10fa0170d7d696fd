"""Runs a program and takes its time, CPU and memory."""

import os
import resource
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CARGO = os.environ.get("CARGO", "cargo")
Command = Sequence[str | Path]


@dataclass
class Row:
    work: str
    unit: str
    halo: float
    peer_name: str
    peer: float
    target: float
    """The least ratio that Halo has to reach."""
    peak_mib: float
    size: float = 1
    """The number of calls or tokens in the job, where the unit is for one of them."""
    most_growth: float = 15
    """How many times the cost may be that of a tenth of the work. Linear is 10, and the rest is for noise."""
    notes: str = ""

    @property
    def is_speed(self) -> bool:
        return self.unit.endswith("/s")

    @property
    def ratio(self) -> float:
        return self.halo / self.peer if self.is_speed else self.peer / self.halo

    @property
    def cost(self) -> float:
        """What the whole job cost Halo."""
        return self.size / self.halo if self.is_speed else self.size * self.halo


def agree(work: str, *answers: object) -> None:
    if any(answer != answers[0] for answer in answers):
        raise SystemExit(f"{work}: the answers differ: {[str(answer)[:200] for answer in answers]}")


def drop_from_cache(program: Path) -> None:
    """A file that was just written is cached in larger pieces, and all of a piece counts as a process's memory."""
    with program.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass
class Ran:
    stdout: str
    seconds: float
    cpu_seconds: float


@dataclass
class Bench:
    halo: Path
    tools: Path
    folder: Path
    env: dict[str, str] = field(default_factory=dict)

    @property
    def python(self) -> Path:
        return self.tools / "python/bin/python"

    def run(self, command: Command, expected_code: int | None = 0) -> Ran:
        """Runs with none of the machine's keys or settings. With `None`, any exit code will do."""
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "HALO_DATA_DIR": str(self.folder / "data")}
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, env=env | self.env, capture_output=True, text=True, check=False)
        seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        if expected_code not in (None, done.returncode):
            raise SystemExit(f"{command} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Ran(done.stdout, seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)

    def median_ms(self, command: Command, runs: int) -> float:
        return statistics.median(self.run(command).seconds for _ in range(runs)) * 1000

    def peak_mib(self, command: Command) -> float:
        """Through GNU time, because a child of this process would start out with its peak."""
        report = self.folder / "peak.txt"
        self.run([self.tools / "conda/bin/time", "-f", "%M", "-o", report, *command])
        return int(report.read_text()) / 1024
