"""Doubly robust estimates of one group's gap to like people in another.

Each person has a residual: their outcome less what is expected of a like person in the reference.
The mean of d(A) is the group's mean residual, less the reference's when it is reweighted to have
the group's allowed values. That is right if either the expectation or the weights are.

The mean of |d(A)|, harmed plus helped, is the largest mean of s(A) d(A) over signs s. Any sign that
is fixed beforehand, or learnt on other folds, bounds it from below. From above it is bounded over
the signs that were tried: one cut of any allowed variable, and whatever the learner finds.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan, sqrt

import numpy as np
from numpy.typing import NDArray

from butfor.learning import Column, Sample, learn
from butfor.learning.columns import Codes, Floats
from butfor.learning.sample import FOLDS, normal_bound
from butfor.stats import uniform_noise
from butfor.stats.comparisons import Bounded

UNDEFINED = Bounded(nan, nan, nan)
MOST_DENSITY_RATIO = 50.0
"""Past this, too few people in the reference are like a person to say what they would get."""
MOST_UNMATCHED = 0.5
CUTS = 8
FEWEST_IN_A_LEVEL = 5
LEAST_KEPT = 1 / 3
"""The share of the reference's effective size that balancing must leave."""
# In the simulations, the best sign that was found showed about this much less than the true one.
UNSEEN_CANCELLING = 0.15
FEWEST_SEARCHED = 100
CONTROLS_EACH = 3
# Standard errors by which a learnt sign must do well on held-out people before it is believed.
BELIEVED = 2.0
RATIOS = np.linspace(0, 1, 8_001)[:-1] / np.linspace(1, 0, 8_001)[:-1]

Members = NDArray[np.bool_]


@dataclass(frozen=True)
class Tails:
    """The chances that an end of an interval is wrong."""

    shared: float
    """For one of many intervals that hold at once."""
    alone: float
    """For a bound that only counts towards a pass, which needs every such bound to be met."""
    upper: float
    """For the ends away from "no gap" of the figures that are judged."""


@dataclass(frozen=True)
class Contrast:
    """A group beside the reference, reweighted to be like it. Arrays cover just these people."""

    sample: Sample
    people: Codes
    member: Members
    pull: Floats
    """Each person's weight in the difference: a member's is positive. Each side adds up to 1."""
    outcome: Floats
    residual: Floats
    density_ratio: Floats
    unmatched: float
    """The share of the group that has no like people in the reference."""
    slack: float
    """How far those people could move the gap."""
    unit: float
    """The size of a residual that nobody in the sample has, but somebody might."""

    @cached_property
    def parts(self) -> Floats:
        return self.pull * self.residual

    @cached_property
    def fewest(self) -> float:
        """The effective number of people on the thinner side."""
        return 1 / max(float((self.pull[it] ** 2).sum()) for it in (self.member, ~self.member))

    def influence(self, values: Floats) -> Floats:
        """Each person's part in the error of the difference between the two sides' means."""
        means = np.bincount(self.member, np.abs(self.pull) * values, 2)
        centred: Floats = self.pull * (values - means[self.member.astype(np.intp)])
        return centred

    def error(self, influence: Floats) -> float:
        if not len(self.sample.replicates):
            return float(np.sqrt(influence @ influence))
        each = np.zeros(len(self.sample.weights))
        each[self.people] = influence / self.sample.weights[self.people]
        return self.sample.error(each)

    def margin(self, error: float | Floats, tail: float) -> Floats:
        """As in a score interval, it has a width even where every residual is 0."""
        z = normal_bound(tail)
        unseen = self.unit * z**2 / (self.fewest + z**2) / 2
        margin: Floats = unseen + np.hypot(z * error, unseen) + self.slack
        return margin


def contrast(
    sample: Sample,
    sides: tuple[Members, Members],
    outcome: NDArray[np.generic],
    expected: Floats,
    log_odds: Floats,
    columns: Sequence[Column],
    reach: Callable[[Codes], float],
) -> Contrast:
    """``reach`` says how far some people's outcomes could be, on average, from what is expected."""
    people = np.flatnonzero((sides[0] | sides[1]) & (sample.weights > 0))
    member, weights = sides[0][people], sample.weights[people]
    shares = weights / np.bincount(member, weights)[member.astype(np.intp)]
    ratio = _density_ratio(log_odds[people], member, weights)
    most = min(MOST_DENSITY_RATIO, max(np.count_nonzero(~member) / 10, 3))
    like = ~member * shares * np.minimum(ratio, most)

    # Where everyone has their like, the reference's density ratios average 1.
    beyond = member * shares * (1 - most / np.maximum(ratio, most))
    spread = np.sqrt(((like - ~member * shares * like.sum()) ** 2).sum())
    missing = max(1 - like.sum() - beyond.sum() - 3 * spread, 0)
    unmatched, slack = float(min(beyond.sum() + missing, 1)), 0.0
    if unmatched:
        edge = min(np.quantile(ratio[member], 1 - min(missing, 1)), most)
        slack = unmatched * reach(people[member & (ratio >= edge)])

    strata = sorted((_strata(column)[people] for column in columns), key=np.max)
    strata.append(Column.of_numbers("", expected[people]).bins(2 * CUTS))
    like = _raked(like / like.sum(), shares * member, strata)
    values = outcome[people].astype(np.float64)
    residual = values - expected[people]
    return Contrast(
        sample,
        people,
        member,
        np.where(member, shares, -like),
        values,
        residual,
        ratio,
        unmatched,
        slack,
        1.0 if outcome.dtype == bool else float(residual.std()),
    )


