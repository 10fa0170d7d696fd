"""Measures the sentence encoder beside onnxruntime, on all-MiniLM-L6-v2 with the same texts and the same threads.

    pip install onnxruntime 'tokenizers<1' huggingface_hub
    cargo build --release --example embed
    python3 bench/encoder.py target/release/examples/embed

Both sides tokenize, run and pool, and loading is left out. It fails if their vectors disagree, or if Halo is slower.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT, Command

LEAST_COSINE = 0.999
# Each of these is one token.
WORDS = (
    "the my a is was not when why card payment account order parcel arrived late lost money bank transfer charged "
    "twice please help today address phone number change cancel new old shop price weekend morning"
)


@dataclass
class Embedded:
    vectors: list[list[float]]
    seconds: float
    cpu_seconds: float


def download(repository: str, patterns: list[str]) -> str:
    fetch = f"import huggingface_hub as hub; print(hub.snapshot_download({repository!r}, allow_patterns={patterns!r}))"
    return subprocess.run([sys.executable, "-c", fetch], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def cpu_seconds(pid: int) -> float:
    """Of all the threads that the process has now."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def embed(command: Command, calls: Sequence[list[str]]) -> Embedded:
    """Makes the first call once more beforehand, so that the model is loaded and warm."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as child:

        def call(texts: list[str]) -> str:
            assert child.stdin and child.stdout
            print(json.dumps(texts), file=child.stdin)
            return str(child.stdout.readline())

        call(calls[0])
        time.sleep(0.1)
        before = cpu_seconds(child.pid)
        lines = [call(texts) for texts in calls]
        spent = cpu_seconds(child.pid) - before
    replies = [json.loads(line) for line in lines]
    return Embedded([it for reply in replies for it in reply["vectors"]], sum(it["seconds"] for it in replies), spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("embed", type=Path, help="the `embed` example of halo-infer")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--passages", type=int, default=128, help="how many; there are eight times as many queries")
    args = parser.parse_args()
    ours = download("sentence-transformers/all-MiniLM-L6-v2", ["*.json", "model.safetensors"])
    theirs = download("Xenova/all-MiniLM-L6-v2", ["tokenizer.json", "onnx/model.onnx"])
    halo: Command = [args.embed, ours, str(args.threads)]
    peer: Command = [sys.executable, ROOT / "bench/peers/with_onnxruntime.py", theirs, str(args.threads)]

    rng, words = random.Random(1), WORDS.split()
    queries = [" ".join(rng.choices(words, k=rng.randint(5, 20))) for _ in range(8 * args.passages)]
    passages = [" ".join(rng.choices(words, k=198)) for _ in range(args.passages)]
    print(f"Milliseconds a text on {args.threads} threads. The CPU time also counts the printing of the vectors.\n")
    print("| Texts | Halo | onnxruntime | Ratio | Halo's CPU | onnxruntime's CPU | Least cosine |")
    print("|---" * 7 + "|")
    has_failed = False
    for kind, texts in [("queries of 7 to 22 tokens", queries), ("passages of 200 tokens", passages)]:
        for manner, calls in [("one at a time", [[text] for text in texts]), ("in one call", [texts])]:
            first, second = embed(halo, calls), embed(peer, calls)
            pairs = zip(first.vectors, second.vectors, strict=True)
            cosine = min(math.fsum(a * b for a, b in zip(*pair, strict=True)) for pair in pairs)
            times = [first.seconds, second.seconds, first.cpu_seconds, second.cpu_seconds]
            cells = [f"{seconds * 1000 / len(texts):.2f}" for seconds in times]
            cells.insert(2, f"{second.seconds / first.seconds:.2f}")
            print(f"| {kind}, {manner} | {' | '.join(cells)} | {cosine:.6f} |")
            has_failed |= cosine < LEAST_COSINE or first.seconds > second.seconds
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
