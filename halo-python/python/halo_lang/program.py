"""Programs that run in this process."""

from __future__ import annotations

import atexit
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from . import _native
from .calls import _Call, _Client, _Signature
from .errors import _error_of
from .partials import HaloPartial
from .streams import HaloAsyncStream, HaloStream
from .tools import _log
from .waiting import LocalRun

UNTYPED = _Signature()


class Library:
    def __init__(self, native: _native.Library) -> None:
        self.native = native

    def _start(self, request: dict[str, Any], body: str) -> LocalRun:
        return LocalRun(self.native.start(json.dumps(request), body))


class Program(_Client[Mapping[str, Callable[..., object]]]):
    """Checked pipelines, which any number of threads and tasks may share. `load` makes one.

    Results are plain JSON values. For Pydantic models, give it to a client that `halo gen` wrote.
    """

    def run(self, pipeline: str, /, **arguments: object) -> Any:
        """Gives the pipeline's validated result, or raises a `HaloError`."""
        return self._run(pipeline, arguments).wait()

    async def arun(self, pipeline: str, /, **arguments: object) -> Any:
        """Like `run`. Cancelling the task cancels the run."""
        return await self._run(pipeline, arguments).await_result()

    def stream(self, pipeline: str, /, **arguments: object) -> HaloStream[HaloPartial[str, Any], Any]:
        """Gives the models' replies as they arrive. The stream's `result()` is what `run` gives."""
        return HaloStream(self._run(pipeline, arguments, stream=True))

    def astream(self, pipeline: str, /, **arguments: object) -> HaloAsyncStream[HaloPartial[str, Any], Any]:
        """Like `stream`, for `async for`."""
        return HaloAsyncStream(self._run(pipeline, arguments, stream=True))

    def answer_task(self, run: str, answer: object, question: str | None = None) -> None:
        """Answers a paused task, for example with `{"approved": True}`. `question` is a `HaloQuestion.id`."""
        self._call("answer", UNTYPED, answer, run=run, question=question).wait()

    async def aanswer_task(self, run: str, answer: object, question: str | None = None) -> None:
        await self._call("answer", UNTYPED, answer, run=run, question=question).await_result()

    def resume_task(self, run: str) -> Any:
        """Goes on with a stored task that was answered or interrupted, and gives its result."""
        return self._call("resume", UNTYPED, None, run=run).wait()

    async def aresume_task(self, run: str) -> Any:
        return await self._call("resume", UNTYPED, None, run=run).await_result()

    def cancel_task(self, run: str) -> None:
        """Halts a stored task, whichever process runs it."""
        self._call("cancel", UNTYPED, None, run=run).wait()

    async def acancel_task(self, run: str) -> None:
        await self._call("cancel", UNTYPED, None, run=run).await_result()

    def _run(self, pipeline: str, arguments: dict[str, object], stream: bool = False) -> _Call[Any]:
        return self._call("run", UNTYPED, arguments, pipeline=pipeline, stream=stream)


def load(
    path: str | os.PathLike[str], *, model: str | None = None, store: str | os.PathLike[str] | None = None
) -> Program:
    """Checks a `.halo` file, or each one in a folder. A mistake is an `InputError` with the report of `halo check`.

    `model` runs every agent on that model. With `store`, every run is recorded as a task in that folder.
    """
    try:
        return Program(Library(_native.load(path, model, store)))
    except _native.Refusal as refusal:
        raise _error_of(json.loads(refusal.args[0])) from None


@atexit.register
def close() -> None:
    """Stops MCP servers and sends the last telemetry. Python calls it when it exits."""
    run = LocalRun(_native.close())
    while (message := run.receive())[0] == "log":
        _log(**json.loads(message[1]))