def _strata(column: Column) -> Codes:
    """The column's values where most people share theirs, and else bands of it."""
    return column.levels if _is_discrete(column) else column.bins(CUTS)


def _is_discrete(column: Column) -> bool:
    return FEWEST_IN_A_LEVEL * len(column.distinct) <= len(column.ranks)


def _raked(like: Floats, group: Floats, strata: Iterable[Codes]) -> Floats:
    """The reference's weights, rescaled to give each stratum of each column the group's share.

    A learner shrinks small effects towards 0. Over hundreds of branches, what the two fits leave
    adds up to a bias, which exact balance removes.
    """
    fewest = 1 / (like @ like) * LEAST_KEPT
    for cells in strata:
        wanted, held = np.bincount(cells, group), np.bincount(cells, like)
        raked = like * (wanted / np.where(held > 0, held, 1))[cells]
        if (total := raked.sum()) > 0.5 and total**2 / (raked @ raked) >= fewest:
            like = raked / total
    return like


def _density_ratio(log_odds: Floats, member: Members, weights: Floats) -> Floats:
    """How much commoner each person's allowed values are in the group than in the reference."""
    sizes = np.bincount(member, weights)
    # The odds are known up to a constant, which the group's size settles.
    shift = np.log(sizes[1] / sizes[0]) - np.average(log_odds, weights=weights)
    for _ in range(30):
        chance = (1 + np.tanh((log_odds + shift) / 2)) / 2
        step = (sizes[1] - weights @ chance) / (weights @ (chance * (1 - chance)) + 1e-9)
        shift += np.clip(step, -2, 2)
        if abs(step) < 1e-6:
            break
    ratio: Floats = np.exp((log_odds + shift).clip(-30, 30)) * sizes[0] / sizes[1]
    return ratio


def adjusted_gap(found: Contrast, tail: float) -> Bounded:
    value = found.parts.sum()
    margin = found.margin(found.error(found.influence(found.residual)), tail)
    return Bounded(value, value - margin, value + margin)


def adjusted_ratio(found: Contrast, tails: Tails) -> Bounded:
    """The group's mean over that of like people, with Fieller's interval."""
    gap, rate = found.parts.sum(), found.pull @ (found.outcome * found.member)
    of_gap, of_rate = found.influence(found.residual), found.influence(found.outcome * found.member)
    rate_only, gap_only, both = (found.error(it) ** 2 for it in (of_rate, of_gap, of_rate + of_gap))
    mixed = both - rate_only - gap_only
    variance = (1 - RATIOS) ** 2 * rate_only + RATIOS * (1 - RATIOS) * mixed + RATIOS**2 * gap_only
    error, excess = np.sqrt(variance.clip(min=0)), rate - RATIOS * max(rate - gap, 0)
    value = rate / (rate - gap) if rate > gap else nan
    scale = np.maximum(RATIOS, 1)
    # An end between the estimate and 1 can fail a model. Any other can only help to pass it.
    inner = (RATIOS - 1) * excess >= 0
    margins = [found.margin(error / scale, it) * scale for it in (tails.shared, tails.upper)]
    kept = np.flatnonzero(np.abs(excess) <= np.where(inner, *margins))
    if not len(kept):
        return Bounded(value, value * (1 - 1e-3), value * (1 + 1e-3))
    ends = np.append(RATIOS, np.inf)
    return Bounded(value, ends[max(kept[0] - 1, 0)], ends[kept[-1] + 1])


