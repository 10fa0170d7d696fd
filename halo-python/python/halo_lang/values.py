"""Writes and reads JSON without rounding a number, and turns files into uploads."""

from __future__ import annotations

import binascii as _binascii
import dataclasses as _dataclasses
import datetime as _datetime
import decimal as _decimal
import json as _json
import os as _os
import typing as _typing

from .errors import InputError


@_dataclasses.dataclass(frozen=True)
class HaloFile:
    """A document's bytes. The name's extension gives the format."""

    name: str
    data: bytes

    # The package and each generated module have a class of their own, and know each other's by this mark.
    _is_halo_file = True


@_dataclasses.dataclass(frozen=True)
class HaloText:
    """A document that is only text."""

    text: str
    name: str = ""


class _HasFile(Exception):
    """The value cannot be written without reading a file."""


def _upload_of(source: _typing.Any) -> dict[str, str]:
    if isinstance(source, _os.PathLike):
        with open(source, "rb") as file:
            return _upload_of(file)
    if not hasattr(source, "_is_halo_file"):
        name, data = getattr(source, "name", None), source.read()
        if not isinstance(data, bytes):
            raise InputError(f"{source!r} is not open in binary mode")
        # With no name, Halo goes by the content.
        source = HaloFile(_os.path.basename(name) if isinstance(name, str) else "", data)
    return {"name": source.name, "data": _binascii.b2a_base64(source.data, newline=False).decode()}


def _members_of(model: _typing.Any) -> dict[str, object]:
    # An absent field stays absent, and does not become null. A default is sent, since a list may have grown.
    return {
        name if field.serialization_alias is None else field.serialization_alias: getattr(model, name)
        for name, field in type(model).model_fields.items()
        if name in model.model_fields_set or getattr(model, name) is not None
    } | (model.model_extra or {})


def _to_json(value: object, reads_files: bool = True) -> str:
    """An error names the argument or the field that cannot be written."""
    try:
        return _write(value, reads_files)
    except InputError as error:
        for name, member in value.items() if isinstance(value, dict) else ():
            try:
                _write(member, reads_files=False)
            except _HasFile:
                continue
            except InputError as cause:
                raise InputError(f"`{name}`: {cause}") from error
        raise


def _write(value: object, reads_files: bool) -> str:
    # `json` cannot write a `Decimal` as a number, so each goes in as a marked string that then loses its quotes.
    mark = _os.urandom(16).hex()

    def plain(part: object) -> object:
        # A Pydantic model. Importing Pydantic to ask would take longer than a call.
        if hasattr(type(part), "model_fields_set"):
            return _members_of(part)
        if isinstance(part, _datetime.date):
            return part.isoformat()
        if isinstance(part, _decimal.Decimal) and part.is_finite():
            return f"{mark}{part}"
        if isinstance(part, _os.PathLike) or hasattr(part, "_is_halo_file") or callable(getattr(part, "read", None)):
            if not reads_files:
                raise _HasFile
            return _upload_of(part)
        if _dataclasses.is_dataclass(part):
            return {field.name: getattr(part, field.name) for field in _dataclasses.fields(part)}
        import uuid

        if isinstance(part, uuid.UUID):
            return str(part)
        raise InputError(f"JSON cannot hold {part!r}")

    try:
        first, *rest = _json.dumps(value, default=plain, allow_nan=False).split(f'"{mark}')
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"cannot send this value: {error}") from error
    return first + "".join(part.replace('"', "", 1) for part in rest)


async def _to_json_off_loop(value: object) -> str:
    """Reads any files on another thread."""
    import asyncio

    try:
        return _to_json(value, reads_files=False)
    except _HasFile:
        return await asyncio.to_thread(_to_json, value)


def _as_written(number: float | _decimal.Decimal) -> _decimal.Decimal:
    """The value that JSON carries: 0.1 is one tenth, and not the binary fraction nearest to it."""
    return _decimal.Decimal(str(number))


def _read_decimal(digits: str) -> float | _decimal.Decimal:
    """A `float` if that loses no digit, and else a `Decimal`."""
    exact, nearest = _decimal.Decimal(digits), float(digits)
    return nearest if _as_written(nearest) == exact else exact


_load = _json.JSONDecoder(parse_float=_read_decimal).decode
