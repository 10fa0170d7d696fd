"""Carries out requests on `halo serve`."""

from __future__ import annotations

import contextlib as _contextlib
import os as _os
import queue as _queue
import time as _time
import typing as _typing

from halo_lang.errors import HaloError, InputError, _error_of
from halo_lang.values import _load

if _typing.TYPE_CHECKING:
    import concurrent.futures as _futures

_UNFINISHED = ("queued", "running", "interrupted")
_HALT_SECONDS = 5
"""How long a cancelled call waits to hear what its task has used."""


class _Server:
    def __init__(self, url: str, token: str | None, retries: int) -> None:
        self.url, self.retries = url.rstrip("/"), retries
        self.headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})

    def _start(self, request: dict[str, _typing.Any], body: str) -> _RemoteRun:
        if request["tools"]:
            raise InputError("a server cannot call host tools", help="give the client what `halo_lang.load` returns")
        return _RemoteRun(self, request, body)

    def open(self, path: str, body: str | None, headers: dict[str, str], retries: int) -> _typing.Any:
        # These take longer to import than a whole call takes in this process.
        import http.client
        import urllib.error
        import urllib.request

        request = urllib.request.Request(self.url + path, body.encode() if body else None, self.headers | headers)
        for attempt in range(retries + 1):
            try:
                # The server reads a request's documents before it answers, and OCR of a long scan takes minutes.
                return urllib.request.urlopen(request, timeout=60 if body is None else 600)
            except urllib.error.HTTPError as refusal:
                if attempt == retries or refusal.code not in (429, 503):
                    return refusal
                refusal.close()
            except (OSError, http.client.HTTPException):
                if attempt == retries:
                    raise
            _time.sleep(2**attempt)


def _read_answer(response: _typing.Any) -> tuple[str, dict[str, _typing.Any]]:
    with response:
        text = response.read()
    if not text.startswith((b'{"run":', b'{"status":')):
        raise HaloError(f"HTTP {response.status}: {text[:200]!r}")
    answer = _load(text.decode())
    if "run" not in answer:
        raise _error_of(answer)
    return text.decode(), answer


def _quote(segment: str) -> str:
    import urllib.parse

    return urllib.parse.quote(segment, safe="")


class _RemoteRun:
    def __init__(self, server: _Server, request: dict[str, _typing.Any], body: str) -> None:
        self.server, self.messages = server, self.exchange(request, body)
        self.task: str | None = None
        """The path of the task that this call is waiting for."""
        self.is_starter = False
        """Whether this call started the task. Other calls may be waiting for one that it only joined."""
        self.is_cancelled = False
        self.halted: _queue.SimpleQueue[str] = _queue.SimpleQueue()
        self.thread: _futures.ThreadPoolExecutor | None = None

    def receive(self) -> tuple[str, str]:
        if self.is_cancelled:
            with _contextlib.suppress(_queue.Empty):
                return "result", self.halted.get(timeout=_HALT_SECONDS)
            return "result", "{}"
        return self.next_message()

    def next_message(self) -> tuple[str, str]:
        try:
            return next(self.messages)
        except Exception:
            # The task outlives a lost connection, so that a call with the same key can come back to it.
            self.task = None
            raise

    async def areceive(self) -> tuple[str, str]:
        import asyncio
        import concurrent.futures

        if self.is_cancelled:
            return await asyncio.to_thread(self.receive)
        # The loop's own pool has only a few threads, and a call holds one for as long as it runs.
        self.thread = self.thread or concurrent.futures.ThreadPoolExecutor(1)
        return await asyncio.get_running_loop().run_in_executor(self.thread, self.next_message)

    def reply(self, id: int, text: str, is_error: bool) -> None:
        raise HaloError("a server cannot call host tools")

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.thread is not None:
            self.thread.shutdown(wait=False)
        if self.task is not None and self.is_starter:
            import threading

            threading.Thread(target=self.halt, args=[self.task]).start()
        else:
            self.halted.put("{}")

    def halt(self, task: str) -> None:
        # Nobody is left to hear that the task had ended already, or that the server is gone.
        text = "{}"
        with _contextlib.suppress(OSError, HaloError):
            self.server.open(f"{task}/cancel", "{}", {}, retries=0).close()
            text, _ = _read_answer(self.server.open(task, None, {}, retries=0))
        self.halted.put(text)

    def wait_for(self, task: str) -> None:
        self.task = task
        if self.is_cancelled and self.is_starter:
            self.halt(task)

    def exchange(self, request: dict[str, _typing.Any], body: str) -> _typing.Iterator[tuple[str, str]]:
        action, server = request["action"], self.server
        if action == "run":
            yield from self.submit(request, body)
        elif action == "resume":
            self.wait_for(f"/tasks/{_quote(request['run'])}")
        else:
            query = "" if request.get("question") is None else f"?question={_quote(request['question'])}"
            # If only the response was lost, a second try would be refused as if the first had not been taken.
            _read_answer(server.open(f"/tasks/{_quote(request['run'])}/{action}{query}", body, {}, retries=0))
            yield "result", '{"status": "completed", "output": null}'
        while self.task is not None and not self.is_cancelled:
            # Short waits, because proxies give up on a long one.
            text, answer = _read_answer(server.open(self.task, None, {"Prefer": "wait=25"}, server.retries))
            if answer["status"] not in _UNFINISHED:
                self.task = None
                yield "result", text
        # Only a cancelled call reads this far. A `StopIteration` could not leave the thread of `areceive`.
        yield "result", "{}"

    def submit(self, request: dict[str, _typing.Any], body: str) -> _typing.Iterator[tuple[str, str]]:
        """Starts the task. The server answers at once, so that a cancellation knows which task to halt."""
        headers = {name: request[name] for name in ("traceparent", "tracestate") if request[name]}
        headers["Idempotency-Key"] = _os.urandom(16).hex() if request["key"] is None else request["key"]
        headers |= {"Accept": "text/event-stream"} if request["stream"] else {"Prefer": "respond-async"}
        response = self.server.open(f"/pipelines/{_quote(request['pipeline'])}", body, headers, self.server.retries)
        # A key that this call made up can only have been used by its own earlier try.
        self.is_starter = request["key"] is None or "Idempotent-Replayed" not in response.headers
        if response.headers.get_content_type() != "text/event-stream":
            self.wait_for(f"/tasks/{_read_answer(response)[1]['run']}")
            return
        with response:
            self.wait_for(response.headers["Location"])
            is_partial = False
            for line in response:
                if line.startswith(b"event:"):
                    is_partial = line.split(b":")[1].strip() == b"partial"
                elif line.startswith(b"data:") and is_partial:
                    yield "partial", line.removeprefix(b"data:").decode()
