"""Why a call gave no result."""

from __future__ import annotations

import dataclasses as _dataclasses
import typing as _typing


@_dataclasses.dataclass(frozen=True)
class HaloIssue:
    """One place where a value missed its type."""

    path: str
    expected: str
    found: str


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
        # A traceback shows these under the message.
        self.__notes__ = [f"{it.path}: expected {it.expected}, found {it.found}" for it in self.issues]
        self.__notes__ += [f"help: {help}"] if help else []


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

    # The package and each generated module have a class of their own, and know each other's by this mark.
    _is_halo_tool_error = True


class TimeoutError(HaloError):
    """The run or one of its calls reached a `@timeout`."""


class LoopLimitError(HaloError):
    """A loop went past its `max`."""


class EvaluationError(HaloError):
    """An expression had no value, or Halo could not do its work."""


class InputError(HaloError):
    """The program, the arguments, or the request that carried them, were wrong."""


class HaloHalted(HaloError):
    """A gate, a precheck, a cycle cap or a cancellation stopped the run."""


class HaloPaused(HaloError):
    """The run waits: use `answer_task`, then call again with the same `idempotency_key`."""

    def __init__(
        self,
        message: str,
        run: str | None = None,
        questions: _typing.Iterable[HaloQuestion] = (),
        help: str | None = None,
    ) -> None:
        super().__init__(message, run, help=help)
        self.questions = list(questions)


def _error_of(answer: dict[str, _typing.Any]) -> HaloError:
    run, error = answer.get("run"), answer.get("error")
    if answer["status"] == "paused":
        questions = [
            HaloQuestion(it["id"], it["text"], it.get("yield", {}).get("attachments", [])) for it in answer["questions"]
        ]
        return HaloPaused(answer["reason"], run, questions, answer.get("help"))
    if error is None:
        return HaloHalted(answer["reason"], run)
    kinds = {kind.__name__: kind for kind in HaloError.__subclasses__()}
    issues = [HaloIssue(it["path"], it["expected"], it["found"]) for it in error.get("issues", [])]
    return kinds.get(error["type"], HaloError)(error["message"], run, issues, error.get("help"))
