"""The time and memory of `Index` at 10,000 and 100,000 chunks.

    python3 bench/search.py target/release/halo

A server on loopback stands in for the encoder, so the figures are the index's own. It gives each chunk 384 random numbers,
as many as the default encoder does. Every search has to find the one chunk that it is for. Memory needs GNU time.
"""

import argparse
import array
import itertools
import json
import random
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measure import Bench, Command, Ran, agree

DIMENSION = 384
CHUNKS_IN_KEY = 100
WORDS_IN_CHUNK = 120
SEARCHES = 100
VOCABULARY = [f"w{rank:x}" for rank in range(50_000)]
# Zipf's law, so that some words are in nearly every chunk, as in real text.
CUMULATIVE_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))

PROGRAM = """
tool Texts : Index(Env.LOCATION, write: true, encoder: "openai/stand-in"{table})
pipeline Add(key: String, texts: Array<String>): Texts.add(key: key, text: texts)
pipeline Best(query: String): Texts.search(query: query, limit: 5) as hits |> System.Value(hits.0.text)
pipeline Search(queries: Array<String>): queries |* each(query in queries, concurrency: 1) => Best(query)
"""


def vector(text: str) -> list[int]:
    """The same for a chunk `serial7 …` and for a query `about7 …`, which shares no rare word with it."""
    number = re.match(r"(?:serial|about)(\d+)", text)
    return array.array("b", random.Random(number[1] if number else text).randbytes(DIMENSION)).tolist()


class Embeddings(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        body = json.dumps({"data": [{"index": index, "embedding": vector(text)} for index, text in enumerate(texts)]})
        self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())


@contextmanager
def encoder() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def words(source: random.Random, count: int) -> str:
    return " ".join(source.choices(VOCABULARY, cum_weights=CUMULATIVE_WEIGHTS, k=count))


def run_with_peak(bench: Bench, command: Command) -> tuple[Ran, float]:
    ran = bench.run([shutil.which("time") or "/usr/bin/time", "-f", "%M", "-o", "peak.txt", *command])
    return ran, int((bench.folder / "peak.txt").read_text()) / 1024


def add_all(bench: Bench, output: str) -> tuple[Ran, float, int]:
    ran, peak = run_with_peak(
        bench, [bench.halo, "run", "main.halo", "-p", "Add", "--input", "rows.jsonl", "--output", output, "--no-record"]
    )
    rows = (bench.folder / output).read_text().splitlines()
    return ran, peak, sum(json.loads(row)["output"]["embedded"] for row in rows)


def search(bench: Bench, queries: list[str], expected: list[str]) -> tuple[Ran, float]:
    arguments = json.dumps({"queries": queries})
    command: Command = [bench.halo, "run", "main.halo", "-p", "Search", "--args", arguments, "--json", "--no-record"]
    ran, peak = run_with_peak(bench, command)
    agree("search", json.loads(ran.stdout)["output"], expected)
    return ran, peak


def measure(bench: Bench, size: int) -> str:
    source = random.Random(size)
    chunks = [f"serial{number} {words(source, WORDS_IN_CHUNK)}" for number in range(size)]
    rows = ({"key": f"k{at}", "texts": chunks[at : at + CHUNKS_IN_KEY]} for at in range(0, size, CHUNKS_IN_KEY))
    (bench.folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    added, adding_peak, embedded = add_all(bench, "first.jsonl")
    again, _, embedded_again = add_all(bench, "again.jsonl")
    agree("embedded", (embedded, embedded_again), (size, 0))

    # Half of the chunks can be found only by meaning, and half only by a keyword.
    wanted = source.sample(range(size), SEARCHES)
    queries = [f"about{n} {words(source, 8)}" if n % 2 else f"w0 w1 serial{n}" for n in wanted]
    expected = [chunks[number] for number in wanted]
    many, peak = search(bench, queries, expected)
    single = min(search(bench, queries[:1], expected[:1])[0].seconds for _ in range(5))
    file = bench.folder / "index.db"
    stored = f"{file.stat().st_size / 2**20:.0f} MiB" if file.exists() else ""
    return (
        f"| {size:,} | {many.seconds / SEARCHES * 1000:.1f} ms | {single * 1000:.0f} ms | {peak:.0f} MiB "
        f"| {added.seconds:.1f} s | {again.seconds:.1f} s | {adding_peak:.0f} MiB | {stored} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("halo", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--postgres", metavar="URL", help="an empty database to use in place of a file; this is slower")
    args = parser.parse_args()
    print("| Chunks | A search | A run of one search | Searching, peak | Adding | Adding again | Adding, peak | File |")
    print("|---|---|---|---|---|---|---|---|")
    with encoder() as url:
        for size in args.sizes:
            with tempfile.TemporaryDirectory() as scratch:
                env = {"OPENAI_BASE_URL": url, "LOCATION": args.postgres or "index.db"}
                bench = Bench(args.halo.resolve(), Path(scratch), Path(scratch), env)
                table = f', table: "bench_{size}"' if args.postgres else ""
                (bench.folder / "main.halo").write_text(PROGRAM.format(table=table))
                print(measure(bench, size), flush=True)


if __name__ == "__main__":
    main()
