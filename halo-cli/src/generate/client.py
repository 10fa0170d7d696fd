from __future__ import annotations

import dataclasses as _dataclasses
import http.client as _http
import json as _json
import time as _time
import types as _types
import typing as _typing
import urllib.error as _error
import urllib.parse as _parse
import urllib.request as _request
import uuid as _uuid

import pydantic as _pydantic


class _Model(_pydantic.BaseModel):
    model_config = _pydantic.ConfigDict(
        strict=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        protected_namespaces=(),
    )


@_dataclasses.dataclass(frozen=True)
class HaloIssue:
    """One place where a value missed its type."""

    path: str
    expected: str
    found: str


class HaloError(Exception):
    """A call that gave no result. Its subclass says why. With no `run`, nothing ran."""

    def __init__(
        self,
        message: str,
        run: str | None = None,
        issues: _typing.Iterable[HaloIssue] = (),
        help: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.run = run
        self.issues = list(issues)
        self.help = help


class SchemaValidationError(HaloError):
    """A model's reply, or another value, did not have its declared type."""


class PolicyViolation(HaloError):
    """A prompt, a reply or a tool call broke a policy."""


class ProviderError(HaloError):
    """A model's provider failed, refused, or cut the reply off."""


class DriverError(HaloError):
    """A CLI agent failed."""


class ToolError(HaloError):
    """A tool failed."""


class TimeoutError(HaloError):
    """The run or one of its calls reached a `@timeout`."""


class LoopLimitError(HaloError):
    """A loop went past its `max`."""


class EvaluationError(HaloError):
    """An expression had no value, or the server could not do its work."""


class InputError(HaloError):
    """The arguments, or the request that carried them, were wrong."""


class HaloHalted(HaloError):
    """A gate, a precheck, a cycle cap or a cancellation stopped the run."""


class HaloPaused(HaloError):
    """The run waits: use `answer_task`, then call again with the same `idempotency_key`."""


def _error_of(answer: dict[str, _typing.Any]) -> HaloError:
    run, error = answer.get("run"), answer.get("error")
    if error is None:
        stopped = HaloPaused if answer["status"] == "paused" else HaloHalted
        return stopped(answer["reason"], run)
    kinds = {kind.__name__: kind for kind in HaloError.__subclasses__()}
    issues = [HaloIssue(it["path"], it["expected"], it["found"]) for it in error.get("issues", [])]
    return kinds.get(error["type"], HaloError)(error["message"], run, issues, error.get("help"))


def _plain(value: object) -> object:
    if isinstance(value, _pydantic.BaseModel):
        # An absent field stays absent, and does not become null.
        return value.model_dump(by_alias=True, exclude_unset=True)
    raise InputError(f"JSON cannot hold {value!r}")


def _given(arguments: dict[str, object | _types.EllipsisType]) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not ...}


class _Connection:
    def __init__(self, url: str = "http://127.0.0.1:8787", *, token: str | None = None, retries: int = 3) -> None:
        """`token` is the server's HALO_SERVE_TOKEN. `retries` is for a server that is busy or out of reach."""
        self._url = url.rstrip("/")
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._retries = retries

    def answer_task(self, run: str, answer: object) -> None:
        """Answers a paused task, for example with `{"approved": True}`."""
        # A second try could answer the next question.
        self._send(f"/tasks/{_parse.quote(run, safe='')}/answer", answer, {}, retries=0)

    def cancel_task(self, run: str) -> None:
        self._send(f"/tasks/{_parse.quote(run, safe='')}/cancel", {}, {}, retries=0)

    def _run(
        self, pipeline: str, arguments: dict[str, object], result: _typing.Any, key: str | None
    ) -> _typing.Any:
        # Short waits, because proxies give up on a long one.
        headers = {"Prefer": "wait=25", "Idempotency-Key": key or str(_uuid.uuid4())}
        answer = self._send(f"/pipelines/{_parse.quote(pipeline)}", _given(arguments), headers, self._retries)
        while answer["status"] in ("queued", "running", "interrupted"):
            answer = self._send(f"/tasks/{answer['run']}", ..., headers, self._retries)
        if answer["status"] != "completed":
            raise _error_of(answer)
        return _pydantic.TypeAdapter(result).validate_python(answer["output"], by_name=False)

    def _send(self, path: str, value: object, headers: dict[str, str], retries: int) -> dict[str, _typing.Any]:
        body = None if value is ... else _json.dumps(value, default=_plain).encode()
        request = _request.Request(self._url + path, body, self._headers | headers)
        for attempt in range(retries):
            try:
                status, text = _exchange(request)
                if status not in (429, 503):
                    return _read(status, text)
            except (OSError, _http.HTTPException):
                pass
            _time.sleep(2**attempt)
        return _read(*_exchange(request))


def _exchange(request: _request.Request) -> tuple[int, bytes]:
    try:
        response = _request.urlopen(request, timeout=60)
    except _error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read()


def _read(status: int, text: bytes) -> dict[str, _typing.Any]:
    if not text.startswith((b'{"run":', b'{"status":')):
        raise HaloError(f"HTTP {status}: {text[:200]!r}")
    answer: dict[str, _typing.Any] = _json.loads(text)
    if "run" not in answer:
        raise _error_of(answer)
    return answer
