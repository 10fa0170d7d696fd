"""Measures the embedded model beside llama.cpp, on the same GGUF file and the same threads.

Prints a line of JSON for each row, which `bench/compare.py` turns into its table. llama.cpp runs at each of its
promising settings and keeps its best. It fails if the two programs' answers disagree.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from llama_server import Server, serving
from runner import PROFILE, Batch, Json, extract_profiles, labelled_bios, read_lines, run_to_end

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "number"},
        "isActive": {"type": "boolean"},
        "tags": {"type": "array"},
    },
    "required": ["name", "age", "isActive", "tags"],
    "additionalProperties": False,
}
# By the number of bios. Fewer slots are slower, and so is one cache for all of them (`-kvu`).
SERVER_SETTINGS = {
    20: ["-np 10 -fa on", "-np 20 -fa on", "-np 20 -fa off"],
    200: ["-np 20 -fa on", "-np 40 -fa on", "-np 40 -fa off"],
}
ASKED_ALONE = 5
# Each token attends to all before it, so part of a model's work grows with the square of the length.
MOST_GROWTH = 20
LONGEST_ANSWER = 256

# The first call loads the model. The second is measured, and is meant to be cut off.
PROGRAM = """
agent Warm [local/MODEL, max_tokens: 1]
agent Asked [local/MODEL, max_tokens: LIMIT] system "TEXT"
pipeline Ignore(): "" |> System.Value("cut off")
pipeline Main(): "Hi" |> Warm.prompt() catch Ignore() |> Asked.prompt("REQUEST", input: null) catch Ignore()
"""


@dataclass(order=True)
class Speed:
    tokens_a_second: float
    tokens: int
    peak_mib: int


def call_halo(halo: Path, system: str, request: str, limit: int) -> tuple[str, list[Json], int]:
    """Gives the reply, the run's events and its peak memory in MiB."""
    source = PROGRAM
    for name, value in {"MODEL": MODEL, "LIMIT": str(limit), "TEXT": system, "REQUEST": request}.items():
        source = source.replace(name, value)
    with tempfile.TemporaryDirectory() as folder:
        program, log = Path(folder, "call.halo"), Path(folder, "events.jsonl")
        program.write_text(source)
        output, peak_mib = run_to_end([halo, "run", program, "--events", log], {"HALO_DATA_DIR": folder})
        return output.decode().removesuffix("\n"), read_lines(log), peak_mib


def timed_call(halo: Path, system: str, request: str, limit: int, counted: str) -> Speed:
    """`counted` is the field of the call's last event that holds the tokens of interest."""
    _, events, peak_mib = call_halo(halo, system, request, limit)
    *_, start, end = (e for e in events if e["event"] in ("driver_started", "model_replied", "model_failed"))
    if not end["output_tokens"]:
        raise SystemExit(f"the model wrote nothing: {end}")
    seconds = (datetime.fromisoformat(end["time"]) - datetime.fromisoformat(start["time"])).total_seconds()
    return Speed(end[counted] / seconds, end[counted], peak_mib)


def check_same_answer(halo: Path, server_command: list[str | Path], system: str, request: str) -> None:
    """The timed calls cannot be compared: Halo keeps a cut-off reply back, and llama-bench uses random tokens."""
    ours, _, _ = call_halo(halo, system, request, LONGEST_ANSWER)
    messages = [{"role": "system", "content": system}, {"role": "user", "content": request}]
    with serving([*server_command, "-np", "1", "-c", "8192"]) as server:
        theirs = server.ask({"messages": messages, "max_tokens": LONGEST_ANSWER})
    if ours != theirs:
        raise SystemExit(f"to {request!r}, Halo answers {ours!r} and llama.cpp {theirs!r}")


