"""Leakage = 1 - CE(S | A, C) / CE(S | A), with both cross-entropies held out.

The groups are split in two, again and again, and each split is a question with a yes or no answer.
Their cross-entropies add up to that of the attribute. Each is learnt from the allowed variables
first, and the other inputs then go on from there, so only what they add is measured.

A learner that finds nothing gives a narrow interval around 0, whether or not there is something to
find. So the upper end also allows for what a learner with so many people would miss.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import comb, hypot

import numpy as np
from numpy.typing import NDArray

from butfor.learning import Column, Fit, Sample, learn
from butfor.learning.columns import Codes, Floats
from butfor.learning.interactions import price
from butfor.learning.sample import FOLDS
from butfor.stats import Estimate

UNDEFINED = Estimate(None, None, None)
SURE_TO_FIND = 12.0
"""The log likelihood, beyond its price, at which an interaction is found 19 times in 20."""
MOST_UNIQUE_SHARE = 0.25
BEYOND_CHANCE = 3.5


@dataclass(frozen=True)
class Inputs:
    """The columns to learn from."""

    allowed: Sequence[Column]
    others: Sequence[Column]


@dataclass
class Leak:
    """What was learnt about one attribute. Losses and gains are weighted log likelihoods."""

    chances: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)
    """Each group's held-out probability, from the allowed variables and from all."""
    credit: Counter[str] = field(default_factory=Counter)
    shortfall: float = 0.0
    """What the learner lost, in the effects that it found, by having to estimate them."""
    missable: float = 0.0
    """The largest gain that it could have failed to find at all."""
    unlearnt: Counter[str] = field(default_factory=Counter)
    """The most that each input could gain if the effect of each of its values were known."""


def learn_groups(
    sample: Sample, inputs: Inputs, groups: Codes, order: Sequence[int], tail: float
) -> Leak:
    """Predict which group each person is in. Neighbours in ``order`` are told apart last."""
    leak = Leak()
    sizes = np.bincount(groups, sample.weights)
    columns = [*inputs.allowed, *inputs.others]
    findable = (price(comb(len(columns), 2)) + SURE_TO_FIND) * FOLDS / (FOLDS - 1)

    def split(members: Sequence[int], before: Floats, after: Floats) -> None:
        if len(members) == 1:
            leak.chances[members[0]] = before, after
            return
        running = np.cumsum(sizes[list(members)])
        cut = 1 + int(np.abs(running[:-1] - running[-1] / 2).argmin())
        among, answer = np.isin(groups, members), np.isin(groups, members[:cut])
        training, weights = sample.training(among), sample.weights * among
        first = learn(inputs.allowed, answer, training)
        second = learn(columns, answer, training, start=first) if inputs.others else first
        without, with_others = _chances(first), _chances(second)
        gains = _loss(without, answer) - _loss(with_others, answer)
        # Fitted people flatter a model by as much as held-out people sell it short.
        optimism = (training * gains).sum() / (FOLDS - 1) - weights @ sample.held_out(gains)
        without, with_others = sample.held_out(without), sample.held_out(with_others)
        at_stake = float(weights @ _loss(without, answer))
        typical_weight = float(weights @ weights / weights.sum())
        leak.credit.update(second.credit)
        leak.shortfall += max(optimism / 2, 0)
        leak.missable = hypot(leak.missable, min(findable * typical_weight, at_stake))
        for name, share in _unlearnt(inputs.others, weights, answer, without, tail):
            leak.unlearnt[name] += min(share * weights.sum(), at_stake)
        split(members[:cut], before * without, after * with_others)
        split(members[cut:], before * (1 - without), after * (1 - with_others))

    split(order, np.ones(len(groups)), np.ones(len(groups)))
    return leak


