"""The mean outcome that one group would have, if it were treated as another group is.

Predict the outcome from the other group's people and average over this group's. Then correct by the
prediction's errors on the other group, reweighted to look like this one. The answer is right if
either the prediction or the weights are: it is doubly robust.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Mask
from butfor.learning import Feature, Sample
from butfor.stats import uniform_noise

MOST_FITTED = 40_000
MOST_WEIGHT = 100.0
"""A person who would count for more people than this, relative to the rest, has no like."""


@dataclass(frozen=True)
class Mean:
    value: float
    influence: Floats
    """Each person's part in the error of ``value``, for each unit of weight."""
    unmatched: float = 0.0
    """The share of the group that has nobody like them in the other."""

    def __sub__(self, other: "Mean") -> "Mean":
        unmatched = max(self.unmatched, other.unmatched)
        return Mean(self.value - other.value, self.influence - other.influence, unmatched)


def mean_of(sample: Sample, values: NDArray[Any], counted: NDArray[Any]) -> Mean:
    """``counted`` says who is counted, or for how much."""
    total = sample.weights @ counted
    value = float(sample.weights @ (counted * values.astype(np.float64)) / total)
    return Mean(value, counted * (values - value) / total)


def mean_if_treated_as(
    sample: Sample,
    columns: Sequence[Feature],
    outcome: NDArray[Any],
    people: Mask,
    others: Mask,
    seed: int,
) -> Mean:
    """The mean for ``people``, had each the outcome of those ``others`` who are like them."""
    draws = uniform_noise(seed, "fitted", np.arange(len(outcome)))
    fitted_people, fitted_others = (
        group & (draws * group.sum() < MOST_FITTED) for group in (people, others)
    )
    expected = sample.predict(columns, outcome, fitted_others)
    chance = sample.predict(columns, people, fitted_people | fitted_others)
    usual_odds = (sample.weights @ fitted_people) / (sample.weights @ fitted_others)
    likeness = chance / (1 - chance + 1e-12) / usual_odds + 1e-12
    predicted = mean_of(sample, expected, people)
    correction = mean_of(sample, outcome - expected, others * np.minimum(likeness, MOST_WEIGHT))
    # If everyone has a like among the others, the others' likeness averages 1.
    matched = mean_of(sample, likeness, others)
    unmatched = max(
        1 - matched.value - 3 * sample.error(matched.influence),
        mean_of(sample, likeness > min(MOST_WEIGHT, others.sum() / 10), people).value,
    )
    return Mean(
        predicted.value + correction.value, predicted.influence + correction.influence, unmatched
    )
