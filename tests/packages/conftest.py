"""`.ci/suites/packages.sh` runs these tests on a copy, beside the installed packages and the generated clients."""

import os
import queue
import subprocess
import threading
from collections.abc import Iterator

import pytest
from scripted import Scripted


@pytest.fixture(scope="session", autouse=True)
def provider(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Scripted]:
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        data = str(tmp_path_factory.mktemp("data"))
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="unused", HALO_DATA_DIR=data)
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def forget_earlier_tests(provider: Scripted) -> None:
    provider.requests.clear()
    provider.stalls = queue.Queue()


@pytest.fixture(scope="session")
def server_url(provider: Scripted, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    # With a store of its own, so that its workers take none of the tasks that the tests run in process.
    env = os.environ | {"HALO_DATA_DIR": str(tmp_path_factory.mktemp("served"))}
    command = ["halo", "serve", "pipelines", "--port", "0"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        yield next(line for line in server.stderr if "listening on" in line).split()[-1]
        server.kill()