def attribute_leakage(
    sample: Sample, leak: Leak, groups: Codes, tail: float
) -> tuple[Estimate, float, tuple[str, ...]]:
    """The leakage, the share that the allowed variables explain, and the inputs too varied to learn."""
    before, after = np.zeros((2, len(groups)))
    for group, (without, with_others) in leak.chances.items():
        members = groups == group
        before[members], after[members] = -np.log(without[members]), -np.log(with_others[members])
    at_stake = float(sample.weights @ before)
    found = _share_removed(sample, before, after, tail)
    assert found.value is not None and found.low is not None and found.high is not None
    margin = hypot(found.high - found.value, leak.missable / at_stake)
    high = max(found.value + leak.shortfall / at_stake, 0) + margin
    bounds = {name: most / at_stake for name, most in leak.unlearnt.most_common()}
    # An input that the learner did make use of is bounded by what the learner found.
    too_varied = tuple(
        name for name, most in bounds.items() if most > high > 0 >= found.low - most / 2
    )
    high = max([high, *(bounds[name] for name in too_varied)])
    sizes = np.bincount(groups, sample.weights)[list(leak.chances)]
    explained = 1 - at_stake / float(-sizes @ np.log(sizes / sizes.sum()))
    return _within_range(found.value, found.low, high), max(explained, 0.0), too_varied


def group_leakage(sample: Sample, leak: Leak, groups: Codes, group: int, tail: float) -> Estimate:
    """The leakage about being in this group or not. Its upper end allows only for sampling."""
    known = np.isin(groups, list(leak.chances))
    before, after = (known * _loss(chance, groups == group) for chance in leak.chances[group])
    found = _share_removed(sample, before, after, tail)
    assert found.value is not None and found.low is not None and found.high is not None
    return _within_range(found.value, found.low, found.high)


def _share_removed(sample: Sample, before: Floats, after: Floats, tail: float) -> Estimate:
    total = sample.weights @ before
    left = sample.weights @ after / total
    return sample.estimate(1 - left, (left * before - after) / total, tail)


def _within_range(*numbers: float) -> Estimate:
    return Estimate(*(float(min(max(number, 0), 1)) for number in numbers))


def _chances(fit: Fit) -> Floats:
    """Probabilities, kept from a certainty that so few people could not justify."""
    surest = np.log(10.0 * fit.scores.shape[1])
    chances: Floats = 1 / (1 + np.exp(-fit.scores.clip(-surest, surest)))
    return chances


def _loss(chance: Floats, answer: NDArray[np.bool_]) -> Floats:
    return -np.log(np.where(answer, chance, 1 - chance).clip(min=1e-300))


def _unlearnt(
    columns: Sequence[Column],
    weights: Floats,
    answer: NDArray[np.bool_],
    chance: Floats,
    tail: float,
) -> Iterator[tuple[str, float]]:
    """For each input with many values, an upper bound on its gain per person.

    With three people to a postcode no learner can tell which postcodes matter, but it still shows
    that they do: the errors of people who share one agree. Their correlation bounds the gain.
    """
    from scipy.special import ndtri

    variance = weights * chance * (1 - chance)
    errors = weights * (answer - chance)
    for column in columns:
        if len(column.distinct) <= 8 or column.derived or not column.levels.any():
            if column.numbers is None and len(column.distinct) > 8:
                yield column.name, np.inf
            continue
        people = np.bincount(column.ranks, weights > 0)
        shared = people > 1
        total, squares, spread, spread_squares = (
            np.bincount(column.ranks, values)[shared]
            for values in (errors, errors**2, variance, variance**2)
        )
        # Every value counts about equally, however many hold it.
        scale = 1 / (people[shared] * variance.sum() / people.sum())
        noise, noise_squares = (
            np.bincount(column.ranks, (weights * variance) ** power)[shared] for power in (1, 2)
        )
        agreement = scale @ (total**2 - squares)
        error = np.sqrt(2 * scale**2 @ (noise**2 - noise_squares))
        if column.numbers is None:
            unique = 1 - people[shared].sum() / people.sum()
            if unique > MOST_UNIQUE_SHARE and len(weights) < 2 * np.count_nonzero(weights):
                yield column.name, np.inf
                continue
        elif agreement <= BEYOND_CHANCE * error:
            continue  # nothing says that these numbers are codes
        pairs = scale @ (spread**2 - spread_squares)
        effect = max(agreement - ndtri(tail) * error, 0) / pairs if pairs > 0 else np.inf
        yield column.name, effect * variance.sum() / weights.sum() / 2
