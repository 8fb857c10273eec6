"""Describe one dimension of the search: where to look along a variable, and what is ordinary."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import floor, inf, isfinite, log10
from typing import Any

import numpy as np
import pandas as pd

from butfor.arrays import Floats
from butfor.population import Attribute, Domain, Variable, in_order
from butfor.tables import distinct_rows, numpy_dtype

# Past this, neighbouring whole numbers are the same float.
LARGEST_WHOLE = 2.0**53
# Leaves room to add and subtract ends without overflow.
LARGEST_FRACTION = 1e300
# The width that is searched where neither the spec nor any data gives one.
ASSUMED_WIDTH = 1_000.0
MOST_DIGITS = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchDimension(Variable):
    """The search moves along this variable. A category's range is that of its encoded levels."""

    missing: bool
    seen: Floats
    """These are the values in the data, in order. There are none without data."""
    usual: tuple[float, float]
    """Most of the search goes here: to the declared range, or else the observed one."""
    ordinary: float
    """A witness is simplified toward this value."""
    coded: bool = False
    """This says that the numbers may be codes, so that those not in the data may mean nothing."""
    only_seen: bool = False
    marks: tuple[float, ...] = ()
    """These are the edges of declared bins."""

    @property
    def width(self) -> float:
        return self.usual[1] - self.usual[0]

    @property
    def count(self) -> float:
        """Count the values that ``at`` gives."""
        if self._draws_seen:
            return len(self.seen)
        return self.width + 1 if self.whole and isfinite(self.width) else inf

    @property
    def _draws_seen(self) -> bool:
        return self.only_seen or (self.coded and len(self.seen) > self.width / 2)

    @cached_property
    def edges(self) -> Floats:
        """List the values at which hand-written code most often goes wrong."""
        low, high = self.usual
        values = [low, high]
        if self.levels is None:
            step, reach = 1 if self.whole else self.width / 1e6, self.width or 1
            beyond = [end + sign * far for end, sign in ((low, -1), (high, 1)) for far in
                      (step, reach / 10, reach, 3 * reach)]  # fmt: skip
            values = [*values * 4, *beyond, low + step, high - step, 0, *self.marks]
            values += [*self.seen[:1], *self.seen[-1:]]
        gaps = [np.nan] * (self.missing * max(1, len(values) // 4))
        return self.valid(np.array([*values, *gaps], dtype=np.float64))

    def valid(self, values: Floats) -> Floats:
        """Give the nearest values that the variable can take."""
        if not self.missing:
            values = np.where(np.isnan(values), self.ordinary, values)
        return self.nearest_seen(values) if self.only_seen else self.nearest(values)

    def nearest_seen(self, values: Floats | float) -> Floats:
        halfway = self.seen[1:] / 2 + self.seen[:-1] / 2
        return np.where(np.isnan(values), np.nan, self.seen[np.searchsorted(halfway, values)])

    def kept_to_range(self) -> "SearchDimension":
        low, high = float(self.seen[0]), float(self.seen[-1])
        ordinary = min(max(self.ordinary, low), high)
        return replace(self, low=low, high=high, usual=(low, high), ordinary=ordinary)

    def kept_to_seen(self) -> "SearchDimension":
        ordinary = float(self.nearest_seen(self.ordinary))
        return replace(self.kept_to_range(), only_seen=True, ordinary=ordinary)

    def at(self, shares: Floats) -> Floats:
        """Spread numbers from 0 to 1 evenly over the usual range."""
        if self._draws_seen:
            return self.seen.take((shares * len(self.seen)).astype(np.intp), mode="clip")
        if self.whole:
            return self.usual[0] + np.floor(shares * (self.width + 1))
        return self.usual[0] + shares * self.width

    def simpler(self, value: float) -> Floats:
        """List values to try in place of this one, the simplest first and the value itself last."""
        ladder = [self.ordinary]
        if self.levels is None and isfinite(value) and value != self.ordinary:
            ladder += self._rounder(value)
        steps = self.valid(np.array(ladder))
        if self.coded and value in self.seen:
            steps = self.nearest_seen(steps)
        steps = pd.unique(np.append(steps, value))
        last = np.isnan(steps) if np.isnan(value) else steps == value
        return np.asarray(steps[: last.argmax() + 1])

    def _rounder(self, value: float) -> list[float]:
        """List round numbers from the ordinary value to just past this one.

        Down to about a tenth of the range, nearer is simpler, so that a witness ends at the number
        where a rule starts. Below that, fewer digits are.
        """
        start, away = self.ordinary, np.sign(value - self.ordinary)
        size = floor(log10(max(abs(value), abs(start))))
        last = 0 if self.whole else MOST_DIGITS - size
        plain = min(-floor(log10(self.width / 3 or 1)), last)
        coarse: list[float] = []
        fine: list[float] = []
        for digits in range(min(-size, plain), last + 1):
            near = value - away * 10.0**-digits * np.arange(9, -2, -1)
            rounded = [round(number, digits) for number in near.tolist()]
            rounded = [number for number in rounded if (number - start) * away > 0]
            if digits < plain:
                coarse += [number for number in rounded if (value - number) * away > 0]
            else:
                (coarse if digits == plain else fine).extend(rounded)
                if round(value, digits) == value:
                    break
        return sorted(coarse, key=lambda number: number * away) + fine


@dataclass(frozen=True, eq=False, kw_only=True)
class JointDimension(SearchDimension):
    """Several columns store this category, as they do a one-hot attribute."""

    stored: pd.DataFrame
    """These are the columns' values at each level."""

    def encode(self, frame: pd.DataFrame) -> Floats:
        both = pd.concat([self.stored.astype(object), frame[self.stored.columns].astype(object)])
        # Levels come first and are distinct, so each is numbered by its place.
        kinds = distinct_rows(both)[1][len(self.stored) :]
        return np.where(kinds < len(self.stored), kinds, np.nan)

    def columns(self, numbers: Floats) -> dict[str, Any]:
        return {part.name: part.columns(numbers)[part.name] for part in self._parts}

    @cached_property
    def _parts(self) -> list[Variable]:
        return [Variable(str(name), it.dtype, tuple(it)) for name, it in self.stored.items()]


def column_dimension(
    domain: Domain, real: pd.DataFrame | None, marks: tuple[float, ...]
) -> SearchDimension:
    """Make the dimension of one column. ``real`` is a sample of the data, if there is any."""
    if domain.values is not None:
        return _category_dimension(SearchDimension, domain, domain.values, real)
    seen = np.empty(0)
    if domain.seen is not None and real is not None:
        known = domain.seen.counts or [
            domain.seen.low,
            domain.seen.high,
            *real[domain.name].dropna(),
        ]
        seen = np.unique(np.array(list(known), dtype=np.float64))
        seen = seen[np.isfinite(seen)]
    low, high = _limits(domain)
    usual = _usual(domain, seen)
    usual = (min(max(usual[0], low), high), max(min(usual[1], high), low))
    dimension = SearchDimension.of(
        domain, low=low, high=high, missing=domain.missing, seen=seen, usual=usual, ordinary=0.0,
        coded=domain.kind == "codes" and len(seen) > 0, marks=marks,
    )  # fmt: skip
    numbers = np.empty(0) if real is None else dimension.encode(real)
    if len(numbers := np.sort(numbers[np.isfinite(numbers)])):
        middle = numbers[len(numbers) // 2]
    else:
        middle = sum(usual) / 2
    if not dimension.coded and dimension.width:
        middle = round(float(middle), 2 - floor(log10(min(dimension.width, abs(middle) or inf))))
    return replace(dimension, ordinary=float(dimension.valid(np.array([middle]))[0]))


def attribute_dimension(
    attribute: Attribute, domain: Domain, real: pd.DataFrame | None
) -> SearchDimension:
    """Make the dimension of a sensitive attribute. ``domain`` is that of its first column."""
    stored = attribute.stored
    if stored.shape[1] > 1:
        # Columns that change together take the twins' values, and those of real people.
        if real is not None:
            stored = pd.concat([stored, real[stored.columns]]).drop_duplicates(ignore_index=True)
        joint = replace(domain, name=attribute.name, missing=False)
        return _category_dimension(JointDimension, joint, tuple(stored.index), real, stored=stored)
    if attribute.complete:
        as_stored = replace(domain, dtype=stored.dtypes.iloc[0])
        return _category_dimension(SearchDimension, as_stored, attribute.values, real)
    # Twins stay on the grid, but the person can stand anywhere between its points.
    spanned = replace(domain, low=attribute.values[0], high=attribute.values[-1])
    return column_dimension(spanned, real, attribute.grouping.edges)


def sampled_domain(column: pd.Series) -> Domain:
    """Make a stand-in for the domain of an identifier, such as a name or a 64-bit hash."""
    values = in_order(column.dropna().tolist(), column.dtype)
    return Domain(
        str(column.name), column.dtype, "category", values, -inf, inf, column.hasnans, None
    )


def _category_dimension(
    kind: type[SearchDimension],
    domain: Domain,
    levels: tuple[Any, ...],
    real: pd.DataFrame | None,
    **more: Any,
) -> SearchDimension:
    # A column that is always missing has no levels; its one value is NaN.
    last = len(levels) - 1.0 if levels else np.nan
    dimension = kind(
        domain.name, domain.dtype, levels, low=0, high=last, whole=True, missing=domain.missing,
        seen=np.empty(0), usual=(0, last), ordinary=min(last, 0), **more,
    )  # fmt: skip
    if real is None:
        return dimension
    codes = dimension.encode(real)
    seen, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return (
        replace(dimension, seen=seen, ordinary=float(seen[counts.argmax()]))
        if len(seen)
        else dimension
    )


def _limits(domain: Domain) -> tuple[float, float]:
    """Move the domain's ends inward to numbers that both the column and a point can hold."""
    variable, stored = Variable.of(domain), numpy_dtype(domain.dtype)
    if stored.kind in "iu":
        return max(variable.low, -LARGEST_WHOLE), min(variable.high, LARGEST_WHOLE)
    largest = min(float(np.finfo(stored).max), LARGEST_FRACTION)
    ends = np.clip([variable.low, variable.high], -largest, largest)
    held = ends.astype(stored)
    outside = np.array([held[0] < ends[0], held[1] > ends[1]])
    low, high = np.where(outside, np.nextafter(held, held[::-1]), held).tolist()
    return low, high


def _usual(domain: Domain, seen: Floats) -> tuple[float, float]:
    low, high = domain.low, domain.high
    if len(seen):
        return low if isfinite(low) else seen[0], high if isfinite(high) else seen[-1]
    if not isfinite(low):
        low = min(high, ASSUMED_WIDTH / 2) - ASSUMED_WIDTH
    return low, high if isfinite(high) else low + max(ASSUMED_WIDTH, abs(low))