def filler(tokens: int) -> str:
    return "The quick brown fox jumps over the lazy dog. " * (tokens // 10)


def count_to(last: int) -> str:
    return f"Count from 1 to {last}, with commas: 1, 2, 3, and so on."


def halo_prompt_speed(halo: Path, tokens: int) -> Speed:
    return timed_call(halo, filler(tokens), "Go on.", 1, "input_tokens")


def halo_decode_speed(halo: Path, tokens: int) -> Speed:
    """The time includes a short prompt, which llama-bench's does not."""
    return timed_call(halo, "You count.", count_to(1000), tokens, "output_tokens")


def slowdown(halo: Path, idle: Speed) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return idle.tokens_a_second / halo_decode_speed(halo, idle.tokens).tokens_a_second
        finally:
            busy.kill()


def compare_speed(work: str, ours: Speed, bench: list[str | Path], notes: str = "") -> None:
    output, peak_mib = run_to_end([*bench, "-fa", "0,1", "-o", "json"], {})
    best = max(json.loads(output), key=lambda run: max(run["samples_ts"]))
    notes = f"build {best['build_commit']}, flash attention {best['flash_attn']}, peaks at {peak_mib} MiB{notes}"
    row = {
        "work": work,
        "unit": "tokens/s",
        "halo": ours.tokens_a_second,
        "peak_mib": ours.peak_mib,
        "most_growth": MOST_GROWTH,
        "size": ours.tokens,
    }
    report(row | {"peer_name": "llama.cpp", "peer": max(best["samples_ts"]), "target": 1, "notes": notes})


def halo_prompt_text(halo: Path) -> str:
    """What Halo says to a model about the bio `BIO`, caught by a server on loopback."""
    prompts: list[str] = []

    class Catcher(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            prompts.append(body["messages"][-1]["content"])
            self.wfile.write(b"HTTP/1.0 400 Caught\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Catcher) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        environment = {"OPENAI_BASE_URL": address, "OPENAI_API_KEY": "unused", "HALO_DATA_DIR": folder}
        command: list[str | Path] = [halo, "run", PROFILE, "--model", f"openai/{MODEL}", "--arg", 'bios=["BIO"]']
        subprocess.run(command, env=environment, capture_output=True, check=False)
    return prompts[0]


def ask_for_profile(server: Server, prompt: str) -> Json | None:
    body = {
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "UserProfile", "schema": SCHEMA}},
        "max_tokens": 128,
    }
    reply = server.ask(body)
    return json.loads(reply) if reply else None


def llama_profiles(server_command: list[str | Path], settings: str, prompt: str, bios: list[str]) -> Batch:
    """Times the requests alone: the server is already loaded, and its slots hold the prompt's prefix."""
    slots = int(settings.split()[1])
    command = [*server_command, *settings.split(), "-c", str(512 * slots)]
    with serving(command) as server, ThreadPoolExecutor(slots) as pool:
        list(pool.map(lambda _: ask_for_profile(server, prompt.replace("BIO", "Ann, 30.")), range(slots)))
        started = time.perf_counter()
        profiles = list(pool.map(lambda bio: ask_for_profile(server, prompt.replace("BIO", bio)), bios))
        seconds = time.perf_counter() - started
    return Batch(profiles, seconds, server.peak_mib)


def report(row: Json) -> None:
    print(json.dumps(row), flush=True)


def check_tuning_changes_nothing(halo: Path, bios: list[str], together: list[Json | None]) -> None:
    """A bio in a process of its own, on one thread, shares no pass and no prefix."""
    for bio, profile in zip(bios[-ASKED_ALONE:], together[-ASKED_ALONE:], strict=True):
        alone = extract_profiles(halo, f"local/{MODEL}", [bio], {"HALO_LOCAL_THREADS": "1"}).profiles
        if alone != [profile]:
            raise SystemExit(f"Halo answers {profile} in a batch and {alone} alone")


def compare_profiles(halo: Path, server_command: list[str | Path], settings: list[str], count: int) -> None:
    labelled = [label["bio"] for label in labelled_bios()]
    # Later rounds are numbered, so that no prompt can be answered from a cache.
    bios = [f"{index}. " * (index >= len(labelled)) + labelled[index % len(labelled)] for index in range(count)]
    ours, prompt = extract_profiles(halo, f"local/{MODEL}", bios), halo_prompt_text(halo)
    check_tuning_changes_nothing(halo, bios, ours.profiles)
    tried = {setting: llama_profiles(server_command, setting, prompt, bios) for setting in settings}
    theirs = min(tried.values(), key=lambda batch: batch.seconds)
    both = [(a, b) for a, b in zip(ours.profiles, theirs.profiles, strict=True) if a and b]
    agreed = {field: sum(a[field] == b[field] for a, b in both) for field in ("name", "age", "isActive", "tags")}
    our_valid, their_valid = (sum(map(bool, batch.profiles)) for batch in (ours, theirs))
    notes = [
        f"valid: {our_valid} for Halo, {their_valid} for the server, which peaks at {theirs.peak_mib} MiB",
        f"the same in {len(both)}: " + ", ".join(f"{field} {same}" for field, same in agreed.items()),
        ", ".join(f"`{setting}` {batch.seconds:.1f} s" for setting, batch in tried.items()),
    ]
    row = {"work": f"{count} bios to valid profiles", "unit": "s", "halo": ours.seconds, "peak_mib": ours.peak_mib}
    report(row | {"peer_name": "llama-server", "peer": theirs.seconds, "target": 1.5, "notes": "; ".join(notes)})
    if our_valid < their_valid:
        raise SystemExit("Halo gives fewer valid profiles than llama.cpp")
    # The two grammars space their JSON differently, which can tip a close choice such as `isActive` or a tag.
    if min(agreed["name"], agreed["age"]) < max(their_valid * 0.9, count * 0.7):
        raise SystemExit("Halo and llama.cpp disagree")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a release build of halo")
    parser.add_argument("llama", type=Path, help="the folder of llama-bench and llama-server")
    parser.add_argument("--ten-times", action="store_true", help="make every row ten times the size")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--rows", nargs="+", choices=["prompt", "decode", "bios"], default=["prompt", "decode", "bios"])
    parser.add_argument("--server-settings", action="append", help="starts with -np N; may be repeated")
    args = parser.parse_args()
    os.environ["HALO_LOCAL_THREADS"] = args.threads
    halo, scale, repeats = args.halo.resolve(), *((10, 1) if args.ten_times else (1, 3))

    halo_prompt_speed(halo, 10)  # Downloads and converts the model, if need be.
    home = Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"))
    common: list[str | Path] = ["-m", home / "halo" / f"{MODEL.replace('/', '--')}.q8_0.gguf", "-t", args.threads]
    bench: list[str | Path] = [args.llama / "llama-bench", *common, "-r", str(repeats)]
    server_command: list[str | Path] = [args.llama / "llama-server", *common]

    if "prompt" in args.rows:
        system = "The password is walnut. " + filler(500 * scale)
        check_same_answer(halo, server_command, system, "What is the password? Answer in one word.")
        ours = max(halo_prompt_speed(halo, 500 * scale) for _ in range(repeats))
        compare_speed(f"Read a prompt of {ours.tokens} tokens", ours, [*bench, "-p", str(ours.tokens), "-n", "0"])
    if "decode" in args.rows:
        # The same at both sizes, because the model does not end a count to hundreds by itself.
        check_same_answer(halo, server_command, "You count.", count_to(32))
        ours = max(halo_decode_speed(halo, 128 * scale) for _ in range(repeats))
        notes = "" if args.ten_times else f"; Halo is {slowdown(halo, ours):.1f} times slower beside a busy process"
        compare_speed(f"Write {ours.tokens} tokens", ours, [*bench, "-p", "0", "-n", str(ours.tokens)], notes)
    if "bios" in args.rows:
        count = 20 * scale
        settings = args.server_settings or SERVER_SETTINGS[count]
        compare_profiles(halo, server_command, settings, count)


if __name__ == "__main__":
    main()
