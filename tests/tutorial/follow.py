"""Follows a tutorial in an empty folder, and fails if a command does not print what the page shows.

The page is the only source of the files and the commands:

- A block is a file if the text before it ends in "`NAME`:" and has the word "save".
- A `console` block holds commands, each after "$ ", and what they write to stdout and stderr.
- A "…" in that output stands for any text in its line, or for any lines if it is alone.
- `<!-- exits: N -->` just before a block gives the exit code of its commands, which is otherwise 0.
- `<!-- varies: REGEX -->` there marks output that may differ, such as a time or a value that the model guessed.
  Run ids may always differ.

`halo` and `python` are taken from the PATH.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BLOCK = re.compile(
    r"(?P<before>.*?)(?P<notes>(?:<!--[^\n]*-->\n)*)^```(?P<language>[^\n]*)\n(?P<body>.*?)^```$",
    re.DOTALL | re.MULTILINE,
)
SAVED_AS = re.compile(r"\bsave\b[^`]*`([\w./-]+)`:\s*\Z", re.IGNORECASE)
RUN_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@dataclass
class File:
    path: str
    text: str


@dataclass
class Command:
    line: str
    shown: str
    exit_code: int
    varies: str | None

    def matches(self, printed: str) -> bool:
        pattern = "".join(
            r"(?:.*\n)*" if line == "…\n" else ".*".join(map(re.escape, line.split("…")))
            for line in self.masked(self.shown).splitlines(keepends=True)
        )
        return re.fullmatch(pattern, self.masked(printed)) is not None

    def masked(self, output: str) -> str:
        unstable = "|".join(filter(None, [RUN_ID, self.varies]))
        return "".join(line.rstrip() + "\n" for line in re.sub(unstable, "<varies>", output).strip("\n").splitlines())


def steps(page: str) -> Iterator[File | Command]:
    for block in BLOCK.finditer(page):
        if block["language"] == "console":
            notes = dict(re.findall(r"<!-- (exits|varies): (.*) -->", block["notes"]))
            for command in re.split(r"^\$ ", block["body"], flags=re.MULTILINE)[1:]:
                line, _, shown = command.partition("\n")
                yield Command(line, shown, int(notes.get("exits", 0)), notes.get("varies"))
        elif saved := SAVED_AS.search(block["before"]):
            yield File(saved[1], block["body"])


def passes(command: Command, folder: Path, store: Path) -> bool:
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command.line],
        cwd=folder,
        env=os.environ | {"HALO_DATA_DIR": str(store)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8-sig",
        timeout=600,
        check=False,
    )
    passed = done.returncode == command.exit_code and command.matches(done.stdout)
    print("ok    " if passed else "FAILED", command.line, flush=True)
    if not passed:
        print(f"--- the page shows, with exit code {command.exit_code}:\n{command.shown}")
        print(f"--- the command printed, with exit code {done.returncode}:\n{done.stdout}")
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("page", type=Path)
    page = parser.parse_args().page.read_text(encoding="utf-8")
    results = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as store:
        for step in steps(page):
            if isinstance(step, File):
                path = Path(folder, step.path)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(step.text, encoding="utf-8")
            else:
                results.append(passes(step, Path(folder), Path(store)))
    if not results:
        sys.exit("the page has no commands")
    if not all(results):
        sys.exit(f"{results.count(False)} of {len(results)} commands differ from the page")


if __name__ == "__main__":
    main()
