"""A call's partial results, and then its result."""

from __future__ import annotations

import typing as _typing

from .calls import _Call, _Result

_Partial = _typing.TypeVar("_Partial")


class HaloStream(_typing.Generic[_Partial, _Result]):
    """The run starts when this is first read, and a failure is raised by the loop. Leaving the loop cancels the run."""

    def __init__(self, call: _Call[_Result]) -> None:
        self._call, self._partials = call, call.partials()

    def __iter__(self) -> _typing.Iterator[_Partial]:
        yield from self._partials

    def result(self) -> _Result:
        """Waits for the validated result, and skips the partials that are left."""
        for _ in self._partials:
            pass
        return self._call.result()

    def close(self) -> None:
        """Cancels the run, unless it has ended."""
        self._partials.close()


class HaloAsyncStream(_typing.Generic[_Partial, _Result]):
    """The run starts when this is first read, and a failure is raised by the loop. Leaving the loop cancels the run."""

    def __init__(self, call: _Call[_Result]) -> None:
        self._call, self._partials = call, call.apartials()

    async def __aiter__(self) -> _typing.AsyncIterator[_Partial]:
        try:
            async for partial in self._partials:
                yield partial
        finally:
            await self.aclose()

    async def result(self) -> _Result:
        """Waits for the validated result, and skips the partials that are left."""
        async for _ in self._partials:
            pass
        return self._call.result()

    async def aclose(self) -> None:
        """Cancels the run, unless it has ended."""
        await self._partials.aclose()
