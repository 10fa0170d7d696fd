"""Times `halo eval` on cached rows, beside promptfoo on the same rows, and prints JSON.

Each tool runs once against a server on loopback to fill its cache. The second run is measured, and has to make no call.
Both compare four fields with their labels and write a JSON result. It needs Linux and GNU time.
"""

import argparse
import itertools
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from provider import instant_provider

PROFILE = {"name": "Ada Okafor", "age": 34, "city": "Lagos", "hobby": "chess"}
PROGRAM = """
schema Profile { name: String, age: Integer, city: String, hobby: String }
agent Reader [openai/gpt-5.6-luna]
pipeline Read(bio: String) -> Profile: bio |> Reader.extract()
"""


def labelled_rows(count: int) -> list[tuple[str, dict[str, object]]]:
    """The server's one reply is wrong in one field of every fourth row."""
    labels = (PROFILE | {"city": "Accra"} if row % 4 == 0 else PROFILE for row in range(count))
    return [(f"Member {row}: Ada Okafor, 34, plays chess in {it['city']}.", it) for row, it in enumerate(labels)]


def measure(command: list[str], folder: Path, env: dict[str, str]) -> dict[str, float]:
    # The peak that `wait4` gives a Python process starts out as that process's own.
    timed = ["/usr/bin/time", "--quiet", "--format", "%M", "--output", "peak", *command]
    started = time.perf_counter()
    with (folder / "stdout").open("w") as stdout:
        subprocess.run(timed, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=stdout, check=True)
    seconds, peak_kib = time.perf_counter() - started, int((folder / "peak").read_text())
    return {"seconds": round(seconds, 3), "peak_mib": round(peak_kib / 1024, 1)}


def prepare_halo(halo: Path, folder: Path, count: int) -> list[str]:
    (folder / "main.halo").write_text(PROGRAM)
    lines = (json.dumps({"bio": bio, "expected": label}) + "\n" for bio, label in labelled_rows(count))
    (folder / "rows.jsonl").write_text("".join(lines))
    return [str(halo), "eval", "main.halo", "--rows", "rows.jsonl", "--label", "expected", "--json"]


def right_for_halo(folder: Path) -> int:
    report = json.loads((folder / "stdout").read_text())["evals"][0]
    return round(float(report["exact"]["mean"] * report["rows"]))


def prepare_promptfoo(promptfoo: Path, folder: Path, count: int) -> list[str]:
    checks = [f"JSON.parse(output).{field} === context.vars.{field}" for field in PROFILE]
    config = {
        "prompts": ["Extract the profile as JSON: {{bio}}"],
        "providers": ["openai:chat:gpt-5.6-luna"],
        "defaultTest": {"assert": [{"type": "javascript", "value": check} for check in checks]},
        "tests": [{"vars": {"bio": bio} | label} for bio, label in labelled_rows(count)],
    }
    (folder / "config.json").write_text(json.dumps(config))
    quiet = ["--no-table", "--no-progress-bar", "--no-share"]
    return [str(promptfoo), "eval", "--config", "config.json", "--max-concurrency", "8", "--output", "out.json", *quiet]


def right_for_promptfoo(folder: Path) -> int:
    return int(json.loads((folder / "out.json").read_text())["results"]["stats"]["successes"])


TOOLS = {"halo": (prepare_halo, right_for_halo), "promptfoo": (prepare_promptfoo, right_for_promptfoo)}


def cached_run(tool: str, binary: Path, count: int) -> dict[str, float]:
    (prepare, count_right), calls = TOOLS[tool], itertools.count()
    with (
        tempfile.TemporaryDirectory() as name,
        instant_provider(json.dumps(PROFILE), on_call=lambda: next(calls)) as url,
        socket.socket() as dead_end,
    ):
        folder = Path(name)
        env = {"PATH": os.environ["PATH"], "HOME": name, "HALO_DATA_DIR": name}
        env |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0"}
        env |= {f"PROMPTFOO_DISABLE_{it}": "1" for it in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}
        # promptfoo reports that its telemetry is off, so it gets a proxy that accepts no connection.
        dead_end.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        env |= {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        command = prepare(binary.absolute(), folder, count)
        measure(command, folder, env)
        paid = next(calls)
        figures = measure(command, folder, env)
        if next(calls) != paid + 1:
            raise SystemExit(f"{tool} called the model on its second run")
        if count_right(folder) != count * 3 // 4:
            raise SystemExit(f"{tool} did not find three rows in four right")
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a release build of halo")
    parser.add_argument("--promptfoo", type=Path, help="its executable, from `npm install promptfoo`")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 10_000])
    args = parser.parse_args()
    binaries = {"halo": args.halo} | ({"promptfoo": args.promptfoo} if args.promptfoo else {})
    for count, (tool, binary) in itertools.product(args.rows, binaries.items()):
        print(json.dumps({"tool": tool, "rows": count} | cached_run(tool, binary, count)), flush=True)


if __name__ == "__main__":
    main()
