"""What the generated clients are made of."""

from __future__ import annotations

import functools as _functools
import types as _types
import typing as _typing

import pydantic as _pydantic
from halo_lang.calls import _Backend, _Call, _Client, _Signature, _Tools
from halo_lang.partials import HaloPartial

from .server import _Server


class _Program(_typing.Protocol):
    """What `halo_lang.load` returns."""

    @property
    def _backend(self) -> _Backend: ...


class _Reader:
    """Validates JSON as one type. Its validator is built on first use, so that a large program imports quickly."""

    def __init__(self, kind: str) -> None:
        self.kind: _typing.Any = kind

    @_functools.cached_property
    def adapter(self) -> _pydantic.TypeAdapter[object]:
        # Pydantic looks up the names in this text in its caller's module.
        return _pydantic.TypeAdapter(self.kind)

    def read(self, value: object) -> object:
        return self.adapter.validate_python(value, by_name=False)


_ToolParameters = dict[str, dict[str, tuple[str, _Reader]]]
"""For each host tool and each of its parameters, the name in Python and the type."""


class _TypedSignature(_Signature):
    def __init__(self, result: str, steps: dict[str, str], tools: _ToolParameters) -> None:
        self.returns, self.tools = _Reader(result), tools
        self.steps = {step: _Reader(kind) for step, kind in steps.items()}

    def result(self, value: object) -> object:
        return self.returns.read(value)

    def partial(self, partial: HaloPartial[str, object]) -> HaloPartial[str, object] | None:
        """Leaves out what cannot become a value of the step's type. The run will reject that reply."""
        if partial.step not in self.steps:
            return None
        try:
            value = None if partial.reset else self.steps[partial.step].read(partial.value)
        except _pydantic.ValidationError:
            return None
        return HaloPartial(partial.step, partial.item, partial.call, partial.reset, value)

    def tool_arguments(self, tool: str, arguments: dict[str, object]) -> dict[str, object]:
        return {name: reader.read(arguments[given]) for given, (name, reader) in self.tools[tool].items()}


class _Connection(_Client[_Tools]):
    def __init__(
        self, url: str | _Program = "http://127.0.0.1:8787", *, token: str | None = None, retries: int = 3
    ) -> None:
        """Takes the address of `halo serve`, or what `halo_lang.load` returns.

        `token` is the server's HALO_SERVE_TOKEN. `retries` is for a server that is busy or out of reach.
        """
        super().__init__(_Server(url, token, retries) if isinstance(url, str) else url._backend)

    def _run(
        self,
        pipeline: str,
        signature: _Signature,
        arguments: dict[str, object | _types.EllipsisType],
        stream: bool,
        **options: _typing.Any,
    ) -> _Call[_typing.Any]:
        given = {name: value for name, value in arguments.items() if value is not ...}
        client = self if all(it is None for it in options.values()) else self.with_options(**options)
        return client._call("run", signature, given, pipeline=pipeline, stream=stream)


class _SyncConnection(_Connection[_Tools]):
    def answer_task(self, run: str, answer: object, question: str | None = None) -> None:
        """Answers a paused task, for example with `{"approved": True}`.

        `question` is the `id` of one of `HaloPaused.questions`. Only a task's first answer is sure to be taken
        without it. An answer to a question that is closed raises `InputError`.
        """
        self._call("answer", _Signature(), answer, run=run, question=question).wait()

    def resume_task(self, run: str) -> object:
        """Gives a stored task's result as plain JSON. For a typed one, repeat the call with its `idempotency_key`."""
        return self._call("resume", _Signature(), None, run=run).wait()

    def cancel_task(self, run: str) -> None:
        self._call("cancel", _Signature(), None, run=run).wait()


class _AsyncConnection(_Connection[_Tools]):
    async def answer_task(self, run: str, answer: object, question: str | None = None) -> None:
        """As `HaloClient.answer_task`."""
        await self._call("answer", _Signature(), answer, run=run, question=question).await_result()

    async def resume_task(self, run: str) -> object:
        """As `HaloClient.resume_task`."""
        return await self._call("resume", _Signature(), None, run=run).await_result()

    async def cancel_task(self, run: str) -> None:
        await self._call("cancel", _Signature(), None, run=run).await_result()
