"""Times `halo learn` beside embedding the same rows, and a learned model beside the embedded one. Prints JSON.

Each set is a program with one pipeline, and a JSON Lines file whose rows have `text` and one label. A file with fewer
than 1,000 rows is repeated, with a number added to each repeated text.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import Command

ROWS = 1_000


def seconds(command: Command, stdin: str = "") -> float:
    started = time.perf_counter()
    subprocess.run(command, input=stdin, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def write_rows(path: Path, rows: list[dict[str, object]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def measure(args: argparse.Namespace, program: Path, labelled: Path, folder: Path) -> dict[str, float]:
    given = [json.loads(line) for line in labelled.read_text().splitlines()]
    cycled = enumerate(itertools.islice(itertools.cycle(given), ROWS))
    rows = [row | {"text": row["text"] + (f" #{at}" if at >= len(given) else "")} for at, row in cycled]
    (label,), model = given[0].keys() - {"text"}, folder / "bench.model"
    learn = [args.halo, "learn", program, "--rows", write_rows(folder / "rows.jsonl", rows), "--label", label]
    learn += ["--encoder", args.encoder, "--output", model]
    embed, texts = [args.embed, args.encoder, str(os.cpu_count())], json.dumps([row["text"] for row in rows])
    # Both are whole processes, which load the encoder. They take turns, so that noise falls on both.
    pairs = [(seconds(learn), seconds(embed, texts)) for _ in range(5)]
    learning, embedding = (statistics.median(times) for times in zip(*pairs, strict=True))

    def batch(model_id: str, count: int) -> float:
        inputs = write_rows(folder / "inputs.jsonl", [{"text": row["text"]} for row in rows[:count]])
        run = [args.halo, "run", program, "--model", model_id]
        return seconds([*run, "--input", inputs, "--output", "-", "--no-record"])

    def row_ms(model_id: str, count: int) -> float:
        """Without the start, which a batch pays once."""
        return (batch(model_id, count) - min(batch(model_id, 1) for _ in range(2))) / (count - 1) * 1000

    learned, embedded = row_ms(f"learned/{model}", ROWS), row_ms("local/default", args.embedded_rows)
    return {
        "learn_seconds": learning,
        "embed_seconds": embedding,
        "learn_ratio": learning / embedding,
        "learned_row_ms": learned,
        "embedded_row_ms": embedded,
        "row_ratio": embedded / learned,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a release build of halo")
    parser.add_argument("embed", type=Path, help="a release build of halo-infer's example `embed`")
    parser.add_argument("encoder", type=Path, help="the folder of a sentence encoder")
    parser.add_argument("--set", type=Path, nargs=2, action="append", required=True, metavar=("PROGRAM", "ROWS"))
    parser.add_argument("--embedded-rows", type=int, default=17, help="how many rows the embedded model is timed on")
    args = parser.parse_args()
    for program, labelled in args.set:
        with tempfile.TemporaryDirectory() as folder:
            figures = {name: round(value, 3) for name, value in measure(args, program, labelled, Path(folder)).items()}
        print(json.dumps({"rows": str(labelled)} | figures), flush=True)


if __name__ == "__main__":
    main()
