"""How long the playground's Review takes to answer, for a batch of 10,000 rows and for one of 100,000.

    python3 bench/review.py target/release/halo

A tenth of the rows are flagged, and half already have labels. Each figure is what the page waits for after one key.
"""

import argparse
import json
import os
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import Bench, agree

PROGRAM = """
@check("plausible", "mod(id, 10) != 0")
schema Ticket { id: Integer, title: String }
pipeline Triage(id: Integer, message: String) -> Ticket: { id: id, title: message }
"""
MESSAGE = "The kettle that came on Monday leaks from its base, and I would like my money back."
REPEATS = 20


def median_ms(work: Callable[[int], object]) -> float:
    def timed(turn: int) -> float:
        started = time.perf_counter()
        work(turn)
        return time.perf_counter() - started

    return statistics.median(map(timed, range(REPEATS))) * 1000


def prepare(bench: Bench, rows: int) -> None:
    (bench.folder / "triage.halo").write_text(PROGRAM)
    inputs = [{"id": row, "message": MESSAGE} for row in range(1, rows + 1)]
    (bench.folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in inputs))
    bench.run([bench.halo, "run", "triage.halo", "--input", "in.jsonl", "--output", "out.jsonl"])
    store = sqlite3.connect(bench.folder / "data/halo.db")
    digests = store.execute("SELECT lower(hex(digest)) FROM batch_rows ORDER BY position LIMIT ?", [rows // 2])
    labels = (
        row | {"expected": {"id": row["id"], "title": MESSAGE}, "$digest": digest}
        for row, (digest,) in zip(inputs, digests, strict=False)
    )
    (bench.folder / "out.labelled.jsonl").write_text("".join(json.dumps(label) + "\n" for label in labels))
    store.close()


def measure(origin: str, token: str, rows: int) -> list[float]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{origin}/api/batches/1/{path}", data, {"Authorization": f"Bearer {token}"})
        return json.load(opener.open(request))

    def move(at: int) -> None:
        window = call(f"rows?at={at}")
        call(f"rows/{window['rows'][window['at'] - window['start']]['position']}")

    def label(position: int) -> None:
        row = call(f"rows/{position}")
        call(f"rows/{position}", {"digest": row["digest"], "label": row["result"]})
        move(position)

    figures = [
        median_ms(lambda _: call("rows?at=0&afresh=true")),
        median_ms(lambda turn: move(turn * rows // REPEATS)),
        median_ms(lambda turn: label(rows - turn)),
        median_ms(lambda turn: label(1 + turn)),
    ]
    window = call("rows?at=0&afresh=true")
    agree("review", (window["counts"]["flagged"], window["labelled"]), (rows // 10, rows // 2 + REPEATS))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("halo", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    args = parser.parse_args()
    print("| Rows | Open the batch | Move to a row | Label a row | Change a label |\n|---|---|---|---|---|")
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(args.halo.resolve(), Path(scratch), Path(scratch))
            prepare(bench, rows)
            env = {"PATH": os.environ["PATH"], "HOME": scratch, "HALO_DATA_DIR": f"{scratch}/data"}
            command = [str(bench.halo), "playground"]
            with subprocess.Popen(command, cwd=scratch, env=env, stderr=subprocess.PIPE, text=True) as server:
                try:
                    link = server.stderr and re.search(r"(http://\S+)/\?token=(\w+)", server.stderr.readline())
                    if not link:
                        raise SystemExit("the playground did not start")
                    figures = measure(link[1], link[2], rows)
                finally:
                    server.terminate()
            print(f"| {rows:,} | " + " | ".join(f"{figure:.0f} ms" for figure in figures) + " |")


if __name__ == "__main__":
    main()
