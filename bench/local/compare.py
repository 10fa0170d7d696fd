"""Measures the embedded model beside llama.cpp, on the same GGUF file and the same threads.

Prints a line of JSON for each row; a `ratio` above 1 means that Halo is faster. llama.cpp runs at
each of its promising settings and keeps its best. It fails if the two programs' answers disagree.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from runner import PROFILE, Batch, Json, extract_profiles, labelled_bios, read_lines, wait_for_peak_mib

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
SERVER_SETTINGS = ["-np 4 -fa on", "-np 10 -fa on", "-np 20 -fa on", "-np 10 -fa off"]
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# The first call loads the model. The second is measured, and is meant to be cut off.
TIMED_CALL = """
agent Warm [local/MODEL, max_tokens: 1]
agent Timed [local/MODEL, max_tokens: LIMIT] system "TEXT"
pipeline Ignore(): "" |> System.Value("cut off")
pipeline Main(): "Hi" |> Warm.prompt() catch Ignore() |> Timed.prompt("REQUEST", input: null) catch Ignore()
"""


def timed_call(halo: Path, system: str, request: str, limit: int) -> tuple[Json, float]:
    """The event that ends the measured call, and the call's seconds."""
    source = TIMED_CALL
    for name, value in {"MODEL": MODEL, "LIMIT": str(limit), "TEXT": system, "REQUEST": request}.items():
        source = source.replace(name, value)
    with tempfile.TemporaryDirectory() as folder:
        program, log = Path(folder, "timed.halo"), Path(folder, "events.jsonl")
        program.write_text(source)
        environment = {**os.environ, "HALO_DATA_DIR": folder}
        run = subprocess.run([halo, "run", program, "--events", log], capture_output=True, env=environment, check=False)
        if run.returncode:
            raise SystemExit(run.stderr.decode())
        start, end = [e for e in read_lines(log) if e["event"] in ("driver_started", "model_replied", "model_failed")][
            -2:
        ]
    if not end["output_tokens"]:
        raise SystemExit(f"the model wrote nothing: {end}")
    return end, (datetime.fromisoformat(end["time"]) - datetime.fromisoformat(start["time"])).total_seconds()


def halo_prompt_speed(halo: Path, tokens: int) -> tuple[int, float]:
    end, seconds = timed_call(halo, "The quick brown fox jumps over the lazy dog. " * (tokens // 10), "Go on.", 1)
    return end["input_tokens"], end["input_tokens"] / seconds


def halo_decode_speed(halo: Path, tokens: int) -> tuple[int, float]:
    """The time includes a short prompt, which llama-bench's does not."""
    end, seconds = timed_call(halo, "You count.", "Count from 1 to 1000, with commas: 1, 2, 3, and so on.", tokens)
    return end["output_tokens"], end["output_tokens"] / seconds


def llama_speed(bench: list[str | Path], prompt: int, decode: int, repeats: int) -> Json:
    command = [*bench, "-p", str(prompt), "-n", str(decode), "-r", str(repeats), "-fa", "0,1", "-o", "json"]
    runs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    best = max(runs, key=lambda run: max(run["samples_ts"]))
    settings = f"build {best['build_commit']}, {best['backends']}, flash attention {best['flash_attn']}"
    return {"peer": max(best["samples_ts"]), "peer_settings": settings}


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
        # Under the model's own name, because Halo words the prompt for it.
        command: list[str | Path] = [halo, "run", PROFILE, "--model", f"openai/{MODEL}", "--arg", 'bios=["BIO"]']
        subprocess.run(command, env=environment, capture_output=True, check=False)
    return prompts[0]


def ask_server(address: str, prompt: str) -> Json | None:
    body = {
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "UserProfile", "schema": SCHEMA}},
        "temperature": 0,
        "max_tokens": 128,
    }
    request = urllib.request.Request(f"{address}/v1/chat/completions", json.dumps(body).encode())
    with LOOPBACK.open(request) as response:
        choice = json.load(response)["choices"][0]
    return json.loads(choice["message"]["content"]) if choice["finish_reason"] == "stop" else None


