"""How a value follows from its parents and a person's own noise.

Each noise_model is fitted, recovers noise from a person's parents and value, and evaluates that noise
under other parents. Everything here is numbers: ``parents`` has a row for each parent, and noise a
row for each person.

Data cannot tell how a discrete value would have changed, only how its distribution does. So a
discrete noise_model can also ``redraw``: give a value from that distribution, whatever the person's own.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Codes, Floats, Mask
from butfor.causal.learners import MeanLearner, Parents, Predictor, ProbabilityLearner
from butfor.causal.variables import FEW_VALUES
from butfor.stats import uniform_noise

SPARE_NOISES = 1_000
SLOTS_PER_PERSON = 2**20
LEAST_SCALE = 0.1
EXACT_FIT = 1e-6
TAIL = 0.03
DECIMALS = 3


@dataclass(frozen=True)
class Draws:
    """The part of some people's noise that their values do not reveal."""

    seed: int
    node: str
    positions: NDArray[np.int64]

    def uniform(self, purpose: str) -> Floats:
        return uniform_noise(self.seed, f"{purpose}:{self.node}", self.positions)

    def exponentials(self, levels: Floats) -> Floats:
        """One for each person and level, whichever other levels a refit happens to see."""
        places = np.nan_to_num(levels, nan=-1).astype(np.int64) + 1
        slots = self.positions[:, None] * SLOTS_PER_PERSON + places
        return -np.log(uniform_noise(self.seed, f"race:{self.node}", slots))


