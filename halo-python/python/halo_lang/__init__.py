"""Runs Halo pipelines in this process.

program = halo_lang.load("profile.halo")
profile = program.run("ParseProfile", bio="Ada is 36.")
"""

from .errors import (
    DriverError,
    EvaluationError,
    HaloError,
    HaloHalted,
    HaloIssue,
    HaloPaused,
    HaloQuestion,
    InputError,
    LoopLimitError,
    PolicyViolation,
    ProviderError,
    SchemaValidationError,
    TimeoutError,
    ToolError,
)
from .partials import HaloPartial
from .program import Program, close, load
from .reports import HaloEvidence, HaloRemarks, HaloUsage
from .streams import HaloAsyncStream, HaloStream
from .values import HaloFile, HaloText

__all__ = [
    "DriverError",
    "EvaluationError",
    "HaloAsyncStream",
    "HaloError",
    "HaloEvidence",
    "HaloFile",
    "HaloHalted",
    "HaloIssue",
    "HaloPartial",
    "HaloPaused",
    "HaloQuestion",
    "HaloRemarks",
    "HaloStream",
    "HaloText",
    "HaloUsage",
    "InputError",
    "LoopLimitError",
    "PolicyViolation",
    "Program",
    "ProviderError",
    "SchemaValidationError",
    "TimeoutError",
    "ToolError",
    "close",
    "load",
]
