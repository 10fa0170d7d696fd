from __future__ import annotations

import base64 as _base64
import dataclasses as _dataclasses
import datetime as _datetime
import decimal as _decimal
import http.client as _http
import json as _json
import os as _os
import pathlib as _pathlib
import re as _re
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


def _from_text(kind: type, pattern: str) -> _pydantic.BeforeValidator:
    """Reads only the text that Halo writes. Pydantic's lax mode would also take `"0"` for a date."""
    read = _pydantic.TypeAdapter[object](kind).validate_python
    return _pydantic.BeforeValidator(lambda it: read(it) if isinstance(it, str) and _re.fullmatch(pattern, it) else it)


_Date = _typing.Annotated[_datetime.date, _pydantic.Strict(), _from_text(_datetime.date, r"\d{4}-\d\d-\d\d")]
_DateTime = _typing.Annotated[
    _pydantic.AwareDatetime, _pydantic.Strict(), _from_text(_datetime.datetime, r"\d{4}-\d\d-\d\d[Tt ].+")
]


@_dataclasses.dataclass(frozen=True)
class HaloFile:
    """A document's bytes. The name's extension gives the format."""

    name: str
    data: bytes


@_dataclasses.dataclass(frozen=True)
class HaloText:
    """A document that is only text."""

    text: str
    name: str = ""


# Pydantic cannot check an open file, so an upload is checked when it is sent.
HaloUpload: _typing.TypeAlias = _typing.Annotated[
    _os.PathLike[str] | _typing.IO[bytes] | HaloFile | HaloText, _pydantic.PlainValidator(lambda it: it)
]


@_dataclasses.dataclass(frozen=True)
class HaloIssue:
    """One place where a value missed its type."""

    path: str
    expected: str
    found: str


@_dataclasses.dataclass(frozen=True)
class HaloEvidence:
    """Where a `@quoted` value was found: `text` is `source[start:end]`, or `None` where `Redact` hides it."""

    step: str
    item: list[int]
    path: str
    source: str
    start: int
    end: int
    text: str | None
    matches: int
    page: int | None = None
    """In a document, the page on which the match starts, from 1."""


_OnEvidence = _typing.Callable[[list[HaloEvidence]], object]


@_dataclasses.dataclass(frozen=True)
class HaloRemarks:
    """The `@check`s that do not hold, and how many replies `@correct` sent back and `Repair` changed."""

    flags: list[str]
    corrections: int
    repairs: int


_OnRemarks = _typing.Callable[[HaloRemarks], object]


def _evidence_of(entry: dict[str, _typing.Any]) -> HaloEvidence:
    filled: dict[str, _typing.Any] = {"item": [], "text": None, "matches": 1, "page": None} | entry
    # A later server may add fields.
    return HaloEvidence(**{field.name: filled[field.name] for field in _dataclasses.fields(HaloEvidence)})


@_dataclasses.dataclass(frozen=True)
class HaloQuestion:
    """Something that a paused run waits to be told."""

    id: str
    text: str
    attachments: list[_typing.Any]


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

    def __init__(self, message: str, run: str | None = None, questions: _typing.Iterable[HaloQuestion] = ()) -> None:
        super().__init__(message, run)
        self.questions = list(questions)


def _error_of(answer: dict[str, _typing.Any]) -> HaloError:
    run, error = answer.get("run"), answer.get("error")
    if answer["status"] == "paused":
        questions = [
            HaloQuestion(it["id"], it["text"], it.get("yield", {}).get("attachments", [])) for it in answer["questions"]
        ]
        return HaloPaused(answer["reason"], run, questions)
    if error is None:
        return HaloHalted(answer["reason"], run)
    kinds = {kind.__name__: kind for kind in HaloError.__subclasses__()}
    issues = [HaloIssue(it["path"], it["expected"], it["found"]) for it in error.get("issues", [])]
    return kinds.get(error["type"], HaloError)(error["message"], run, issues, error.get("help"))


def _as_file(part: object) -> HaloFile | None:
    if isinstance(part, _os.PathLike):
        path = _pathlib.Path(part)
        return HaloFile(path.name, path.read_bytes())
    if not hasattr(part, "read"):
        return part if isinstance(part, HaloFile) else None
    name, data = getattr(part, "name", None), part.read()
    if not isinstance(data, bytes):
        raise InputError(f"{part!r} is not open in binary mode")
    # With no name, the server goes by the content.
    return HaloFile(_os.path.basename(name) if isinstance(name, str) else "", data)


