"""Turns the changes that a run sends into partial results."""

from __future__ import annotations

import dataclasses as _dataclasses
import typing as _typing

_Step = _typing.TypeVar("_Step", bound=str)
_Value = _typing.TypeVar("_Value")

# A value is shown again once it has grown by one part in this many, so all its copies together take linear time.
_GROWTH = 256


@_dataclasses.dataclass(frozen=True)
class HaloPartial(_typing.Generic[_Step, _Value]):
    """What one call of a model has replied so far. Nothing has validated it."""

    step: _Step
    item: list[int]
    """The index of the item of each `each` that the step runs in."""
    call: str
    """Tells calls apart that run at the same time."""
    reset: bool
    """The reply starts again, so forget this call's earlier values. `value` is then `None`."""
    value: _Value | None


class _Draft:
    """One call's value. A value that has been shown never changes, and shares its finished parts with later ones."""

    def __init__(self) -> None:
        self.value: _typing.Any = None
        self.changes: list[dict[str, _typing.Any]] = []
        self.size = self.shown_size = 0

    def add(self, change: dict[str, _typing.Any]) -> None:
        piece = change.get("append", change.get("set"))
        self.size += 1 + (len(piece) if isinstance(piece, str) else 0)
        if "append" not in change or not self.changes or self.changes[-1]["path"] != change["path"]:
            self.changes.append(change)
        if "append" in change:
            self.changes[-1].setdefault("pieces", []).append(piece)

    def is_due(self) -> bool:
        return (self.size - self.shown_size) * _GROWTH >= self.size

    def show(self) -> object:
        root, copies = [self.value], set[int]()
        for change in self.changes:
            parent: _typing.Any = root
            key = 0
            for inner_key in change["path"]:
                if id(parent[key]) not in copies:
                    parent[key] = parent[key].copy()
                    copies.add(id(parent[key]))
                parent, key = parent[key], inner_key
            if "set" in change and isinstance(parent, list) and key == len(parent):
                parent.append(change["set"])
            elif "set" in change:
                parent[key] = change["set"]
            if "pieces" in change:
                parent[key] += "".join(change["pieces"])
        self.value, self.changes, self.shown_size = root[0], [], self.size
        return self.value


class _Drafts:
    """The drafts of all of a run's calls."""

    def __init__(self) -> None:
        self.by_call: dict[str, _Draft] = {}
        self.unshown: dict[str, dict[str, _typing.Any]] = {}

    def add(self, delta: dict[str, _typing.Any]) -> _typing.Iterator[HaloPartial[str, object]]:
        call = delta["call"]
        if delta["reset"] or call not in self.by_call:
            self.unshown.pop(call, None)
            yield from self.flush()
            self.by_call[call] = _Draft()
        if delta["reset"]:
            yield HaloPartial(delta["step"], delta["item"], call, True, None)
        for change in delta["changes"]:
            self.by_call[call].add(change)
            self.unshown[call] = delta
        if call in self.unshown and self.by_call[call].is_due():
            yield self.show(call)

    def flush(self) -> list[HaloPartial[str, object]]:
        return [self.show(call) for call in list(self.unshown)]

    def show(self, call: str) -> HaloPartial[str, object]:
        delta = self.unshown.pop(call)
        return HaloPartial(delta["step"], delta["item"], call, False, self.by_call[call].show())
