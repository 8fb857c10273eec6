"""Search a linear model. Each variable adds a term of its own, so a box's bounds are exact."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf

import numpy as np

from butfor.arrays import Floats
from butfor.proof.budget import Budget, Unsettled
from butfor.proof.constraints import LinearConstraints, Step
from butfor.proof.intervals import listed_coordinates
from butfor.proof.value_sets import Pairs, ValueSet
from butfor.whitebox import Linear, WhiteBox
from butfor.whitebox.evaluating import terms as axis_terms

BOXES_PER_STEP = 200
FEW_VALUES = 128
OWN_ROUNDING = 2.0**-50


@dataclass(frozen=True)
class Terms:
    """A variable adds these to the raw scores, at each end of its run and at each listed value."""

    values: Floats
    """Shape (points, outputs)."""
    size: float
    """The most that the magnitudes of its columns' terms add up to."""


def terms_of(white_box: WhiteBox, linear: Linear, values: ValueSet) -> Terms:
    ends = [] if values.numbers is None else [values.numbers.low, values.numbers.high]
    added = np.zeros((len(ends) + len(values.listed), len(linear.base)))
    sizes = np.zeros_like(added)
    for index, axis in enumerate(white_box.axes):
        if axis.name in values.dtypes and axis.name in white_box.reads:
            term = axis_terms(
                linear, index, np.append(ends, listed_coordinates(white_box, index, values))
            )
            added, sizes = added + term, sizes + np.abs(term)
    return Terms(added, float(sizes.max()))


def widest_cells(
    white_box: WhiteBox, linear: Linear, pairs: Pairs, constraints: LinearConstraints
) -> Iterator[Step]:
    """The shared variables cancel, so each sensitive one just goes to its extreme."""
    sets, terms = list(pairs.sets), [terms_of(white_box, linear, values) for values in pairs.sets]
    total, first_ahead = 0.0, len(sets) - len(pairs.ahead)
    for place in range(len(pairs.shared), len(sets)):
        values = sets[place]
        adds = (
            terms[place].values
            @ (constraints.behind if place < first_ahead else constraints.ahead)[0]
        )
        ends = [] if (run := values.numbers) is None else [run.low, run.high]
        points = [values.only(run and run.between(end, end)) for end in ends]
        points += [values.only(listed=[value]) for value in values.listed]
        sets[place], total = points[adds.argmax()], total + float(adds.max())
    if not _cannot_gain(white_box, linear, pairs, constraints):
        total += 2 * _rounding(linear, terms)
    else:
        total = min(0.0, total + 2 * _rounding(linear, terms))
    yield Step([pairs.narrowed(sets)], total)


def flip_cells(
    white_box: WhiteBox,
    linear: Linear,
    starts: Iterable[Pairs],
    constraints_under: Callable[[float], LinearConstraints],
    budget: Budget,
) -> Iterator[Step]:
    """Bisect each of ``starts`` in turn, for cells that may hold a flip. The last holds the others.

    ``constraints_under`` gives the constraints where no raw score is above a number. A cell that
    the real model does not confirm is bisected further, until it is a point or lost in rounding.
    """
    cells: list[Pairs] = []
    visited, blurred, terms_in = 0, False, cache(partial(terms_of, white_box, linear))
    for start in starts:
        terms = list(map(terms_in, start.sets))
        stack, blurred = [_Box.of(linear, start, terms, constraints_under)], False
        while stack:
            budget.check()
            box, visited = stack.pop(), visited + 1
            if min(box.slack) < 0 or _cannot_gain(white_box, linear, box.pairs, box.constraints):
                continue
            place = box.widest()
            narrow = box.spread.sum() <= box.rounding
            if place is None or narrow or box.is_inside:
                cells.append(box.pairs)
            if place is not None and narrow and box.pairs.sets[place].count() > FEW_VALUES:
                blurred = True
            elif place is not None:
                halves = [
                    box.with_values(white_box, linear, place, half, constraints_under)
                    for half in box.pairs.sets[place].halves()
                ]
                # The half that is more evenly about the cut goes first.
                stack += sorted(halves, key=lambda half: (sorted(half.slack[1:]), half.slack[0]))
            if visited % BOXES_PER_STEP == 0 or (cells and visited < BOXES_PER_STEP):
                yield Step(cells, inf)
                cells = []
        yield Step(cells, inf)
        cells = []
    if blurred:
        raise Unsettled(
            "Some people are so near a change of decision that rounding could go either way.",
            "Narrow the spec's `domains`, or list the values that the inputs take.",
        )