def _to_json(value: object) -> str:
    # `json` cannot write a `Decimal` as a number, so each goes in as a marked string that then loses its quotes.
    mark = _uuid.uuid4().hex

    def plain(part: object) -> object:
        if isinstance(part, _pydantic.BaseModel):
            # An absent field stays absent, and does not become null. A default is sent, since a list may have grown.
            return {
                name if field.serialization_alias is None else field.serialization_alias: getattr(part, name)
                for name, field in type(part).model_fields.items()
                if name in part.model_fields_set or getattr(part, name) is not None
            } | (part.model_extra or {})
        if isinstance(part, _datetime.date):
            return part.isoformat()
        if isinstance(part, _decimal.Decimal) and part.is_finite():
            return f"{mark}{part}"
        if isinstance(part, HaloText):
            return _dataclasses.asdict(part)
        if file := _as_file(part):
            return {"name": file.name, "data": _base64.b64encode(file.data).decode()}
        raise InputError(f"JSON cannot hold {part!r}")

    return _re.sub(f'"{mark}([^"]+)"', r"\1", _json.dumps(value, default=plain))


def _as_written(number: float | _decimal.Decimal) -> _decimal.Decimal:
    """The value that JSON carries: 0.1 is one tenth, and not the binary fraction nearest to it."""
    return _decimal.Decimal(str(number))


def _read_decimal(digits: str) -> float | _decimal.Decimal:
    """A `float` if that loses no digit, and else a `Decimal`."""
    exact, nearest = _decimal.Decimal(digits), float(digits)
    return nearest if _as_written(nearest) == exact else exact


def _load(text: str | bytes) -> _typing.Any:
    return _json.loads(text, parse_float=_read_decimal)


def _bounded(least: str = "-Infinity", most: str = "Infinity") -> _pydantic.AfterValidator:
    """Compares in decimal, as Halo does. Pydantic's `ge=0.1` would refuse `Decimal("0.1")`."""

    def check(number: float | _decimal.Decimal) -> float | _decimal.Decimal:
        written = _as_written(number)
        if written.is_nan() or not _decimal.Decimal(least) <= written <= _decimal.Decimal(most):
            raise ValueError(f"{number} is not between {least} and {most}")
        return number

    return _pydantic.AfterValidator(check)


def _given(arguments: dict[str, object | _types.EllipsisType]) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not ...}


class _Connection:
    def __init__(self, url: str = "http://127.0.0.1:8787", *, token: str | None = None, retries: int = 3) -> None:
        """`token` is the server's HALO_SERVE_TOKEN. `retries` is for a server that is busy or out of reach."""
        self._url = url.rstrip("/")
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._retries = retries

    def answer_task(self, run: str, answer: object, question: str | None = None) -> None:
        """Answers a paused task, for example with `{"approved": True}`.

        `question` is the `id` of one of `HaloPaused.questions`. Only a task's first answer is sure to be taken
        without it. An answer to a question that is closed raises `InputError`.
        """
        query = "" if question is None else "?" + _parse.urlencode({"question": question})
        # If only the response was lost, a second try would be refused as if the answer had not been taken.
        self._send(f"/tasks/{_parse.quote(run, safe='')}/answer{query}", answer, {}, retries=0)

    def cancel_task(self, run: str) -> None:
        self._send(f"/tasks/{_parse.quote(run, safe='')}/cancel", {}, {}, retries=0)

    def _run(
        self,
        pipeline: str,
        arguments: dict[str, object],
        result: _typing.Any,
        key: str | None,
        on_evidence: _OnEvidence | None,
        on_remarks: _OnRemarks | None,
    ) -> _typing.Any:
        # Short waits, because proxies give up on a long one.
        headers = {"Prefer": "wait=25", "Idempotency-Key": key or str(_uuid.uuid4())}
        answer = self._send(f"/pipelines/{_parse.quote(pipeline)}", _given(arguments), headers, self._retries)
        while answer["status"] in ("queued", "running", "interrupted"):
            answer = self._send(f"/tasks/{answer['run']}", ..., headers, self._retries)
        if answer["status"] != "completed":
            raise _error_of(answer)
        if on_evidence is not None:
            on_evidence([_evidence_of(entry) for entry in answer.get("evidence", [])])
        if on_remarks is not None:
            on_remarks(HaloRemarks(answer.get("flags", []), answer.get("corrections", 0), answer.get("repairs", 0)))
        return _pydantic.TypeAdapter(result).validate_python(answer["output"], by_name=False)

    def _send(self, path: str, value: object, headers: dict[str, str], retries: int) -> dict[str, _typing.Any]:
        body = None if value is ... else _to_json(value).encode()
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
        # The server reads a request's documents before it answers, and OCR of a long scan takes minutes.
        response = _request.urlopen(request, timeout=60 if request.data is None else 600)
    except _error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read()


def _read(status: int, text: bytes) -> dict[str, _typing.Any]:
    if not text.startswith((b'{"run":', b'{"status":')):
        raise HaloError(f"HTTP {status}: {text[:200]!r}")
    answer: dict[str, _typing.Any] = _load(text)
    if "run" not in answer:
        raise _error_of(answer)
    return answer
