"""Reads a folder of documents with Halo, markitdown and pypdf, and prints how much each recovers and how fast.

Beside a file `NAME`, `NAME.md` is its reference text. A word counts as often as the reference has it.
It needs cargo, and tesseract if the folder has scans. It fails if a target is missed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import CARGO, ROOT, Command

PYPI = ["markitdown[docx,pdf,pptx,xlsx]==0.1.10", "pypdf==7.4.2"]
FORMATS = [".pdf", ".docx", ".xlsx", ".pptx", ".html", ".eml", ".png", ".jpg", ".webp"]
LEAST_RECALL = 0.97
LEAST_SPEEDUP = 5
MOST_GROWTH = 15
"""How many times the cost may be that of a tenth of the pages. Linear is 10, and the rest is for noise."""


@dataclass
class Reading:
    text: str
    error: str | None
    seconds: float


Readings = dict[Path, Reading]


def install(tools: Path) -> Path:
    if not (tools / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", tools], check=True)
    subprocess.run([tools / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *PYPI], check=True)
    return tools / "bin/python"


def build_reader() -> Path:
    command = [CARGO, "build", "--release", "--locked", "-p", "halo-read", "--bench", "read", "--message-format=json"]
    messages = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return next(Path(path) for line in messages if (path := json.loads(line).get("executable")))


def read(command: Command, files: Sequence[Path]) -> Readings:
    lines = subprocess.run([*command, *files], stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return {file: Reading(**json.loads(line)) for file, line in zip(files, lines, strict=True)}


def words(markdown: str) -> Counter[str]:
    """Leaves out comments and the numbers of list items, which a reference may have made up for its own lists."""
    text = re.sub(r"<!--.*?-->|^\s*\d+\.(?=\s)", "", markdown, flags=re.MULTILINE)
    joined = re.sub(r"(?<=\w)-\n(?=[a-z])", "", unicodedata.normalize("NFKC", text))
    return Counter(re.findall(r"[^\W_]+", joined.casefold()))


def recall(files: Sequence[Path], readings: Readings) -> float | None:
    references = {file: Path(f"{file}.md") for file in files if file in readings}
    expected = {file: words(reference.read_text()) for file, reference in references.items() if reference.exists()}
    found = sum((wanted & words(readings[file].text)).total() for file, wanted in expected.items())
    return found / sum(wanted.total() for wanted in expected.values()) if expected else None


def milliseconds(files: Sequence[Path], readings: Readings) -> float:
    return 1000 * sum(readings[file].seconds for file in files if file in readings)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(files: Sequence[Path], halo: Readings, markitdown: Readings, pypdf: Readings) -> bool:
    """Times only the files in which markitdown finds text, since it does no OCR and skipping a scan takes no time."""
    shares = [recall(files, readings) for readings in (halo, markitdown, pypdf)]
    timed = [file for file in files if markitdown[file].text.strip()]
    times = [milliseconds(timed, readings) for readings in (halo, markitdown, pypdf)]
    speedup = times[1] / times[0] if timed else None
    is_met = (shares[0] is None or shares[0] >= LEAST_RECALL) and (speedup is None or speedup >= LEAST_SPEEDUP)
    is_met &= not any(halo[file].error for file in files)
    print_row(
        f"{files[0].suffix} ({len(files)})",
        *("" if share is None else f"{share:.1%}" for share in shares),
        *(f"{time:.2f}" if time else "" for time in times),
        (f"{speedup:.1f}" if speedup else "") + ("" if is_met else " MISSED"),
    )
    return is_met


def write_pdf(path: Path, pages: int) -> Path:
    """Each page has 45 lines of prose."""
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    kids = " ".join(f"{3 + 2 * page} 0 R" for page in range(pages))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Count {pages} /Kids [{kids}] >>"]
    for page in range(pages):
        lines = (
            f"(Clause {page}.{line}: the supplier shall deliver the goods in thirty days.) '" for line in range(45)
        )
        stream = f"BT /F 11 Tf 16 TL 50 780 Td {' '.join(lines)} ET"
        entries = f"/Parent 2 0 R /MediaBox [0 0 595 842] /Resources {font} /Contents {4 + 2 * page} 0 R"
        objects += [f"<< /Type /Page {entries} >>", f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream"]
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    path.write_text(
        f"{body}{index}trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    )
    return path


def growth(readers: dict[str, Command]) -> bool:
    print("\n| Reader | 100 pages, ms | 1,000 pages, ms | Growth |\n" + "|---" * 4 + "|")
    factors = {}
    with tempfile.TemporaryDirectory() as folder:
        files = [write_pdf(Path(folder, f"{pages}.pdf"), pages) for pages in (100, 1000)]
        for name, command in readers.items():
            short, long = read(command, files).values()
            if words(long.text)["supplier"] != 45 * 1000:
                print_row(name, f"{short.seconds * 1000:.0f}", long.error or "lines are missing", "")
                continue
            factors[name] = long.seconds / short.seconds
            print_row(name, f"{short.seconds * 1000:.0f}", f"{long.seconds * 1000:.0f}", f"{factors[name]:.1f}")
    return "Halo" in factors and factors["Halo"] <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tools", type=Path, default=ROOT / "target/bench-tools/documents", help="where the peers go")
    args = parser.parse_args()

    files = sorted(file for file in args.folder.iterdir() if file.suffix in FORMATS)
    if not files:
        raise SystemExit(f"{args.folder} has no documents")
    peer = [install(args.tools), ROOT / "bench/peers/read_documents.py"]
    readers: dict[str, Command] = {
        "Halo": [build_reader()],
        "markitdown": [*peer, "markitdown"],
        "pypdf": [*peer, "pypdf"],
    }
    halo, markitdown = read(readers["Halo"], files), read(readers["markitdown"], files)
    pypdf = read(readers["pypdf"], [file for file in files if file.suffix == ".pdf"])
    for file, reading in halo.items():
        if reading.error:
            print(f"Halo cannot read {file.name}: {reading.error}", file=sys.stderr)

    print_row(
        "Format", *(f"{name}, {unit}" for unit in ("words", "ms") for name in readers), "Times markitdown's speed"
    )
    print("|---" * 8 + "|")
    groups = ([file for file in files if file.suffix == suffix] for suffix in FORMATS)
    verdicts = [compare(group, halo, markitdown, pypdf) for group in groups if group]
    if not all([growth(readers), *verdicts]):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main()