@dataclass(frozen=True)
class _Box:
    pairs: Pairs
    terms: list[Terms]
    constraints: LinearConstraints
    rounding: float
    slack: list[float]
    """How far each constraint's highest value is over its lower bound."""
    is_inside: bool
    """Whether every pair meets the constraints."""
    spread: Floats
    """How far each value set can move an constraint."""

    @staticmethod
    def of(
        linear: Linear,
        pairs: Pairs,
        terms: list[Terms],
        constraints_under: Callable[[float], LinearConstraints],
    ) -> "_Box":
        starts = np.cumsum([0, *(len(term.values) for term in terms)])
        values, rounding = np.concatenate([term.values for term in terms]), _rounding(linear, terms)
        shared, behind = len(pairs.shared), len(pairs.shared) + len(pairs.behind)
        tops = np.maximum.reduceat(values.max(axis=1), starts[:-1])
        highest = tops[:shared].sum() + max(tops[shared:behind].sum(), tops[behind:].sum())
        constraints = constraints_under(float(highest + linear.base.max()) + rounding)
        weights = (constraints.behind + constraints.ahead, constraints.behind, constraints.ahead)
        parts = np.split(values, starts[[shared, behind]])
        adds = np.concatenate(
            [part @ weight.T for part, weight in zip(parts, weights, strict=True)]
        )
        most, least = (ufunc.reduceat(adds, starts[:-1]) for ufunc in (np.maximum, np.minimum))
        lower_bounds = constraints.loosened(rounding) - weights[0] @ linear.base
        slack, inside = (
            most.sum(axis=0) - lower_bounds,
            bool((least.sum(axis=0) >= lower_bounds).all()),
        )
        return _Box(
            pairs, terms, constraints, rounding, slack.tolist(), inside, (most - least).max(axis=1)
        )

    def with_values(
        self,
        white_box: WhiteBox,
        linear: Linear,
        place: int,
        values: ValueSet,
        constraints_under: Callable[[float], LinearConstraints],
    ) -> "_Box":
        sets, terms = list(self.pairs.sets), list(self.terms)
        sets[place], terms[place] = values, terms_of(white_box, linear, values)
        return _Box.of(linear, self.pairs.narrowed(sets), terms, constraints_under)

    def widest(self) -> int | None:
        """Choose the variable to split. Small sensitive ones go first, to drop equal values."""
        sets = self.pairs.sets
        for place in range(len(self.pairs.shared), len(sets)):
            if self.spread[place] > 0 and sets[place].count() <= FEW_VALUES:
                return place
        if self.spread.any():
            return int(self.spread.argmax())
        # Equal terms of different values may still round differently.
        unlike = (n for n, values in enumerate(sets) if self.terms[n].size and values.count() > 1)
        return next(unlike, None)


def _rounding(linear: Linear, terms: list[Terms]) -> float:
    size = sum(term.size for term in terms) + float(np.abs(linear.base).max())
    return linear.rounding + (linear.relative_rounding + OWN_ROUNDING * len(terms)) * size


def _cannot_gain(
    white_box: WhiteBox, linear: Linear, pairs: Pairs, constraints: LinearConstraints
) -> bool:
    """Whether the real score cannot favour the one ahead, however it is rounded.

    That holds if each sensitive column is the same for both, or has no effect, or is a number whose
    own term cannot be better: rounding never reverses an order.
    """
    for behind, ahead in zip(pairs.behind, pairs.ahead, strict=True):
        if behind.count() == ahead.count() == 1 and behind.each() == ahead.each():
            continue
        for column in behind.dtypes:
            index = next((n for n, axis in enumerate(white_box.axes) if axis.name == column), None)
            if index is None or column not in white_box.reads:
                continue
            alone = [_column_of(values, column) for values in (behind, ahead)]
            missing = any((None,) in values.listed for values in alone)
            if (
                white_box.axes[index].categories is not None
                or missing
                or not constraints.needs_gain
            ):
                return False
            least, most = (
                terms_of(white_box, linear, values).values @ constraints.ahead[0]
                for values in alone
            )
            if most.max() > least.min():
                return False
    return True


def _column_of(values: ValueSet, column: str) -> ValueSet:
    place = list(values.dtypes).index(column)
    listed = tuple((value[place],) for value in values.listed)
    return replace(values, dtypes={column: values.dtypes[column]}, listed=listed)
