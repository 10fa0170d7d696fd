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


def extract_profiles(halo: Path, model: str, bios: list[str]) -> Batch:
    """Times a whole `halo run`, from process start to exit."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows, output, log = folder / "bios.json", folder / "profiles.json", folder / "log"
        rows.write_text(json.dumps(bios))
        command: list[str | Path] = [halo, "run", PROFILE, "--model", model, "--arg", f"bios=@{rows}"]
        with output.open("wb") as stdout, log.open("wb") as stderr:
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env={**os.environ, "HALO_DATA_DIR": name})
            peak_mib = wait_for_peak_mib(process)
            seconds = time.perf_counter() - started
        profiles = json.loads(output.read_bytes()) if process.returncode == 0 else []
        if not any(profiles):
            raise SystemExit(f"{model} gave no profiles\n{log.read_text()}")
        return Batch(profiles, seconds, peak_mib)
