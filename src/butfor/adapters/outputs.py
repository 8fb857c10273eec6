"""What a model said, and the rule that turns it into a decision that a person wants or not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.arrays import Mask
from butfor.errors import SpecError, listed, suggestion
from butfor.spec import Spec

DIRECTIONS = ("higher", "lower")


@dataclass(frozen=True)
class Outputs:
    """Arrays of one shape, with an entry for each row scored."""

    decision: NDArray[Any]
    """The class, or the amount. Under a threshold, 1 where the score reaches it and else 0."""
    favored: Mask | None
    """Whether that is the favourable decision. None for an amount."""
    score: NDArray[np.floating] | None
    """The favourable class's probability, or else the model's own number, if it gives one."""

    @property
    def outcome(self) -> NDArray[Any]:
        """What is averaged over a group: being favoured, or else the amount."""
        return self.decision.astype(np.float64) if self.favored is None else self.favored

    def map(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Outputs":
        return Outputs(
            change(self.decision),
            None if self.favored is None else change(self.favored),
            None if self.score is None else change(self.score),
        )

    def __getitem__(self, index: Any) -> "Outputs":
        return self.map(lambda array: array[index])

    @staticmethod
    def join(parts: list["Outputs"], axis: int = 0) -> "Outputs":
        def joined(arrays: list[Any]) -> Any:
            return None if arrays[0] is None else np.concatenate(arrays, axis=axis)

        if len(parts) == 1:
            return parts[0]
        return Outputs(
            joined([part.decision for part in parts]),
            joined([part.favored for part in parts]),
            joined([part.score for part in parts]),
        )


@dataclass(frozen=True)
class DecisionRule:
    """How outputs are read: as classes, as a score against a threshold, or as an amount."""

    favorable: tuple[Any, ...] | None
    """None where the spec leaves it out, which only 0/1 and booleans allow."""
    threshold: float | None
    tolerance: float | None
    score_is_favorable: bool = True
    """Whether a higher score, or amount, is better for the person."""

    @staticmethod
    def of(spec: Spec, *, own_probability: bool = False) -> "DecisionRule":
        """``own_probability`` says that the score is the favourable class's probability."""
        given = spec.favorable
        favorable = given if given is None or isinstance(given, tuple) else (given,)
        if spec.tolerance is not None and not own_probability and given not in (None, *DIRECTIONS):
            raise SpecError(f"For an amount, favorable is 'higher' or 'lower', not {given!r}.")
        # A bare score does not say which outcome it is the chance of. Only a label can name one.
        bare = spec.threshold is not None and not own_probability and spec.label is None
        if bare and favorable not in (None, (0,), (1,), ("higher",), ("lower",)):
            raise SpecError(
                f"favorable is {given!r}, but a score and a threshold have no such decision. Set "
                "it to 'higher' or 'lower', for the scores that a person wants."
            )
        rising = own_probability or favorable not in ((0,), ("lower",))
        return DecisionRule(favorable, spec.threshold, spec.tolerance, rising)

    @property
    def is_amount(self) -> bool:
        return self.tolerance is not None

    def is_favorable(self, classes: NDArray[Any]) -> Mask:
        """Which of these decisions, or true labels, are the favourable one."""
        if classes.dtype.kind not in "biuf":
            codes, distinct = pd.factorize(classes.ravel())
            wanted = self._wanted(distinct.tolist())
            places = [place for place, value in enumerate(distinct) if value in wanted]
            return np.isin(codes, places).reshape(classes.shape)
        if self.favorable is None and not ((classes == 0) | (classes == 1)).all():
            self._wanted(np.unique(classes).tolist())
        numbers = [value for value in self.favorable or (1,) if not isinstance(value, str)]
        favored: Mask = classes == numbers[0] if len(numbers) == 1 else np.isin(classes, numbers)
        return favored

    def check_classes(self, classes: NDArray[Any]) -> None:
        """Raise unless some of a classifier's classes, and not all, are the favourable ones."""
        for value in self.favorable or ():
            if value not in classes.tolist():
                hint = suggestion(value, classes.tolist())
                raise SpecError(f"favorable is {value!r}, which the model never decides. {hint}")
        if self.is_favorable(classes).all():
            raise SpecError(f"Every class of the model ({listed(classes.tolist())}) is favourable.")

    def _wanted(self, classes: Iterable[Any]) -> tuple[Any, ...]:
        if self.favorable is None and not set(classes) <= {0, 1}:
            raise SpecError(
                f"The outcomes are {listed(sorted(classes, key=str))}. Set `favorable` to the one, "
                "or those, that a person wants. If they are scores or amounts, set `threshold` or "
                "`tolerance`."
            )
        return self.favorable or (1,)

    def from_scores(self, score: NDArray[np.floating]) -> Outputs:
        """Read numbers under the spec's threshold or tolerance."""
        if self.threshold is None:
            return Outputs(score, None, score)
        reached = score >= self.threshold
        return Outputs(
            reached.view(np.int8), reached if self.score_is_favorable else ~reached, score
        )

    def from_classes(self, classes: NDArray[Any], score: NDArray[np.floating] | None) -> Outputs:
        """Read decisions that were made already."""
        if classes.dtype.kind == "f" and not any(
            isinstance(value, float) and value % 1 for value in self.favorable or ()
        ):
            fractions = classes[classes != np.floor(classes)]
            if len(fractions):
                raise SpecError(
                    f"The outputs are numbers such as {fractions[0]:.4g}, not decisions. Set "
                    "`threshold` to the score at which a decision turns or, for an amount such as "
                    "a price, `tolerance` to the change that matters."
                )
        return Outputs(classes, self.is_favorable(classes), score)

    def __str__(self) -> str:
        if self.is_amount:
            better = "higher" if self.score_is_favorable else "lower"
            direction = "" if self.favorable is None else f"; {better} is favourable"
            return (
                f"The outcome is an amount; a change of over {self.tolerance:g} counts{direction}."
            )
        if self.threshold is not None:
            side = "favourable" if self.score_is_favorable else "unfavourable"
            return f"The decision is {side} when score >= {self.threshold:g}."
        return f"The favourable decision is {listed(self.favorable or (1,))}."
