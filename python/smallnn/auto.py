"""Python's part of `target="auto"`. The runtime measures and chooses."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from smallnn import _native, cache
from smallnn.errors import Error
from smallnn.plan import Plan

# With the cache off or the machine busy, one process still makes each choice only once.
_records: dict[str, bytes] = {}


@dataclass(frozen=True)
class Hooks:
    """As `snn_auto_hooks` in smallnn/auto.h."""

    code_key: str  # stands for the text, the compiler and the processor
    make_gpu_image: Callable[[], bytes]

    def compile_for_gpu(self) -> bytes | str:
        """Gives the code, or the reason why there is none."""
        try:
            return self.make_gpu_image()
        except Error as error:
            return str(error)

    def recall(self, call: str) -> bytes | None:
        key = self._key(call)
        return _records.get(key) or cache.load(key)

    def remember(self, call: str, record: bytes, is_lasting: bool) -> None:
        key = self._key(call)
        _records[key] = record
        if is_lasting:
            cache.store(key, record)

    def _key(self, call: str) -> str:
        return cache.key_of([self.code_key, call])


def runs_on_gpu(plan: Plan) -> bool:
    """The plan must be the latest of its code to have run or chosen."""
    return plan.gpu is not None or plan.code.choices[0][0]


def explain(plan: Plan, codes: Iterable[_native.Code]) -> str:
    """The plan's choice, and then all others."""
    ordered = sorted(codes, key=lambda code: code is not plan.code)
    choices = [text.decode(errors="replace") for code in ordered for _, text in code.choices]
    if plan.gpu is not None:
        choices.insert(0, f"CUDA, since the tensors are on cuda:{plan.gpu}\n")
    return '\nChosen by target="auto":\n' + "".join(choices)
