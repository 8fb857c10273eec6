"""The model families that a node's mechanism may come from, the simplest first.

A family pairs a noise model, which says how noise enters the value, with a learner, which says
how the parents do. A column's kind decides which families are tried. Numbers get additive noise
before anything more flexible, ordered values keep their quantile, and categories get Gumbel-max.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from butfor.arrays import Codes, Floats
from butfor.causal import learners
from butfor.causal.learners import MeanLearner, Parents, ProbabilityLearner
from butfor.causal.noise_models import (
    DECIMALS,
    GumbelMax,
    LocationScale,
    NoiseModel,
    QuantilePreserving,
    SometimesMissing,
)
from butfor.causal.people import FIT_ROWS
from butfor.causal.variables import FEW_VALUES, MOST_LEVELS, CausalVariable
from butfor.errors import DataError, SpecError

# All of these are judgements. A poor choice costs time or fit, and the checks report a bad fit.
# Iterative solvers get fewer rows than least squares does, to bound their time.
SLOW_FIT_ROWS = 30_000
# With fewer rows than these, trees are too rough, and a floor, a step or a lump may be chance.
FEWEST_ROWS_TO_BOOST = 3_000
FEWEST_ROWS_TO_JUDGE_SHAPE = 50
# The time of a multinomial fit grows quickly with the number of its classes or bins.
MOST_LOGISTIC_LEVELS = 16
MOST_BINS = 64
# A number is treated as discrete if one value is held by this share of a sample of so many people.
LUMP, GLANCE = 0.1, 5_000
# A heap holds this share of people, and this many times as many as the values beside it.
HEAP, HEAP_HEIGHT = 0.01, 10

_straight = partial(learners.least_squares, curved=False)
_curved = partial(learners.least_squares, curved=True)


@dataclass(frozen=True)
class ModelFamily:
    name: str
    fit: Callable[[Parents, Floats, Floats], NoiseModel]
    discrete: bool
    """If so, counterfactuals are not identified: data tells how many would change, but not who."""
    most_rows: int = FIT_ROWS


def families_for(
    variable: CausalVariable, values: Floats, estimator: Any = None
) -> list[ModelFamily]:
    """List the families to try for a node with these values. A user's estimator leaves one."""
    missing = np.isnan(values)
    known = values[~missing] if missing.any() else values
    regressor = estimator is not None and not hasattr(estimator, "predict_proba")
    if regressor and variable.levels:
        raise SpecError(
            f"{variable.name!r} takes listed values, so its estimator must have predict_proba."
        )
    if variable.kind == "category" and len(variable.levels) > MOST_LEVELS:
        raise DataError(
            f"{variable.name!r} has {len(variable.levels):,} values; the limit for a fitted "
            f"category is {MOST_LEVELS:,}. Merge the rare ones, or give it an equation."
        )
    if variable.kind == "category" or not len(known):
        probabilities = _probability_learners(len(variable.levels), len(values), estimator)
        return [
            ModelFamily(
                f"Gumbel-max, {name}", partial(GumbelMax.fit, learner=each), True, SLOW_FIT_ROWS
            )
            for name, each in probabilities.items()
        ]
    families = _ordered_families(variable, known, estimator, regressor)
    if not missing.any():
        return families
    return [
        ModelFamily(
            f"{family.name}; logistic for whether it is missing",
            partial(_fit_with_missing, family.fit, curved=place > 0),
            discrete=True,
            most_rows=SLOW_FIT_ROWS,
        )
        for place, family in enumerate(families)
    ]


