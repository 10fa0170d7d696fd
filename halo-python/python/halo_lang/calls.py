"""One call, from its request to its result. It is the same whether the run is in this process or on a server."""

from __future__ import annotations

import copy as _copy
import inspect as _inspect
import typing as _typing

from .errors import HaloError, HaloHalted, InputError, _error_of
from .partials import HaloPartial, _Drafts
from .reports import HaloRemarks, HaloUsage, _evidence_of, _OnEvidence, _OnRemarks, _OnUsage
from .tools import _acall_tool, _call_tool, _log
from .values import _load, _to_json, _to_json_off_loop

if _typing.TYPE_CHECKING:
    from typing import Self as _Self

_Result = _typing.TypeVar("_Result")
_Tools = _typing.TypeVar("_Tools", bound=_typing.Mapping[str, object])


_REPORTS: set[object] = set()
"""The tasks that wait for a cancelled run's usage. An event loop holds its tasks only weakly."""


class _Run(_typing.Protocol):
    """A request in progress. A message is a kind and some JSON, and the last is a `result`, even after `cancel`."""

    def receive(self) -> tuple[str, str]: ...
    async def areceive(self) -> tuple[str, str]: ...
    def reply(self, id: int, text: str, is_error: bool, /) -> None: ...
    def cancel(self) -> None: ...


class _Backend(_typing.Protocol):
    def _start(self, request: dict[str, _typing.Any], body: str, /) -> _Run: ...


class _Signature:
    """Gives a call's values their Python types. This one leaves them as JSON has them."""

    def result(self, value: object) -> _typing.Any:
        return value

    def partial(self, partial: HaloPartial[str, object]) -> HaloPartial[str, object] | None:
        return partial

    def tool_arguments(self, tool: str, arguments: dict[str, object]) -> dict[str, object]:
        return arguments


class _Client(_typing.Generic[_Tools]):
    """A backend, and the options of the calls that are made through it."""

    def __init__(self, backend: _Backend) -> None:
        self._backend = backend
        self._options: dict[str, _typing.Any] = {}

    def with_options(
        self,
        *,
        tools: _Tools | None = None,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        tracestate: str | None = None,
        on_evidence: _OnEvidence | None = None,
        on_remarks: _OnRemarks | None = None,
        on_usage: _OnUsage | None = None,
    ) -> _Self:
        """A copy whose calls have these options too. It is cheap enough to make for each call."""
        given = {"key": idempotency_key, "traceparent": traceparent, "tracestate": tracestate}
        listeners = {"evidence": on_evidence, "remarks": on_remarks, "usage": on_usage}
        changed = _copy.copy(self)
        changed._options = self._options | {name: it for name, it in (given | listeners).items() if it is not None}
        if tools is not None:
            changed._options["tools"] = {**self._options.get("tools", {}), **tools}
        return changed

    def _call(self, action: str, signature: _Signature, value: object, **request: object) -> _Call[_typing.Any]:
        return _Call(self._backend, self._options, {"action": action} | request, signature, value)


