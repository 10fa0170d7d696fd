"""Waits for the native library's messages, on a thread or on an event loop."""

from __future__ import annotations

import itertools
import select
import weakref
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    import asyncio


class Switchboard:
    """Wakes the tasks of one event loop whose runs have a message."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.doorbell = _native.Doorbell()
        self.tickets = itertools.count()
        self.waiting: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.doorbell.fileno(), self.answer)

    def answer(self) -> None:
        for ticket in self.doorbell.answer():
            future = self.waiting.get(ticket)
            if future is not None and not future.done():
                future.set_result(None)


SWITCHBOARDS: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Switchboard] = weakref.WeakKeyDictionary()


class LocalRun:
    def __init__(self, run: _native.Run) -> None:
        self.run = run
        self.doorbell: _native.Doorbell | None = None

    def receive(self) -> tuple[str, str]:
        self.doorbell = self.doorbell or _native.Doorbell()
        while (message := self.run.take(self.doorbell, 0)) is None:
            # Waiting in Python lets Ctrl-C through, and lets gevent run its other greenlets.
            poller = select.poll()
            poller.register(self.doorbell.fileno(), select.POLLIN)
            poller.poll()
            self.doorbell.answer()
        return message

    async def areceive(self) -> tuple[str, str]:
        import asyncio

        loop = asyncio.get_running_loop()
        board = SWITCHBOARDS.get(loop) or SWITCHBOARDS.setdefault(loop, Switchboard(loop))
        ticket = next(board.tickets)
        while (message := self.run.take(board.doorbell, ticket)) is None:
            board.waiting[ticket] = future = loop.create_future()
            try:
                await future
            finally:
                del board.waiting[ticket]
        return message

    def reply(self, id: int, text: str, is_error: bool) -> None:
        self.run.reply(id, text, is_error)

    def cancel(self) -> None:
        self.run.cancel()