class NoiseModel(Protocol):
    @property
    def width(self) -> int:
        """About how many numbers it holds for each person while it works."""

    def abduce(self, parents: Floats, values: Floats, draws: Draws) -> Floats: ...

    def evaluate(self, parents: Floats, noise: Floats) -> Floats: ...

    def redraw(self, parents: Floats, noise: Floats, uniform: Floats) -> Floats: ...

    def residuals(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        """Columns that the parents cannot predict if the noise_model is right."""


def rank_features(uniform: Floats) -> Floats:
    """The position, spread and skew of ranks from 0 to 1, and their two tails, as columns."""
    centred = 2 * uniform - 1
    squared = centred * centred
    tails = np.maximum(1 - np.array([uniform, 1 - uniform]) / TAIL, 0) ** 2
    return np.array([centred, 3 * squared - 1, centred * (5 * squared - 3), *tails]).T


def ranks(values: Floats) -> Floats:
    """From 0 to 1, with ties at their middle. A missing value stands at one half."""
    missing = np.isnan(values)
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (counts.cumsum() - counts / 2) / max(len(values) - missing.sum(), 1)
    return np.where(missing, 0.5, middles[place])


@dataclass(frozen=True)
class LocationScale:
    """value = location(parents) + scale(parents) * noise, for the value or for its logarithm."""

    location: Predictor
    scale: Predictor | None
    spread: float
    """The mean size of a residual; 0 if the parents give the value exactly."""
    logarithmic: bool
    unit: float
    """What all values are multiples of, such as 1, 0.5 or 1,000; otherwise 0."""
    floor: float
    spare: Floats
    """Other people's noise, for someone whose own value is missing."""
    width = 1

    @staticmethod
    def fit(
        variables: Parents,
        parents: Floats,
        values: Floats,
        *,
        learner: MeanLearner,
        unit: float,
        floor: float,
        scaled: bool = False,
        logarithmic: bool = False,
    ) -> "LocationScale":
        target = np.log(values) if logarithmic else values
        location = learner(variables, parents, target)
        some = np.random.default_rng(0).integers(len(values), size=SPARE_NOISES)
        errors = target[some] - location(parents[:, some])
        spread = float(np.abs(errors).mean())
        spread *= spread > EXACT_FIT * target[some].std()
        scale = None
        if scaled and spread:
            scale = learner(variables, parents, np.abs(target - location(parents)) / spread)
        spare = errors / _at_least(scale, parents[:, some])
        return LocationScale(location, scale, spread, logarithmic, unit, floor, np.sort(spare))

    def abduce(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        if self.unit and self.spread:
            # A round number stands for anything that rounds to it. Otherwise a small shift would
            # move nobody or, if twins were not rounded, everybody who stands on a threshold.
            values = values + self.unit * (draws.uniform("rounding") - 0.5)
        if self.logarithmic:
            values = np.log(np.maximum(values, np.finfo(np.float64).tiny))
        noise = values - self.location(parents)
        noise /= _at_least(self.scale, parents)
        if (unknown := np.isnan(noise)).any():
            borrowed = self.spare[(draws.uniform("spare") * len(self.spare)).astype(np.intp)]
            return np.where(unknown, borrowed, noise)
        return noise

    def evaluate(self, parents: Floats, noise: Floats) -> Floats:
        values = _at_least(self.scale, parents) * noise
        values += self.location(parents)
        values = np.exp(values) if self.logarithmic else np.maximum(values, self.floor, out=values)
        return (np.rint(values / self.unit) * self.unit).round(DECIMALS) if self.unit else values

    def redraw(self, parents: Floats, noise: Floats, uniform: Floats) -> Floats:
        return self.evaluate(parents, noise)

    def residuals(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        return rank_features(ranks(self.abduce(parents, values, draws) * bool(self.spread)))


def _at_least(scale: Predictor | None, parents: Floats) -> Floats | float:
    return 1.0 if scale is None else np.maximum(scale(parents), LEAST_SCALE)


@dataclass(frozen=True)
class QuantilePreserving:
    """A person keeps their rank among the people with the same parents.

    The sorted values are cut into bins. The parents decide the chance of each bin, and within a
    bin values are spread as they are in the data, so a twin's value is one that exists.
    """

    probabilities: Predictor
    support: Floats
    starts: Codes
    """Where each bin starts in ``support``, and where the last one ends."""
    discrete: bool

    @staticmethod
    def fit(
        variables: Parents,
        parents: Floats,
        values: Floats,
        *,
        learner: ProbabilityLearner,
        bins: int,
        discrete: bool,
    ) -> "QuantilePreserving":
        support = np.sort(values)
        cuts = np.unique(support)
        if len(cuts) > bins:
            cuts = support[np.arange(bins) * len(support) // bins]
            # A value that fills a bin gets one to itself.
            after = np.searchsorted(support, cuts[1:][cuts[1:] == cuts[:-1]], side="right")
            cuts = np.union1d(cuts, support[after[after < len(support)]])
        classes = np.searchsorted(cuts, values, side="right") - 1
        starts = np.append(np.searchsorted(support, cuts), len(support))
        return QuantilePreserving(
            learner(variables, parents, classes, len(cuts)), support, starts, discrete
        )

    @property
    def width(self) -> int:
        return len(self.starts)

    def abduce(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        uniform = draws.uniform("ties")
        first, last = (np.searchsorted(self.support, values, side) for side in ("left", "right"))
        place = np.minimum(first + uniform * (last - first), len(self.support) - 1e-6)
        own = np.searchsorted(self.starts, place, side="right") - 1
        within = (place - self.starts[own]) / np.diff(self.starts)[own]
        probabilities, everyone = self.probabilities(parents), np.arange(len(values))
        rank = (
            probabilities.cumsum(axis=1)[everyone, own]
            - (1 - within) * probabilities[everyone, own]
        )
        return np.where(np.isnan(values), uniform, rank)

    def evaluate(self, parents: Floats, noise: Floats) -> Floats:
        chosen, within = _inverse(self.probabilities(parents), noise)
        size = np.diff(self.starts)[chosen]
        into = np.minimum(within * size, size - 1).astype(np.intp)
        return np.asarray(self.support[self.starts[chosen] + into])

    def redraw(self, parents: Floats, noise: Floats, uniform: Floats) -> Floats:
        return self.evaluate(parents, uniform if self.discrete else noise)

    def residuals(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        return rank_features(self.abduce(parents, values, draws))


def _inverse(probabilities: Floats, uniform: Floats) -> tuple[Codes, Floats]:
    """The class in which each number falls, and how far into it."""
    upto, everyone = probabilities.cumsum(axis=1), np.arange(len(uniform))
    chosen = (upto[:, :-1] <= uniform[:, None]).sum(axis=1)
    within = 1 - (upto[everyone, chosen] - uniform) / probabilities[everyone, chosen]
    return chosen, np.clip(within, 0, 1)


@dataclass(frozen=True)
class GumbelMax:
    """The levels race, each in the time noise / chance, and the first to finish is the value.

    The noise is exponential, which is Gumbel-max without the logarithms. A twin takes another
    level only if that level gained on the person's own. Missing is a level like any other.
    """

    probabilities: Predictor
    levels: Floats
    """The values in the data, in rising order with NaN last."""

    @staticmethod
    def fit(
        variables: Parents, parents: Floats, values: Floats, *, learner: ProbabilityLearner
    ) -> "GumbelMax":
        levels, classes = np.unique(values, return_inverse=True)
        return GumbelMax(learner(variables, parents, classes, len(levels)), levels)

    @property
    def width(self) -> int:
        return len(self.levels)

    def abduce(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        own, known = self._classes(values)
        noise = draws.exponentials(self.levels)
        # Given the winner, its time is exponential, and each loser needs an exponential more.
        winning_time = -np.log(draws.uniform("winner")) * known
        noise[known, own[known]] = 0
        noise += winning_time[:, None] * self.probabilities(parents)
        return noise

    def evaluate(self, parents: Floats, noise: Floats) -> Floats:
        values: Floats = self.levels[(noise / self.probabilities(parents)).argmin(axis=1)]
        return values

    def redraw(self, parents: Floats, noise: Floats, uniform: Floats) -> Floats:
        return self.levels[_inverse(self.probabilities(parents), uniform)[0]]

    def residuals(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        own, _ = self._classes(values)
        commonest = np.argsort(-np.bincount(own), kind="stable")[:FEW_VALUES]
        surprise: Floats = (own[:, None] == commonest) - self.probabilities(parents)[:, commonest]
        return surprise

    def _classes(self, values: Floats) -> tuple[Codes, Mask]:
        """Each value's class, and whether the sample held that value at all."""
        own = np.minimum(np.searchsorted(self.levels, values), self.width - 1)
        found = self.levels[own]
        return own, (found == values) | (np.isnan(found) & np.isnan(values))


@dataclass(frozen=True)
class SometimesMissing:
    """One noise_model says whether the value is missing, and another what it is if not."""

    absence: GumbelMax
    value: NoiseModel

    @property
    def width(self) -> int:
        return self.absence.width + self.value.width

    def abduce(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        absent = np.isnan(values).astype(np.float64)
        return np.column_stack(
            [self.absence.abduce(parents, absent, draws), self.value.abduce(parents, values, draws)]
        )

    def evaluate(self, parents: Floats, noise: Floats) -> Floats:
        absent = self.absence.evaluate(parents, noise[:, :-1])
        return np.where(absent, np.nan, self.value.evaluate(parents, noise[:, -1]))

    def redraw(self, parents: Floats, noise: Floats, uniform: Floats) -> Floats:
        chosen, within = _inverse(self.absence.probabilities(parents), uniform)
        values = self.value.redraw(parents, noise[:, -1], within)
        return np.where(self.absence.levels[chosen], np.nan, values)

    def residuals(self, parents: Floats, values: Floats, draws: Draws) -> Floats:
        absent = np.isnan(values)
        return np.column_stack(
            [
                self.absence.residuals(parents, absent.astype(np.float64), draws),
                self.value.residuals(parents, values, draws) * ~absent[:, None],
            ]
        )
