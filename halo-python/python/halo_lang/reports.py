"""What a call can tell besides its result."""

from __future__ import annotations

import dataclasses as _dataclasses
import typing as _typing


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
class HaloUsage:
    """The tokens of all of a run's calls. `cost` is in US dollars, or `None` if no model had a known price."""

    input_tokens: int
    output_tokens: int
    cost: float | None


_OnUsage = _typing.Callable[[HaloUsage], object]
