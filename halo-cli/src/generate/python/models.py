"""What the generated Pydantic models are made of."""

from __future__ import annotations

import datetime as _datetime
import decimal as _decimal
import os as _os
import re as _re
import typing as _typing

import pydantic as _pydantic
from halo_lang.values import HaloFile, HaloText, _as_written


class _Model(_pydantic.BaseModel):
    model_config = _pydantic.ConfigDict(
        strict=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        protected_namespaces=(),
    )


class _PartialModel(_Model):
    # Until a union's branch is clear, a reply may have the fields of several.
    model_config = _pydantic.ConfigDict(extra="ignore", defer_build=True)


def _from_text(kind: type, pattern: str) -> _pydantic.BeforeValidator:
    """Reads only the text that Halo writes. Pydantic's lax mode would also take `"0"` for a date."""
    read = _pydantic.TypeAdapter[object](kind).validate_python
    return _pydantic.BeforeValidator(lambda it: read(it) if isinstance(it, str) and _re.fullmatch(pattern, it) else it)


_Date = _typing.Annotated[_datetime.date, _pydantic.Strict(), _from_text(_datetime.date, r"\d{4}-\d\d-\d\d")]
_DateTime = _typing.Annotated[
    _pydantic.AwareDatetime, _pydantic.Strict(), _from_text(_datetime.datetime, r"\d{4}-\d\d-\d\d[Tt ].+")
]

# Pydantic cannot check an open file, so an upload is checked when it is sent.
HaloUpload: _typing.TypeAlias = _typing.Annotated[
    _os.PathLike[str] | _typing.IO[bytes] | HaloFile | HaloText, _pydantic.PlainValidator(lambda it: it)
]


def _bounded(least: str = "-Infinity", most: str = "Infinity") -> _pydantic.AfterValidator:
    """Compares in decimal, as Halo does. Pydantic's `ge=0.1` would refuse `Decimal("0.1")`."""

    def check(number: float | _decimal.Decimal) -> float | _decimal.Decimal:
        written = _as_written(number)
        if written.is_nan() or not _decimal.Decimal(least) <= written <= _decimal.Decimal(most):
            raise ValueError(f"{number} is not between {least} and {most}")
        return number

    return _pydantic.AfterValidator(check)
