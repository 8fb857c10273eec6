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
    """What a span can add to the raw scores: at each end of its run, and for each listed value."""

    values: Floats
    """Shape (points, outputs)."""
    size: float
    """The most that the magnitudes of its columns' terms add up to."""


def terms_of(form: WhiteBox, linear: Linear, span: ValueSet) -> Terms:
    ends = [] if span.numbers is None else [span.numbers.low, span.numbers.high]
    values = np.zeros((len(ends) + len(span.listed), len(linear.base)))
    sizes = np.zeros_like(values)
    for index, axis in enumerate(form.axes):
        if axis.name in span.dtypes and axis.name in form.reads:
            term = axis_terms(linear, index, np.append(ends, listed_coordinates(form, index, span)))
            values, sizes = values + term, sizes + np.abs(term)
    return Terms(values, float(sizes.max()))


def widest_cells(
    form: WhiteBox, linear: Linear, pairs: Pairs, aims: LinearConstraints
) -> Iterator[Step]:
    """The shared variables cancel, so each sensitive one just goes to its extreme."""
    spans, terms = list(pairs.spans), [terms_of(form, linear, span) for span in pairs.spans]
    total, first_ahead = 0.0, len(spans) - len(pairs.ahead)
    for place in range(len(pairs.shared), len(spans)):
        span = spans[place]
        adds = terms[place].values @ (aims.behind if place < first_ahead else aims.ahead)[0]
        ends = [] if (run := span.numbers) is None else [run.low, run.high]
        points = [span.only(run and run.between(end, end)) for end in ends]
        points += [span.only(listed=[value]) for value in span.listed]
        spans[place], total = points[adds.argmax()], total + float(adds.max())
    if not _cannot_gain(form, linear, pairs, aims):
        total += 2 * _rounding(linear, terms)
    else:
        total = min(0.0, total + 2 * _rounding(linear, terms))
    yield Step([pairs.narrowed(spans)], total)


def flip_cells(
    form: WhiteBox,
    linear: Linear,
    starts: Iterable[Pairs],
    aims_under: Callable[[float], LinearConstraints],
    budget: Budget,
) -> Iterator[Step]:
    """Bisect each of ``starts`` in turn, for cells that may hold a flip. The last holds the others.

    ``aims_under`` gives the aims where no raw score is above a number. A cell that the real model
    does not confirm is bisected further, until it is one point or is lost in rounding.
    """
    cells: list[Pairs] = []
    visited, blurred, terms_in = 0, False, cache(partial(terms_of, form, linear))
    for start in starts:
        terms = list(map(terms_in, start.spans))
        stack, blurred = [_Box.of(linear, start, terms, aims_under)], False
        while stack:
            budget.check()
            box, visited = stack.pop(), visited + 1
            if min(box.slack) < 0 or _cannot_gain(form, linear, box.pairs, box.aims):
                continue
            place = box.widest()
            narrow = box.spread.sum() <= box.rounding
            if place is None or narrow or box.is_inside:
                cells.append(box.pairs)
            if place is not None and narrow and box.pairs.spans[place].count() > FEW_VALUES:
                blurred = True
            elif place is not None:
                halves = [
                    box.with_span(form, linear, place, half, aims_under)
                    for half in box.pairs.spans[place].halves()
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
    aims: LinearConstraints
    rounding: float
    slack: list[float]
    """How far each aim's highest value is over its floor."""
    is_inside: bool
    """Whether every pair meets the aims."""
    spread: Floats
    """How far each span can move an aim."""

    @staticmethod
    def of(
        linear: Linear,
        pairs: Pairs,
        terms: list[Terms],
        aims_under: Callable[[float], LinearConstraints],
    ) -> "_Box":
        starts = np.cumsum([0, *(len(term.values) for term in terms)])
        values, rounding = np.concatenate([term.values for term in terms]), _rounding(linear, terms)
        shared, behind = len(pairs.shared), len(pairs.shared) + len(pairs.behind)
        tops = np.maximum.reduceat(values.max(axis=1), starts[:-1])
        highest = tops[:shared].sum() + max(tops[shared:behind].sum(), tops[behind:].sum())
        aims = aims_under(float(highest + linear.base.max()) + rounding)
        weights = (aims.behind + aims.ahead, aims.behind, aims.ahead)
        parts = np.split(values, starts[[shared, behind]])
        adds = np.concatenate(
            [part @ weight.T for part, weight in zip(parts, weights, strict=True)]
        )
        most, least = (ufunc.reduceat(adds, starts[:-1]) for ufunc in (np.maximum, np.minimum))
        floors = aims.loosened(rounding) - weights[0] @ linear.base
        slack, inside = most.sum(axis=0) - floors, bool((least.sum(axis=0) >= floors).all())
        return _Box(
            pairs, terms, aims, rounding, slack.tolist(), inside, (most - least).max(axis=1)
        )

    def with_span(
        self,
        form: WhiteBox,
        linear: Linear,
        place: int,
        span: ValueSet,
        aims_under: Callable[[float], LinearConstraints],
    ) -> "_Box":
        spans, terms = list(self.pairs.spans), list(self.terms)
        spans[place], terms[place] = span, terms_of(form, linear, span)
        return _Box.of(linear, self.pairs.narrowed(spans), terms, aims_under)

    def widest(self) -> int | None:
        """The span to split. Sensitive ones that can be counted go first, to drop equal values."""
        spans = self.pairs.spans
        for place in range(len(self.pairs.shared), len(spans)):
            if self.spread[place] > 0 and spans[place].count() <= FEW_VALUES:
                return place
        if self.spread.any():
            return int(self.spread.argmax())
        # Equal terms of different values may still round differently.
        unlike = (n for n, span in enumerate(spans) if self.terms[n].size and span.count() > 1)
        return next(unlike, None)


def _rounding(linear: Linear, terms: list[Terms]) -> float:
    size = sum(term.size for term in terms) + float(np.abs(linear.base).max())
    return linear.rounding + (linear.relative_rounding + OWN_ROUNDING * len(terms)) * size


def _cannot_gain(form: WhiteBox, linear: Linear, pairs: Pairs, aims: LinearConstraints) -> bool:
    """Whether the real score cannot favour the one ahead, however it is rounded.

    That holds if each sensitive column is the same for both, or has no effect, or is a number whose
    own term cannot be better: rounding never reverses an order.
    """
    for behind, ahead in zip(pairs.behind, pairs.ahead, strict=True):
        if behind.count() == ahead.count() == 1 and behind.each() == ahead.each():
            continue
        for column in behind.dtypes:
            index = next((n for n, axis in enumerate(form.axes) if axis.name == column), None)
            if index is None or column not in form.reads:
                continue
            alone = [_column_of(span, column) for span in (behind, ahead)]
            missing = any((None,) in span.listed for span in alone)
            if form.axes[index].categories is not None or missing or not aims.needs_gain:
                return False
            least, most = (terms_of(form, linear, span).values @ aims.ahead[0] for span in alone)
            if most.max() > least.min():
                return False
    return True


def _column_of(span: ValueSet, column: str) -> ValueSet:
    place = list(span.dtypes).index(column)
    listed = tuple((value[place],) for value in span.listed)
    return replace(span, dtypes={column: span.dtypes[column]}, listed=listed)
