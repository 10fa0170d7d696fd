"""Calls the backend's own functions for a run. Each call gives the text of its reply, and whether that is an error."""

from __future__ import annotations

import inspect as _inspect
import typing as _typing

from .values import _to_json


def _log(level: str, text: str, error: BaseException | None = None) -> None:
    import logging

    logging.getLogger("halo").log(logging.INFO if level == "info" else logging.WARNING, "%s", text, exc_info=error)


def _failure_of(name: str, error: Exception) -> tuple[str, bool]:
    """A model reads this, and an exception's text may hold secrets, so only that of a `ToolError` is passed on."""
    if hasattr(type(error), "_is_halo_tool_error"):
        return str(error), True
    _log("warning", f"the host tool `{name}` failed", error)
    return f"it raised {type(error).__name__}", True


async def _awaited(result: _typing.Awaitable[object]) -> object:
    return await result


def _call_tool(name: str, call: _typing.Callable[[], object]) -> tuple[str, bool]:
    try:
        result = call()
        if _inspect.isawaitable(result):
            import asyncio
            import concurrent.futures
            import contextvars

            # This thread may already have a loop running, as in a notebook.
            with concurrent.futures.ThreadPoolExecutor(1) as thread:
                result = thread.submit(contextvars.copy_context().run, asyncio.run, _awaited(result)).result()
        return _to_json(result), False
    except Exception as error:  # noqa: BLE001 - any failure of a tool is its call's result
        return _failure_of(name, error)


async def _acall_tool(name: str, call: _typing.Callable[[], object], is_async: bool) -> tuple[str, bool]:
    """A function that is not `async` runs on another thread."""
    import asyncio

    def attempt() -> tuple[object, Exception | None]:
        # A future cannot carry every exception: with a `StopIteration`, it never ends.
        try:
            return call(), None
        except Exception as error:  # noqa: BLE001 - it is handled on the loop
            return None, error

    try:
        result, failure = attempt() if is_async else await asyncio.to_thread(attempt)
        if failure is not None:
            return _failure_of(name, failure)
        return _to_json(await result if _inspect.isawaitable(result) else result), False
    except Exception as error:  # noqa: BLE001 - any failure of a tool is its call's result
        return _failure_of(name, error)
