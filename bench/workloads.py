"""The work that Halo and its peers are given, apart from the embedded model's."""

import functools
import json
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import CARGO, ROOT, Bench, Command, Row, agree, drop_from_cache
from provider import instant_provider

PEERS = ROOT / "bench/peers"
PROGRAM = ROOT / "bench/profile.halo"
REPORT = ROOT / "halo-core/benches/report.halo"
LINES_OF_A_UNIT = 20

HALO_UNIT = """type Level# = "low" | "medium" | "high"

schema Line# {
  item: String
  amount: Number
}

schema Order# {
  name: String
  level: Level#
  lines: Array<Line#>
  note: String?
}

agent Reader# [openai/gpt-5.6-luna]

pipeline Read#(text: String) -> Order#:
  text
    |> Reader#.prompt("Read the order in {{text}}.")

"""
BAML_UNIT = """enum Level@ {
  Low
  Medium
  High
}
class Line@ {
  item string
  amount float
}
class Order@ {
  name string
  level Level@
  lines Line@[]
  note string?
}
function Read@(text: string) -> Order@ {
  client "openai/gpt-5.6-luna"
  prompt #"Read the order in {{ text }}. {{ ctx.output_format }}"#
}

"""


@contextmanager
def provider_and_baml(bench: Bench, profile: dict[str, object]) -> Iterator[None]:
    shutil.copytree(PEERS / "baml_src", bench.folder / "baml_src")
    bench.run([bench.python.with_name("baml-cli"), "generate"])
    with instant_provider(json.dumps(profile)) as url:
        bench.env |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "BAML_LOG": "off"}
        bench.env["PYTHONPATH"] = str(bench.folder)
        yield


def profile_with(tags: int) -> dict[str, object]:
    return {"name": "Ada", "age": 36, "isActive": True, "tags": [f"tag {number}" for number in range(tags)]}


def start(bench: Bench, scale: int) -> Iterator[Row]:
    profile = profile_with(3 * scale)
    for program in [bench.halo, *bench.tools.glob("python/lib/**/*.so")]:
        drop_from_cache(program)
    with provider_and_baml(bench, profile):
        commands: dict[str, Command] = {
            "halo": [bench.halo, "run", PROGRAM, "--arg", "bio=Ada is 36."],
            "baml-py": [bench.python, PEERS / "with_baml.py"],
            "instructor": [bench.python, PEERS / "with_instructor.py"],
            "pydantic-ai": [bench.python, PEERS / "with_pydantic_ai.py"],
        }
        agree("start", profile, *(json.loads(bench.run(command).stdout) for command in commands.values()))
        times = {name: bench.median_ms(command, 31 if name == "halo" else 7) for name, command in commands.items()}
        halo = times.pop("halo")
        best = min(times, key=times.__getitem__)
        others = ", ".join(f"{name} {time:.0f} ms" for name, time in times.items() if name != best)
        work = f"Start to one validated result, {3 * scale} tags"
        peak = bench.peak_mib(commands["halo"])
        yield Row(work, "ms", halo, best, times[best], target=20, peak_mib=peak, notes=others)
        yield Row(f"{work}: memory", "MiB", peak, best, bench.peak_mib(commands[best]), target=2, peak_mib=peak)


