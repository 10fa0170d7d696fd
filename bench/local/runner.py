"""Runs Halo's embedded model for the accuracy and speed scripts."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROFILE = HERE / "profile.halo"

Json = dict[str, Any]


@dataclass
class Batch:
    """A profile for each bio, or None where the row failed."""

    profiles: list[Json | None]
    seconds: float
    peak_mib: int


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def labelled_bios() -> list[Json]:
    return read_lines(HERE / "bios.jsonl")


def wait_for_peak_mib(process: subprocess.Popen[bytes]) -> int:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss // 1024


def run_to_end(command: list[str | Path], env: dict[str, str]) -> tuple[bytes, int]:
    """Gives a program's output and its peak memory in MiB."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=os.environ | env)
        peak_mib = wait_for_peak_mib(process)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} exited {process.returncode}:\n{stderr.read().decode()}")
        return stdout.read(), peak_mib


def extract_profiles(halo: Path, model: str, bios: list[str], env: dict[str, str] | None = None) -> Batch:
    """Times a whole `halo run`, from process start to exit."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "bios.json")
        rows.write_text(json.dumps(bios))
        command: list[str | Path] = [halo, "run", PROFILE, "--model", model, "--arg", f"bios=@{rows}"]
        started = time.perf_counter()
        output, peak_mib = run_to_end(command, {"HALO_DATA_DIR": folder} | (env or {}))
        seconds = time.perf_counter() - started
    profiles = json.loads(output)
    if not any(profiles):
        raise SystemExit(f"{model} gave no profiles; for the reason, run the pipeline `ParseProfile` of {PROFILE}")
    return Batch(profiles, seconds, peak_mib)
