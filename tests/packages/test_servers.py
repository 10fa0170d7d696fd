"""The Node package's tests, and the chat example under each server."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from typing import Any

import pytest
from scripted import Scripted

GUNICORN = "-m gunicorn app:app --preload --workers 2 --worker-class uvicorn_worker.UvicornWorker --bind 127.0.0.1:PORT"
SERVERS = {
    "uvicorn": [sys.executable, "-m", "uvicorn", "app:app", "--workers", "2", "--port", "PORT"],
    "gunicorn": [sys.executable, *GUNICORN.split()],
    "node": ["node", "server.mjs"],
}


def test_node(server_url: str) -> None:
    subprocess.run(["node", "node.test.mjs"], env=os.environ | {"SERVER_URL": server_url}, check=True, timeout=120)


@pytest.fixture(params=SERVERS)
def chat(request: pytest.FixtureRequest) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [word.replace("PORT", str(port)) for word in SERVERS[request.param]]
    with subprocess.Popen(command, cwd="chat", env=os.environ | {"PORT": str(port)}) as server:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}/chat"
        server.terminate()


def send(url: str, message: str, turns: list[object]) -> Any:
    body = json.dumps({"message": message, "turns": turns}).encode()
    return urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"}), timeout=60)


def test_chat(chat: str, provider: Scripted) -> None:
    *pieces, end = map(json.loads, send(chat, "Where is order A-17?", []))
    appended = [piece["append"] for piece in pieces if "append" in piece]
    assert len(appended) > 1 and "".join(appended) == end["reply"]["text"]
    assert "shipped" in end["reply"]["text"] and "2027-01-08" in end["reply"]["text"]
    # The tool found Ada's order, though the model was never told of a customer.
    assert list(provider.requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["id"]

    provider.requests.clear()
    *_, second = map(json.loads, send(chat, "Thanks. And again?", end["turns"]))
    assert provider.requests[0]["messages"][1:3] == end["turns"] == second["turns"][:2]

    with send(chat, "STALL", []) as response:
        assert json.loads(response.readline()) == {"append": "Wait"}
    assert [provider.stalls.get(timeout=20) for _ in range(2)] == ["stalled", "hung up"]
