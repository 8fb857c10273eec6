"""Decisions, scores and true outcomes that the data already holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters.outputs import DecisionRule, Outputs
from butfor.arrays import Floats
from butfor.errors import DataError, SpecError
from butfor.spec import Spec
from butfor.tables import is_number


@dataclass(frozen=True)
class Recorded:
    """This reads decisions from the data in place of a Model, and so cannot score a twin."""

    decision: str | None
    score: str | None
    rule: DecisionRule

    def __call__(self, frame: pd.DataFrame) -> Outputs:
        score = None if self.score is None else _numbers(frame, self.score)
        if self.decision is None:
            assert score is not None
            return self.rule.from_scores(score)
        if not self.rule.selects:
            return self.rule.from_scores(_numbers(frame, self.decision))
        return self.rule.from_classes(_complete(frame, self.decision), score)


def recorded(spec: Spec) -> Recorded:
    if spec.decision is None and spec.score is None:
        raise SpecError(
            "There is no model, so the spec must name the `decision` or `score` column."
        )
    if spec.decision is None and spec.threshold is None and spec.tolerance is None:
        raise SpecError(
            f"{spec.score!r} holds scores, not decisions. Set `threshold` to the score at which a "
            "decision turns, or `tolerance` if it is an amount, or name the `decision` column."
        )
    if spec.decision is not None and spec.threshold is not None:
        raise SpecError(
            f"There is no model, and both the column {spec.decision!r} and `threshold` say what "
            "was decided. Leave one of them out."
        )
    return Recorded(spec.decision, spec.score, DecisionRule.of(spec))


def _complete(frame: pd.DataFrame, column: str) -> NDArray[Any]:
    if frame[column].hasnans:
        raise DataError(
            f"Column {column!r} has missing values, so some people have no outcome. "
            "Fill them in, or leave those rows out."
        )
    values: NDArray[Any] = frame[column].to_numpy()
    return values


def _numbers(frame: pd.DataFrame, column: str) -> Floats:
    if not is_number(frame[column].dtype):
        raise DataError(f"Column {column!r} holds {frame[column].dtype} values, not numbers.")
    numbers = _complete(frame, column)
    if not np.isfinite(numbers).all():
        raise DataError(f"Column {column!r} holds infinite values.")
    return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)