def _ordered_families(
    variable: CausalVariable, values: Floats, estimator: Any, regressor: bool
) -> list[ModelFamily]:
    judged = len(values) >= FEWEST_ROWS_TO_JUDGE_SHAPE
    lowest = values.min()
    # A model may well fail on a negative income, although no domain rules it out.
    floor = 0.0 if judged and lowest >= 0 else -np.inf
    # A glance at a few values rules out most columns.
    first = values[:FEWEST_ROWS_TO_JUDGE_SHAPE]
    stepped = judged and (_unit_of(first) or not first.any())
    unit = (_unit_of(values) if stepped else 0.0) or float(variable.whole)

    def shift(
        name: str, learner: MeanLearner, most_rows: int = FIT_ROWS, **how: Any
    ) -> ModelFamily:
        fit = partial(LocationScale.fit, learner=learner, unit=unit, floor=floor, **how)
        return ModelFamily(name, fit, False, most_rows)

    def quantile(name: str, learner: ProbabilityLearner, bins: int) -> ModelFamily:
        fit = partial(QuantilePreserving.fit, learner=learner, bins=bins, discrete=discrete)
        return ModelFamily(f"quantile-preserving, {name}", fit, discrete, SLOW_FIT_ROWS)

    if regressor:
        name = f"additive noise, {type(estimator).__name__}"
        return [shift(name, partial(learners.estimated_mean, estimator))]
    some = values if len(values) <= GLANCE else np.random.default_rng(0).choice(values, GLANCE)
    _, counts = np.unique(some, return_counts=True)
    discrete = variable.kind != "number" or (judged and counts.max() >= LUMP * len(some))
    by_class = [
        quantile(name, learner, FEW_VALUES)
        for name, learner in _probability_learners(FEW_VALUES, len(values), estimator).items()
    ]
    if estimator is not None or (discrete and len(counts) <= FEW_VALUES):
        return by_class
    bins = int(np.clip(len(values) ** 0.5 / 3, FEW_VALUES, MOST_BINS))
    indexed = [
        quantile(f"by a {name} index", partial(learners.single_index, curved=curved), bins)
        for name, curved in (("linear", False), ("curved", True))
    ]
    if discrete or _is_heaped(counts):
        return [*indexed, *by_class[:2]]
    families = [shift("additive noise, linear", _straight)]
    if lowest > 0:
        families.append(shift("multiplicative noise, linear", _straight, logarithmic=True))
    families.append(shift("additive noise, curved", _curved))
    families.append(shift("scaled noise, curved", _curved, scaled=True))
    families.append(indexed[1])
    if len(values) >= FEWEST_ROWS_TO_BOOST:
        boosted = partial(learners.estimated_mean, None)
        families.append(shift("additive noise, boosted trees", boosted, SLOW_FIT_ROWS))
    return families


def _is_heaped(counts: Codes) -> bool:
    """Say whether people crowd on a round number, which the least shift would move them all off."""
    top = counts.argmax()
    beside = np.median(counts[max(top - 3, 0) : top + 4])
    return bool(counts[top] >= max(HEAP * counts.sum(), HEAP_HEIGHT * beside))


def _unit_of(values: Floats) -> float:
    """Find the greatest number of a few decimals that divides all values, or 0 if none does."""
    scaled = values * 10**DECIMALS
    if np.abs(scaled).max() > 2**52:
        return 0.0
    whole = np.rint(scaled)
    # The allowance is for single precision.
    if (np.abs(scaled - whole) > np.minimum(1e-7 * np.abs(scaled), 0.05)).any():
        return 0.0
    return int(np.gcd.reduce(whole.astype(np.int64))) / 10.0**DECIMALS


def _probability_learners(levels: int, rows: int, estimator: Any) -> dict[str, ProbabilityLearner]:
    if estimator is not None:
        return {type(estimator).__name__: partial(learners.estimated_probabilities, estimator)}
    if levels > MOST_LOGISTIC_LEVELS:
        return {"log-linear": learners.log_linear}
    found: dict[str, ProbabilityLearner] = {
        "logistic": partial(learners.logistic, curved=False),
        "curved logistic": partial(learners.logistic, curved=True),
    }
    if rows >= FEWEST_ROWS_TO_BOOST:
        found["boosted trees"] = partial(learners.estimated_probabilities, None)
    return found


def _fit_with_missing(
    fit: Callable[[Parents, Floats, Floats], NoiseModel],
    variables: Parents,
    parents: Floats,
    values: Floats,
    *,
    curved: bool,
) -> NoiseModel:
    missing = np.isnan(values)
    learner = partial(learners.logistic, curved=curved)
    if missing.all():  # as a resample of a nearly empty column can be
        return GumbelMax.fit(variables, parents, values, learner=learner)
    absence = GumbelMax.fit(variables, parents, missing.astype(np.float64), learner=learner)
    return SometimesMissing(absence, fit(variables, parents[:, ~missing], values[~missing]))
