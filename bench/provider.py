"""A chat completions server on loopback that gives a scripted reply, streamed or whole as asked."""

import asyncio
import functools
import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
ASKS_FOR_STREAM = re.compile(rb'"stream": ?true')


@functools.lru_cache(maxsize=2)
def response(text: str, streamed: bool) -> bytes:
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": "stop"}
    kind = "chat.completion.chunk" if streamed else "chat.completion"
    usage = {"prompt_tokens": 60, "completion_tokens": 30, "total_tokens": 90}
    body = json.dumps({"id": "c", "object": kind, "created": 1, "model": "m", "choices": [choice], "usage": usage})
    body, content_type = (
        (f"data: {body}\n\ndata: [DONE]\n\n", "text/event-stream") if streamed else (body, "application/json")
    )
    return f"HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


@contextmanager
def instant_provider(
    text: str | Callable[[bytes], str], delay: float = 0, on_call: Callable[[], object] = lambda: None
) -> Iterator[str]:
    """Gives the base URL. The reply may depend on the request's body. With a delay in seconds, it is held that long."""

    class Connection(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            assert isinstance(transport, asyncio.Transport)
            self.transport, self.received = transport, b""

        def data_received(self, data: bytes) -> None:
            self.received += data
            head, _, body = self.received.partition(b"\r\n\r\n")
            if (length := CONTENT_LENGTH.search(head)) and len(body) >= int(length[1]):
                self.received = b""
                on_call()
                reply = response(text(body) if callable(text) else text, bool(ASKS_FOR_STREAM.search(body)))
                if delay:
                    loop.call_later(delay, self.transport.write, reply)
                else:
                    self.transport.write(reply)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(Connection, "127.0.0.1", 0, backlog=1024))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
