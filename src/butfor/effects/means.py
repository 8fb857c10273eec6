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
MOST_DENSITY_RATIO = 100.0
"""A person who would count for more people than this, relative to the rest, has no like."""


@dataclass(frozen=True)
class Mean:
    value: float
    influence: Floats
    """Each person's part in the error of ``value``, for each unit of weight."""
    no_overlap: float = 0.0
    """The share of the group that has nobody like them in the other."""

    def __sub__(self, other: "Mean") -> "Mean":
        no_overlap = max(self.no_overlap, other.no_overlap)
        return Mean(self.value - other.value, self.influence - other.influence, no_overlap)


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
    propensity = sample.predict(columns, people, fitted_people | fitted_others)
    usual_odds = (sample.weights @ fitted_people) / (sample.weights @ fitted_others)
    density_ratio = propensity / (1 - propensity + 1e-12) / usual_odds + 1e-12
    predicted = mean_of(sample, expected, people)
    correction = mean_of(
        sample, outcome - expected, others * np.minimum(density_ratio, MOST_DENSITY_RATIO)
    )
    # If everyone has a like among the others, the others' density_ratio averages 1.
    mean_ratio = mean_of(sample, density_ratio, others)
    no_overlap = max(
        1 - mean_ratio.value - 3 * sample.error(mean_ratio.influence),
        mean_of(sample, density_ratio > min(MOST_DENSITY_RATIO, others.sum() / 10), people).value,
    )
    return Mean(
        predicted.value + correction.value, predicted.influence + correction.influence, no_overlap
    )