def llama_profiles(server: list[str | Path], settings: str, prompt: str, bios: list[str]) -> Batch:
    """Times the requests alone: the server is already loaded, and its slots hold the prompt's prefix."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, slots = f"http://127.0.0.1:{port}", int(settings.split()[1])
    command = [*server, *settings.split(), "-c", str(512 * slots), "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while not is_up(address):
            if process.poll() is not None:
                raise SystemExit(f"llama-server did not start: {command}")
            time.sleep(0.1)
        with ThreadPoolExecutor(slots) as pool:
            list(pool.map(lambda _: ask_server(address, prompt.replace("BIO", "Ann, 30.")), range(slots)))
            started = time.perf_counter()
            profiles = list(pool.map(lambda bio: ask_server(address, prompt.replace("BIO", bio)), bios))
            seconds = time.perf_counter() - started
    finally:
        process.terminate()
    return Batch(profiles, seconds, wait_for_peak_mib(process))


def is_up(address: str) -> bool:
    try:
        LOOPBACK.open(f"{address}/health").close()
    except OSError:
        return False
    return True


def report(work: str, unit: str, halo: float, peer: float, **details: object) -> None:
    ratio = peer / halo if unit == "s" else halo / peer
    figures = {"halo": round(halo, 2), "peer": round(peer, 2), "ratio": round(ratio, 2)}
    print(json.dumps({"work": work, "unit": unit, **figures, **details}), flush=True)


def compare_profiles(halo: Path, server: list[str | Path], settings: list[str], count: int) -> None:
    labelled = [label["bio"] for label in labelled_bios()]
    # Later rounds are numbered, so that no prompt can be answered from a cache.
    bios = [f"{index}. " * (index >= len(labelled)) + labelled[index % len(labelled)] for index in range(count)]
    ours, prompt = extract_profiles(halo, f"local/{MODEL}", bios), halo_prompt_text(halo)
    tried = {setting: llama_profiles(server, setting, prompt, bios) for setting in settings}
    best, theirs = min(tried.items(), key=lambda entry: entry[1].seconds)
    both = [(a, b) for a, b in zip(ours.profiles, theirs.profiles, strict=True) if a and b]
    agreed = {field: sum(a[field] == b[field] for a, b in both) for field in ("name", "age", "isActive")}
    report(
        f"{count} bios to valid profiles",
        "s",
        ours.seconds,
        theirs.seconds,
        peer_settings=best,
        peer_tried={setting: round(batch.seconds, 2) for setting, batch in tried.items()},
        valid={"halo": sum(map(bool, ours.profiles)), "peer": sum(map(bool, theirs.profiles)), "both": len(both)},
        agreed=agreed,
        peak_mib={"halo": ours.peak_mib, "peer": theirs.peak_mib},
    )
    # The two grammars space their JSON differently, which can tip a close choice such as `isActive`.
    if len(both) < count * 0.7 or min(agreed["name"], agreed["age"]) < len(both) * 0.9:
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
    bench: list[str | Path] = [args.llama / "llama-bench", *common]

    if "prompt" in args.rows:
        tokens, speed = max(halo_prompt_speed(halo, 500 * scale) for _ in range(repeats))
        report(f"read a prompt of {tokens} tokens", "tokens/s", speed, **llama_speed(bench, tokens, 0, repeats))
    if "decode" in args.rows:
        tokens, speed = max(halo_decode_speed(halo, 128 * scale) for _ in range(repeats))
        peer = llama_speed(bench, 0, tokens, repeats)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                slowdown = round(speed / halo_decode_speed(halo, 128 * scale)[1], 2)
            finally:
                busy.kill()
        report(f"write {tokens} tokens", "tokens/s", speed, **peer, halo_slowdown_beside_a_busy_process=slowdown)
    if "bios" in args.rows:
        compare_profiles(
            halo, [args.llama / "llama-server", *common], args.server_settings or SERVER_SETTINGS, 20 * scale
        )


if __name__ == "__main__":
    main()