def absolute_gap(
    found: Contrast, columns: Sequence[Column], tails: Tails, thorough: bool
) -> tuple[Bounded, Floats]:
    """The mean of |d|, and the sign of d that shows it best, for each person.

    A comparison that is not ``thorough`` goes to the learner only if a cut shows something.
    """
    net = found.parts.sum()
    error = found.error(found.influence(found.residual))
    # Three kinds of sign share the chance of a wrong lower bound.
    value, low = abs(net), abs(net) - found.margin(error, tails.shared / 2)
    high = abs(net) + found.margin(error, tails.upper)
    signs = np.full(len(found.people), np.sign(net) or 1.0)
    if found.member.sum() >= FEWEST_SEARCHED and columns:
        cut, tried = _best_cut(found, columns)
        gain, error = found.parts @ cut, found.error(found.influence(cut * found.residual))
        surely = gain - found.margin(error, tails.shared / 4 / tried)
        if thorough or surely > 0:
            high = max(
                high, gain + found.margin(error, tails.alone), _by_level(found, columns, tails)
            )
        if surely > max(low, 0):
            value, low, signs = max(value, gain), surely, cut

        if thorough or surely > 0:
            learnt, fitted = _learnt_signs(found, columns)
            gain = found.parts @ learnt
            error = found.error(found.influence(learnt * found.residual))
            if gain > BELIEVED * error:
                # Held-out people understate |d| by the factor by which fitted ones overstate it.
                fitted, margin = max(fitted, gain), found.margin(error, tails.upper)
                # The further apart they are, the more of the pattern was missed.
                high = max(high, fitted + (fitted - gain) + margin)
                low = max(low, gain - found.margin(error, tails.shared / 4))
                if sqrt(gain * fitted) > value and gain > abs(net):
                    value, signs = sqrt(gain * fitted), learnt
    high = max(high, value) + UNSEEN_CANCELLING * (value - abs(net))
    return Bounded(value, max(low, 0), high), signs


def _by_level(found: Contrast, columns: Sequence[Column], tails: Tails) -> float:
    """A bound from above where d differs between a column's many values, and else 0.

    That can show while no one value has the people to show its sign. The root of the mean square
    of d, which is estimated without bias from pairs of people, is at least the mean of |d|.
    """
    varied = [it for it in columns if _is_discrete(it) and len(it.distinct) > CUTS]
    net, bound = found.parts.sum(), 0.0
    for column in varied:
        cells, size = column.levels[found.people], np.abs(found.pull)
        ours, theirs = (np.bincount(cells, size * side) for side in (found.member, ~found.member))
        kept, people = (ours > 0) & (theirs > 0), np.bincount(cells)
        residual = found.residual - net * found.member
        residual -= (np.bincount(cells, size * residual) / (ours + theirs + 1e-300))[cells]
        sums, noise = (np.bincount(cells, (found.pull * residual) ** it)[kept] for it in (1, 2))
        noise *= people[kept] / (people[kept] - 1) / ours[kept]
        square, error = (sums**2 / ours[kept] - noise).sum(), sqrt(2 * noise @ noise)
        if square > normal_bound(tails.alone / len(varied)) * error:
            error = sqrt(error**2 + 4 * square * noise.mean())
            bound = max(bound, sqrt(net**2 + square + normal_bound(tails.upper) * error))
    return bound


def _best_cut(found: Contrast, columns: Sequence[Column]) -> tuple[Floats, int]:
    """The signs on either side of the cut that shows the most, and how many cuts were tried."""
    best, signs, tried = -1.0, np.ones(len(found.people)), 0
    for column in columns:
        cells = column.bins(CUTS)[found.people]
        sums = np.bincount(cells, found.parts)
        # Where the values have no order, each stands against the rest.
        sides = (np.eye if column.numbers is None else np.tri)(len(sums)) * 2 - 1
        gains = sides @ sums
        tried += len(gains)
        if abs(gains[place := np.abs(gains).argmax()]) > best:
            best, signs = abs(gains[place]), sides[place][cells] * (np.sign(gains[place]) or 1)
    return signs, tried


def _learnt_signs(found: Contrast, columns: Sequence[Column]) -> tuple[Floats, float]:
    """Each person's sign of d as learnt on other folds, and what the signs show on their own."""
    sample, people, member = found.sample, found.people, found.member
    # A few matched controls for each member tell nearly as much as the whole reference.
    odds = found.density_ratio * member.sum() / (~member).sum()
    kept = np.where(member, 1.0, np.minimum(CONTROLS_EACH * odds, 1))
    size = np.abs(found.residual)
    used = (uniform_noise(0, "controls", people) < kept) & (size > size.mean() / 10)
    chance = odds / (odds + np.minimum(CONTROLS_EACH * odds, 1))
    target, among = np.zeros(len(sample.weights)), np.zeros(len(sample.weights), dtype=bool)
    target[people], among[people] = found.residual * (member - chance), used
    signs = np.where(
        learn(columns, target, sample.training(among)).scores[:, people] < 0, -1.0, 1.0
    )
    held_out = signs[sample.folds[people], np.arange(len(people))]
    return held_out, float((signs.sum(axis=0) - held_out) @ found.parts / (FOLDS - 1))


def harmed_and_helped(net: Bounded, absolute: Bounded) -> tuple[Bounded, Bounded]:
    """The means of max(-d, 0) and max(d, 0), which are half of |d| - d and of |d| + d."""

    def part(value: Floats, low: Floats, high: Floats) -> Bounded:
        return Bounded(
            (absolute.value + value) / 2,
            np.max([0, low, (absolute.low + low) / 2]),
            np.clip((absolute.high + high) / 2, 0, absolute.high),
        )

    return part(-net.value, -net.high, -net.low), part(*net)