class _Call(_typing.Generic[_Result]):
    def __init__(
        self,
        backend: _Backend,
        options: dict[str, _typing.Any],
        request: dict[str, object],
        signature: _Signature,
        value: object,
    ) -> None:
        self.backend, self.options, self.signature, self.value = backend, options, signature, value
        self.tools: _typing.Mapping[str, _typing.Any] = options.get("tools", {})
        for name, tool in self.tools.items():
            if not callable(tool):
                raise InputError(f"the host tool `{name}` is {tool!r}, and not a function")
        sent = {name: options.get(name) for name in ("key", "traceparent", "tracestate")}
        self.request = request | sent | {"tools": list(self.tools)}
        self.drafts = _Drafts()
        self.has_ended = False
        self.outcome: tuple[_Result] | HaloError | None = None

    def partials(self) -> _typing.Generator[_typing.Any, None, None]:
        """Makes the call. However this generator ends, the run ends with it."""
        run = self.backend._start(self.request, _to_json(self.value))
        try:
            while not self.has_ended:
                kind, text = run.receive()
                message = _load(text)
                yield from self.read(kind, message)
                if kind == "tool":
                    run.reply(message["id"], *_call_tool(message["name"], self.tool_call(message)))
        finally:
            run.cancel()
            while self.owes_usage():
                self.read_late(*run.receive())
        self.result()

    async def apartials(self) -> _typing.AsyncGenerator[_typing.Any, None]:
        import asyncio

        async def answer(call: dict[str, _typing.Any]) -> None:
            reply = "it was cancelled", True
            try:
                is_async = _inspect.iscoroutinefunction(self.tools[call["name"]])
                reply = await _acall_tool(call["name"], self.tool_call(call), is_async)
            finally:
                run.reply(call["id"], *reply)

        async def report_usage() -> None:
            while self.owes_usage():
                self.read_late(*await run.areceive())

        run = self.backend._start(self.request, await _to_json_off_loop(self.value))
        tasks: list[asyncio.Task[None]] = []
        try:
            while not self.has_ended:
                kind, text = await run.areceive()
                message = _load(text)
                if kind == "tool":
                    tasks.append(asyncio.create_task(answer(message)))
                for partial in self.read(kind, message):
                    yield partial
        finally:
            run.cancel()
            for task in tasks:
                task.cancel()
            if self.owes_usage():
                # On a task of its own, because AnyIO, and so FastAPI, cancels every `await` of a cancelled request.
                _REPORTS.add(report := asyncio.create_task(report_usage()))
                report.add_done_callback(_REPORTS.discard)
                await asyncio.shield(report)
        self.result()

    def owes_usage(self) -> bool:
        return "usage" in self.options and not self.has_ended

    def read_late(self, kind: str, text: str) -> None:
        """Reads a message of a run that was cancelled, of which only the usage is still wanted."""
        if kind == "result":
            self.has_ended = True
            self.tell_usage(_load(text))

    def tool_call(self, call: dict[str, _typing.Any]) -> _typing.Callable[[], object]:
        return lambda: self.tools[call["name"]](**self.signature.tool_arguments(call["name"], call["arguments"]))

    def read(self, kind: str, message: dict[str, _typing.Any]) -> list[HaloPartial[str, object]]:
        if kind == "log":
            _log(message["level"], message["text"])
        elif kind == "result":
            self.has_ended = True
            self.end(message)
        partials = self.drafts.add(message) if kind == "partial" else self.drafts.flush()
        return [typed for partial in partials if (typed := self.signature.partial(partial))]

    def tell_usage(self, answer: dict[str, _typing.Any]) -> None:
        if "usage" in self.options and (usage := answer.get("usage")):
            self.options["usage"](HaloUsage(usage["input_tokens"], usage["output_tokens"], usage["cost"]))

    def end(self, answer: dict[str, _typing.Any]) -> None:
        self.tell_usage(answer)
        if answer["status"] != "completed":
            self.outcome = _error_of(answer)
            return
        if "run" in answer and "evidence" in self.options:
            self.options["evidence"]([_evidence_of(entry) for entry in answer.get("evidence", [])])
        if "run" in answer and "remarks" in self.options:
            counts = answer.get("corrections", 0), answer.get("repairs", 0)
            self.options["remarks"](HaloRemarks(answer.get("flags", []), *counts))
        self.outcome = (self.signature.result(answer["output"]),)

    def result(self) -> _Result:
        if not isinstance(self.outcome, tuple):
            raise self.outcome or HaloHalted("cancelled")
        return self.outcome[0]

    def wait(self) -> _Result:
        for _ in self.partials():
            pass
        return self.result()

    async def await_result(self) -> _Result:
        async for _ in self.apartials():
            pass
        return self.result()
