"""Starts `llama-server` on loopback and asks it questions."""

import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from runner import Json, wait_for_peak_mib

LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    address: str
    peak_mib: int = 0
    """Known once the server has stopped."""

    def is_up(self) -> bool:
        try:
            LOOPBACK.open(f"{self.address}/health").close()
        except OSError:
            return False
        return True

    def ask(self, body: Json) -> str | None:
        """The likeliest reply, or None if it was cut off."""
        data = json.dumps(body | {"temperature": 0}).encode()
        with LOOPBACK.open(f"{self.address}/v1/chat/completions", data) as response:
            choice = json.load(response)["choices"][0]
        return choice["message"]["content"] if choice["finish_reason"] == "stop" else None


@contextmanager
def serving(command: list[str | Path]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server, command = Server(f"http://127.0.0.1:{port}"), [*command, "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while not server.is_up():
            if process.poll() is not None:
                raise SystemExit(f"llama-server did not start: {command}")
            time.sleep(0.1)
        yield server
    finally:
        process.terminate()
    server.peak_mib = wait_for_peak_mib(process)
