"""How many true labels of real receipts `@quoted` finds, and how many that were taken from another receipt.

    python3 bench/receipts.py target/release/halo FOLDER

FOLDER holds JSON Lines files, whose rows are {"text": ..., "expected": {"company", "date", "address", "total"}}.
A scripted model gives each label as its answer, so only the matcher is measured.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from measure import Bench
from provider import instant_provider

PROGRAM = """
schema Label { value: String | Number @quoted }
agent Reader [openai/scripted]
pipeline Check(text: String) -> Label: text |> Reader.extract()
"""
FIELDS = ("company", "date", "address", "total")
LEAST_TRUE, MOST_FOREIGN = 0.90, 0.02

Receipt = dict[str, Any]


def label(receipt: Receipt, field: str) -> str | float:
    """A total is a number, without its currency."""
    written = receipt["expected"][field]
    return float(re.sub(r"[^-.\d]", "", written)) if field == "total" and written else written


def count_found(bench: Bench, value: str | float, receipts: list[Receipt]) -> int:
    if not receipts:
        return 0
    rows = (json.dumps({"text": receipt["text"]}) + "\n" for receipt in receipts)
    (bench.folder / "rows.jsonl").write_text("".join(rows))
    with instant_provider(json.dumps({"value": value})) as url:
        bench.env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
        batch = ["--input", "rows.jsonl", "--output", "-", "--no-record"]
        ran = bench.run([bench.halo, "run", "check.halo", *batch], expected_code=None)
    results = [json.loads(line) for line in ran.stdout.splitlines()]
    errors = {result["error"]["type"] for result in results if "error" in result}
    if len(results) != len(receipts) or errors - {"SchemaValidationError"}:
        raise SystemExit(f"the batch went wrong: {ran.stdout[-2000:]}")
    return sum("evidence" in result for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("halo", type=Path)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    files = sorted(args.folder.glob("*.jsonl"))
    receipts = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    if len(receipts) < 2:
        raise SystemExit(f"{args.folder} has to hold at least two receipts, in files named *.jsonl")

    found: Counter[tuple[str, str]] = Counter()
    tried: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.halo.resolve(), Path(scratch), Path(scratch))
        (bench.folder / "check.halo").write_text(PROGRAM)
        for field in FIELDS:
            for value in {label(receipt, field) for receipt in receipts} - {""}:
                own = [receipt for receipt in receipts if label(receipt, field) == value]
                others = [receipt for receipt in receipts if label(receipt, field) != value]
                for kind, group in (("true", own), ("foreign", others)):
                    count = count_found(bench, value, group)
                    for row in (field, "all"):
                        found[row, kind] += count
                        tried[row, kind] += len(group)

    def share(row: str, kind: str) -> float:
        return found[row, kind] / max(tried[row, kind], 1)

    print(f"{len(receipts)} receipts\n\n| Label | Found in its receipt | Found in another |\n|---|---|---|")
    for row in (*FIELDS, "all"):
        cells = (f"{found[row, kind]} of {tried[row, kind]} ({share(row, kind):.1%})" for kind in ("true", "foreign"))
        print(f"| {row} | {' | '.join(cells)} |")
    if share("all", "true") < LEAST_TRUE or share("all", "foreign") > MOST_FOREIGN:
        raise SystemExit(f"the targets are at least {LEAST_TRUE:.0%} and at most {MOST_FOREIGN:.0%}")


if __name__ == "__main__":
    main()
