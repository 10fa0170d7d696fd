"""Whether `chunks` keeps real clauses whole, and whether evidence from a chunk points into the whole contract.

    python3 bench/chunks.py target/release/halo CONTRACTS.jsonl

Each line is `{text, expected: {clause: [quotes]}}`. A scripted model answers each chunk with the quotes that it holds.
"""

import argparse
import json
import tempfile
from pathlib import Path

from measure import Bench
from provider import instant_provider

PROGRAM = """
@quoted
schema Clause { quote: String }
agent Reader [openai/scripted]
pipeline Clauses(contract: Document) -> Array<Clause>:
  chunks(contract, size: 6000, overlap: 400)
    |* each(part in current) => Reader.extract() as found: Array<Array<Clause>>
    |> flatten()
    |> unique(by: clause => clause.quote)
"""


def letters(text: str) -> str:
    return "".join(character for character in text.lower() if character.isalnum())


def run(bench: Bench, text: str, quotes: set[str]) -> dict[str, list[dict[str, str | int]]]:
    def reply(body: bytes) -> str:
        chunk = json.loads(body)["messages"][-1]["content"].partition("Input:\n")[2]
        return json.dumps([{"quote": quote} for quote in quotes if f" {quote} " in f" {chunk} "])

    (bench.folder / "contract.txt").write_text(text)
    with instant_provider(reply) as url:
        bench.env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
        ran = bench.run([bench.halo, "run", "main.halo", "--arg", "contract=@contract.txt", "--json", "--no-record"])
    return dict(json.loads(ran.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("halo", type=Path)
    parser.add_argument("contracts", type=Path)
    args = parser.parse_args()
    wanted = whole = places = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.halo.resolve(), Path(scratch), Path(scratch))
        (bench.folder / "main.halo").write_text(PROGRAM)
        for row in map(json.loads, args.contracts.read_text().splitlines()):
            text = row["text"]
            quotes = {quote for quotes in row["expected"].values() for quote in quotes if f" {quote} " in f" {text} "}
            result = run(bench, text, quotes)
            found = {letters(str(clause["quote"])) for clause in result["output"]}
            for place in result.get("evidence", []):
                stands = text[int(place["start"]) : int(place["end"])]
                if stands != place["text"] or letters(stands) not in found or place["source"] != "contract":
                    raise SystemExit(f"the evidence {place} points at {stands!r}")
                places += 1
            wanted, whole = wanted + len(quotes), whole + len(result["output"])
    print(f"{whole} of {wanted} quotes lie whole in a chunk, and all {places} places of evidence are right")


if __name__ == "__main__":
    main()
