"""What the check reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["ok", "skipped", "FAILED"]


@dataclass(frozen=True)
class Finding:
    case: str
    verdict: Verdict
    message: str
    figures: dict[str, Any] = field(default_factory=dict)  # for the JSON file


Report = Callable[[str, Finding], None]  # takes the model's name


def judge(case: str, passed: bool, message: str, **figures: Any) -> Finding:
    return Finding(case, "ok" if passed else "FAILED", message, figures)


def explain(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