def calls(bench: Bench, scale: int) -> Iterator[Row]:
    """The CPU of a run of one call is taken off, so that start-up counts against neither side."""
    profile, count = profile_with(3), 2000 * scale
    output = bench.folder / "out.jsonl"

    def halo_batch(rows: int) -> Command:
        shutil.rmtree(bench.folder / "data", ignore_errors=True)
        output.unlink(missing_ok=True)
        (bench.folder / "in.jsonl").write_text("".join(f'{{"bio": "Ada is {row}."}}\n' for row in range(rows)))
        return [bench.halo, "run", PROGRAM, "--input", "in.jsonl", "--output", output, "--concurrency", "64"]

    def halo_cpu(rows: int) -> float:
        cpu = bench.run(halo_batch(rows)).cpu_seconds
        agree("calls", [profile] * rows, [json.loads(line)["output"] for line in output.read_text().splitlines()])
        return cpu

    def baml_cpu(rows: int) -> float:
        ran = bench.run([bench.python, PEERS / "with_baml.py", str(rows)])
        agree("calls", [profile] * rows, [json.loads(line) for line in ran.stdout.splitlines()])
        return ran.cpu_seconds

    with provider_and_baml(bench, profile):
        halo, baml = (statistics.median(cpu(count + 1) - cpu(1) for _ in range(3)) for cpu in (halo_cpu, baml_cpu))
        work, peak = f"Client CPU a call, {count:,} calls", bench.peak_mib(halo_batch(count))
        yield Row(work, "ms", halo / count * 1000, "baml-py", baml / count * 1000, target=5, peak_mib=peak, size=count)


def cargo_bench(*arguments: str | Path) -> Any:
    done = subprocess.run([CARGO, "bench", "--locked", *arguments], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


@functools.cache
def time_halo_on_replies(inputs: Path) -> Any:
    """One run times every size. With these two packages, and no others, cargo reuses the release build."""
    return cargo_bench("-p", "halo-cli", "-p", "halo-core", "--bench", "decode", "--", "--inputs", inputs)


def replies(bench: Bench, scale: int) -> Iterator[Row]:
    """Times are taken inside each side's process. Memory is that of a whole `halo run` that gets the reply."""
    inputs = bench.tools / "replies"
    figures = time_halo_on_replies(inputs)

    def row(work: str, name: str, pipeline: str, peer_name: str, peer: Any, target: float) -> Row:
        command: Command = [bench.halo, "run", REPORT, "--pipeline", pipeline]
        with instant_provider((inputs / f"{name}.txt").read_text()) as url:
            bench.env |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
            value, peak = json.loads(bench.run(command).stdout), bench.peak_mib(command)
        agree(name, json.loads((inputs / f"{name}.json").read_text()), value, peer["value"])
        return Row(work, "ms", figures[name]["micros"] / 1000, peer_name, peer["ms"], target, peak)

    for size in (f"{scale}kb", f"{scale}mb"):
        messy = f"messy_{size}"
        repaired = json.loads(bench.run([bench.python, PEERS / "with_json_repair.py", inputs / f"{messy}.txt"]).stdout)
        yield row(f"Repair a messy reply, {size}", messy, "Messy", "json-repair", repaired, target=50)
    clean, manifest = f"clean_{scale}mb", PEERS / "serde_json/Cargo.toml"
    read = cargo_bench("--manifest-path", manifest, "--target-dir", bench.tools, "--", inputs / f"{clean}.txt")
    yield row(f"Read a clean reply, {scale}mb", clean, "Clean", "serde_json", read, target=1 / 1.5)


def check(bench: Bench, scale: int) -> Iterator[Row]:
    """Both accept the same declarations, and both refuse them with one type misspelt."""
    units = range(10_000 * scale // LINES_OF_A_UNIT)
    (bench.folder / "baml_src").mkdir()
    sides: list[tuple[Command, str, str]] = [
        ([bench.halo, "check", "main.halo"], "main.halo", "".join(HALO_UNIT.replace("#", str(n)) for n in units)),
        (
            [bench.python.with_name("baml-cli"), "check"],
            "baml_src/main.baml",
            "".join(BAML_UNIT.replace("@", str(n)) for n in units),
        ),
    ]
    times = []
    for command, file, text in sides:
        (bench.folder / file).write_text(text.replace("-> Order7", "-> Ordr7", 1))
        bench.run(command, expected_code=1)
        (bench.folder / file).write_text(text)
        times.append(bench.median_ms(command, 11 if scale == 1 else 3))
    work, peak = f"Check {10_000 * scale:,} lines", bench.peak_mib(sides[0][0])
    yield Row(work, "ms", times[0], "baml-cli", times[1], target=5, peak_mib=peak)
