"""Scores the embedded model on labelled rows, and prints a line of JSON.

FOLDER holds `program.halo`, whose pipeline takes `text`, and `dev.jsonl`. A row is `{"text", "expected"}`, where
`expected` gives each field's value or null, or `{"text", "label"}` for a result with the one field `label`. Values
match when they are equal but for case, spacing and punctuation at their ends. A row that fails gives no values.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from runner import Json, read_lines


def plain(value: object) -> str:
    return "".join(str(value).casefold().split()).strip(".,;:!?")


def run_batch(halo: Path, program: Path, model: str, rows: list[Json]) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        texts, results = Path(folder, "texts.jsonl"), Path(folder, "results.jsonl")
        texts.write_text("".join(json.dumps({"text": row["text"]}) + "\n" for row in rows))
        command: list[str | Path] = [halo, "run", program, "--model", model, "--input", texts, "--output", results]
        # A failed row makes the batch exit 1, and is scored like any other.
        subprocess.run(command, env=os.environ | {"HALO_DATA_DIR": folder}, check=False)
        return read_lines(results)


def tally(row: Json, result: Json) -> Counter[str]:
    counts = Counter(failed=int(result["status"] != "completed"))
    for field, wanted in row.get("expected", {"label": row.get("label")}).items():
        given = (result.get("output") or {}).get(field)
        counts["nulls" if wanted is None else "labelled"] += 1
        if given is not None:
            counts["given"] += 1
            counts["right"] += wanted is not None and plain(given) == plain(wanted)
            counts["filled"] += wanted is None
            counts["foreign"] += "expected" in row and plain(given) not in plain(row["text"])
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a release build of halo")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--program", type=Path, help="instead of the folder's own")
    parser.add_argument("--model", default="local/default")
    args = parser.parse_args()
    rows = read_lines(args.folder / "dev.jsonl")
    results = run_batch(args.halo, args.program or args.folder / "program.halo", args.model, rows)
    counts = sum((tally(row, result) for row, result in zip(rows, results, strict=True)), Counter[str]())
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures = {
        "rows": len(rows),
        "precision": counts["right"] / max(counts["given"], 1),
        "recall": counts["right"] / counts["labelled"],
        "f1": 2 * counts["right"] / (counts["given"] + counts["labelled"]),
        "nulls_filled": counts["filled"] / max(counts["nulls"], 1),
        "not_in_input": counts["foreign"],
        "failed_rows": counts["failed"],
        "cpu_seconds_a_row": (usage.ru_utime + usage.ru_stime) / len(rows),
    }
    print(json.dumps({name: round(figure, 3) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()
