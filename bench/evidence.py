"""What it costs to find 200 quoted values in a source of 1 MB and of 10 MB.

    python3 bench/evidence.py target/release/halo

Each job is a whole `halo run` against a scripted model, with and without `@quoted`. The difference is the matching.
"""

import argparse
import json
import random
import statistics
import string
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import Bench, Command, agree
from provider import instant_provider

PROGRAM = """
schema Found {{ values: Array<String | Number> {annotation} }}
agent Reader [openai/scripted]
pipeline Find(text: String) -> Found: text |> Reader.extract()
"""
VALUES = 200
MEGABYTES = (1, 10)
MOST_GROWTH = 15
"""Linear is 10, and the rest is for noise."""

Job = tuple[str, list[str | float]]


def document(size: int, letters: str, space: str) -> Job:
    """Lines of words that end in an amount. Half of the values are phrases in another case, and half are amounts."""
    rng = random.Random(1)
    words = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(5000)]
    lines: list[tuple[str, float]] = []
    while size > 0:
        phrase, amount = space.join(rng.choices(words, k=10)), rng.randrange(10_000_000) / 100
        lines.append((phrase, amount))
        size -= len(f"{phrase}: ${amount:,.2f}\n".encode())
    picked = rng.sample(lines, VALUES // 2)
    text = "".join(f"{phrase}: ${amount:,.2f}\n" for phrase, amount in lines)
    return text, [phrase.upper() for phrase, _ in picked] + [amount for _, amount in picked]


def repetitive(size: int) -> Job:
    """Every word of the source is a match of some value."""
    values: list[str | float] = [f"item{chr(97 + index // 10)}{chr(97 + index % 10)}" for index in range(VALUES // 2)]
    values += range(VALUES // 2)
    line = "; ".join(map(str, values)) + "\n"
    return line * (size // len(line)), values


SOURCES: dict[str, Callable[[int], Job]] = {
    "ASCII": lambda size: document(size, string.ascii_lowercase, " "),
    "accented": lambda size: document(size, string.ascii_lowercase + "àéîõüçñ", " "),
    "Chinese": lambda size: document(size, "".join(map(chr, range(0x4E00, 0x5600))), ""),
    "every word matches": repetitive,
}


def cpu_ms(bench: Bench, annotation: str, runs: int) -> float:
    (bench.folder / "find.halo").write_text(PROGRAM.format(annotation=annotation))
    command: Command = [bench.halo, "run", "find.halo", "--arg", "text=@source.txt", "--json", "--no-record"]
    ran = [bench.run(command) for _ in range(runs)]
    agree("evidence", len(json.loads(ran[0].stdout).get("evidence", [])), VALUES if annotation else 0)
    return statistics.median(run.cpu_seconds for run in ran) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("halo", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print("| Source | 1 MB | 10 MB | Growth |\n|---|---|---|---|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.halo.resolve(), Path(scratch), Path(scratch))
        for name, make in SOURCES.items():
            costs = []
            for megabytes in MEGABYTES:
                text, values = make(megabytes * 1_000_000)
                (bench.folder / "source.txt").write_text(text)
                with instant_provider(json.dumps({"values": values})) as url:
                    bench.env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
                    costs.append(cpu_ms(bench, "@quoted", args.runs) - cpu_ms(bench, "", args.runs))
            small, large = costs
            worst = max(worst, large / small)
            print(f"| {name} | {small:.0f} ms | {large:.0f} ms | {large / small:.1f} times |")
    if worst > MOST_GROWTH:
        raise SystemExit(f"ten times the source may cost at most {MOST_GROWTH} times as much")


if __name__ == "__main__":
    main()
