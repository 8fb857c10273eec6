"""The widest gap between any two groups, with an interval that holds for all pairs at once.

Every pair is compared, because a gap to one reference group can hide a wider one between two
others. The chance of error is shared out between the pairs (Bonferroni). A score interval is too
narrow for a tiny group (one lucky person could fail a model), so each pair's interval is put
together from the two groups' exact bounds instead. For large groups the two agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from butfor.groups.breakdowns import Breakdown
from butfor.groups.measures import Measures
from butfor.stats.comparisons import Bounded, Sample, combined_difference, combined_ratio
from butfor.stats.rate import clopper_pearson

PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Pair:
    """Two groups on one metric. The gap is ``ahead - behind``, or ``1 - behind / ahead``."""

    breakdown: Breakdown
    column: int
    behind: int
    ahead: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Widest:
    """The widest true gap lies between ``surest.low`` and ``worst.high``."""

    observed: Pair
    surest: Pair
    worst: Pair


def widest_gap(
    measures: Measures,
    comparisons: Sequence[tuple[Breakdown, int]],
    confidence: float,
    *,
    as_ratio: bool = False,
    more_people: float = 1,
) -> Widest | None:
    """Over the defined rates of each (breakdown, column); None if no two can be compared.

    ``more_people`` multiplies every group's size, to see what a larger sample would show.
    """
    defined = [it.rows[~np.isnan(measures.value[it.rows, column])] for it, column in comparisons]
    pairs = sum(len(rows) * (len(rows) - 1) // 2 for rows in defined)
    found: list[list[Pair]] = []
    for (breakdown, column), candidates in zip(comparisons, defined, strict=True):
        if len(candidates) < 2:
            continue
        rows = candidates[_two_of_each(measures.sample(candidates, column))]
        share, size = measures.sample(rows, column)
        bounds = clopper_pearson(share, size * more_people, (1 - confidence) / 2 / pairs)
        every = Bounded(share, *bounds)
        for some in np.array_split(np.arange(len(rows)), -(-(len(rows) ** 2) // PAIRS_AT_ONCE)):
            gap = _gaps(every, some, as_ratio)
            places = (np.unravel_index(np.argmax(end), end.shape) for end in gap)
            found.append(
                [
                    Pair(breakdown, column, rows[some[at[0]]], rows[at[1]], *(it[at] for it in gap))
                    for at in places
                ]
            )
    if not found:
        return None
    observed, surest, worst = zip(*found, strict=True)
    return Widest(
        max(observed, key=lambda pair: pair.value),
        max(surest, key=lambda pair: pair.low),
        max(worst, key=lambda pair: pair.high),
    )


def _two_of_each(sample: Sample) -> NDArray[np.intp]:
    """Many groups are small ones, whose counts repeat. A third with the same makes no new pair."""
    counts = sample.share + 1j * sample.size
    first, last = (np.unique(it, return_index=True)[1] for it in (counts, counts[::-1]))
    return np.union1d(first, len(counts) - 1 - last)


def _gaps(every: Bounded, some: NDArray[np.intp], as_ratio: bool) -> Bounded:
    """How far each of ``some`` groups (rows) is behind each group (columns)."""
    behind = Bounded(*(array[some, None] for array in every))
    if as_ratio:
        ratio = combined_ratio(behind, every)
        # Two rates of 0 have no ratio, and an interval that spans everything.
        value = np.where(np.isnan(ratio.value), -np.inf, 1 - ratio.value)
        gap = Bounded(value, 1 - ratio.high, 1 - ratio.low)
    else:
        gap = combined_difference(every, behind)
    for array in gap:
        array[np.arange(len(some)), some] = -np.inf
    return gap
