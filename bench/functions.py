"""`filter`, `sort`, `unique` and `group` on 100,000 and 1,000,000 objects, beside jq on the same file.

    python3 bench/functions.py target/release/halo

Each figure is a whole process: it reads the file, does the work and prints the whole result.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from measure import Bench, Command, agree

PROGRAM = """
schema Row {{ k: String, n: Number }}
pipeline Work(rows: Array<Row>): rows |> {stages}
"""
WORK = {
    "filter": ("filter(r => r.n > 500)", "map(select(.n > 500))"),
    "sort": ("sort(by: r => r.n)", "sort_by(.n)"),
    # jq's functions order their results by key, so Halo sorts too.
    "unique": ("unique(by: r => r.k) |> sort(by: r => r.k)", "unique_by(.k)"),
    "group": ("group(by: r => r.k) |> sort(by: g => g.key) |> map(g => g.items)", "group_by(.k)"),
}
SIZES = (100_000, 1_000_000)
MOST_GROWTH = 15
"""n log n is 12, and the rest is for noise."""


def rows(count: int) -> str:
    """The objects are small, so that a million of them fit the limit of 32 MiB on an argument."""
    rng = random.Random(1)
    keys = [f"k{number}" for number in range(count // 10)]
    made = ({"k": rng.choice(keys), "n": rng.randrange(100_000) / 100} for _ in range(count))
    return json.dumps(list(made), separators=(",", ":"))


def timed(bench: Bench, command: Command, runs: int) -> tuple[float, object]:
    ran = [bench.run(command) for _ in range(runs)]
    return statistics.median(run.seconds for run in ran), json.loads(ran[0].stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("halo", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    jq = shutil.which("jq") or parser.error("jq is not installed")
    print("| Function | Objects | Halo | jq | Ratio |\n|---|---|---|---|---|")
    misses = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.halo.resolve(), Path(scratch), Path(scratch))
        for size in SIZES:
            (bench.folder / f"{size}.json").write_text(rows(size))
        for name, (stages, jq_filter) in WORK.items():
            (bench.folder / "work.halo").write_text(PROGRAM.format(stages=stages))
            seconds = []
            for size in SIZES:
                command: Command = [bench.halo, "run", "work.halo", "--arg", f"rows=@{size}.json", "--no-record"]
                ours, our_answer = timed(bench, command, args.runs)
                theirs, their_answer = timed(bench, [jq, jq_filter, f"{size}.json"], args.runs)
                agree(name, our_answer, their_answer)
                print(f"| `{name}` | {size:,} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} |", flush=True)
                seconds.append(ours)
                if ours > theirs:
                    misses.append(f"{name} is slower than jq on {size:,} objects")
            if seconds[1] > MOST_GROWTH * seconds[0]:
                misses.append(f"{name} takes over {MOST_GROWTH} times as long on ten times the objects")
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    main()
