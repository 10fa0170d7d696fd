"""Measures `--provider-batch` against an instant batch API on loopback: Halo's CPU and memory, and the batches it makes.

It prints JSON. It needs Linux, and a machine that is doing nothing else.
"""

import argparse
import json
import tempfile
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from batch import PROFILE, Halo

CHOICE = {"message": {"role": "assistant", "content": json.dumps(PROFILE)}, "finish_reason": "stop"}
RESPONSE = {"status_code": 200, "body": {"choices": [CHOICE], "usage": {"prompt_tokens": 60, "completion_tokens": 30}}}


class BatchApi(BaseHTTPRequestHandler):
    """An upload, its batch and its results all have the upload's number as their id."""

    uploads: ClassVar[list[list[str]]] = []

    def answer(self, *documents: object) -> None:
        body = "\n".join(map(json.dumps, documents)).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def describe(self, number: str) -> None:
        self.answer({"id": number, "created_at": 1, "status": "completed", "output_file_id": number})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/batches"):
            return self.describe(json.loads(body)["input_file_id"])
        ids = [json.loads(line)["custom_id"] for line in body.splitlines() if line.startswith(b"{")]
        self.uploads.append(ids)
        return self.answer({"id": str(self.uploads.index(ids))})

    def do_GET(self) -> None:
        match self.path.split("/")[2:]:
            case ["files", number, "content"]:
                self.answer(*({"custom_id": name, "response": RESPONSE} for name in self.uploads[int(number)]))
            case ["batches", number]:
                self.describe(number)
            case _:
                self.answer({"data": []})

    def do_DELETE(self) -> None:
        self.answer({})

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a release build")
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 50_000])
    args = parser.parse_args()
    with ThreadingHTTPServer(("127.0.0.1", 0), BatchApi) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for rows in args.rows:
            BatchApi.uploads.clear()
            with tempfile.TemporaryDirectory() as folder:
                halo = Halo(args.halo.resolve(), Path(folder), f"http://127.0.0.1:{server.server_port}/v1")
                cost = halo.cost(*halo.batch(rows), "--provider-batch", watch_memory=True)
                halo.check_output(rows)
            print(json.dumps({"rows": rows, "batches": [len(ids) for ids in BatchApi.uploads], **asdict(cost)}))
        server.shutdown()


if __name__ == "__main__":
    main()
