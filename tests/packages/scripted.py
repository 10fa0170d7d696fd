"""A chat completions server on loopback. A message `SAY:HEX,HEX` has the first reply and then the corrected one.

`STALL` makes a reply stall. Beside `SAY`, only the corrected reply stalls.
"""

import json
import queue
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Scripted(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[dict[str, Any]] = []
        self.stalls: queue.Queue[str] = queue.Queue()


class Handler(BaseHTTPRequestHandler):
    server: Scripted

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        """Waits for the next news of a reply that stalls: `stalled`, and then `hung up`."""
        news = self.server.stalls.get(timeout=20)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(news.encode())

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        body = json.loads(text)
        self.server.requests.append(body | {"traceparent": self.headers["traceparent"]})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        last = body["messages"][-1]
        if "STALL" in text and ("SAY:" not in text or any(it["role"] == "assistant" for it in body["messages"])):
            self.send({"content": '{"text": "Wait' if "tools" in body else '{"vendor": "Wait'})
            self.server.stalls.put("stalled")
            self.rfile.read(1)
            self.server.stalls.put("hung up")
        elif script := re.search(r"SAY:([0-9a-f,]+)", text):
            replies = script[1].split(",")
            attempt = sum(message["role"] == "assistant" for message in body["messages"])
            self.say(bytes.fromhex(replies[min(attempt, len(replies) - 1)]).decode())
        elif last["role"] == "tool":
            self.say(json.dumps({"text": f"The order is {last['content']}", "escalate": False}))
        else:
            function = {"name": body["tools"][0]["function"]["name"], "arguments": '{"id": "A-17"}'}
            self.send({"tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": function}]})
            self.finish_reply("tool_calls")

    def say(self, reply: str) -> None:
        for start in range(0, len(reply), 4):
            self.send({"content": reply[start : start + 4]})
            # The pieces of a text's start are far enough apart to be partials of their own.
            time.sleep(0.04 if start < 32 else 0.001)
        self.finish_reply("stop")

    def finish_reply(self, reason: str) -> None:
        self.send({}, reason, usage={"prompt_tokens": 60, "completion_tokens": 30})
        self.wfile.write(b"data: [DONE]\n\n")

    def send(self, delta: dict[str, object], reason: str | None = None, **more: object) -> None:
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]} | more
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())


def say(*replies: str) -> str:
    return "SAY:" + ",".join(reply.encode().hex() for reply in replies)
