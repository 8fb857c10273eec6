"""One variable of a generated person, as a number that can be drawn, moved and rounded."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor, inf, isfinite, log10
from typing import Any

import numpy as np
import pandas as pd

from butfor.arrays import Codes, Floats
from butfor.population import Attribute, Domain
from butfor.population.domains import in_order
from butfor.population.grouping import places
from butfor.tables.distinct import distinct_rows

# Past this, neighbouring whole numbers are the same float.
LARGEST_WHOLE = 2.0**53
# Leaves room to add and subtract ends without overflow.
LARGEST_FRACTION = 1e300
# The width that is searched where neither the spec nor any data gives one.
ASSUMED_WIDTH = 1_000.0
MOST_DIGITS = 12


@dataclass(frozen=True, eq=False)
class SearchDimension:
    """A number stands for itself, a category for its place among the levels, NaN for missing."""

    name: str
    dtype: Any
    levels: pd.DataFrame | None
    """For a category, a row for each value, in the column or columns that store it."""
    low: float
    high: float
    whole: bool
    missing: bool
    seen: Floats
    """The values in the data, in order. Empty without data."""
    usual: tuple[float, float]
    """Where most of the search goes: the declared range, or else the observed one."""
    ordinary: float
    """What a witness is simplified toward."""
    coded: bool = False
    """Whole numbers that may be codes, so that those not in the data may mean nothing."""
    only_seen: bool = False
    marks: tuple[float, ...] = ()
    """The edges of declared bins."""

    @property
    def width(self) -> float:
        return self.usual[1] - self.usual[0]

    @property
    def count(self) -> float:
        """How many values ``at`` gives."""
        if self._draws_seen:
            return len(self.seen)
        return self.width + 1 if self.whole and isfinite(self.width) else inf

    @property
    def _draws_seen(self) -> bool:
        return self.only_seen or (self.coded and len(self.seen) > self.width / 2)

    @cached_property
    def edges(self) -> Floats:
        """The values at which hand-written code most often goes wrong."""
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
        """The nearest values that the variable can take."""
        if not self.missing:
            values = np.where(np.isnan(values), self.ordinary, values)
        if self.only_seen:
            return self.nearest_seen(values)
        values = values.clip(self.low, self.high)
        return np.rint(values) + 0.0 if self.whole else values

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
        """Numbers from 0 to 1, spread evenly over the usual range."""
        if self._draws_seen:
            return self.seen.take((shares * len(self.seen)).astype(np.intp), mode="clip")
        if self.whole:
            return self.usual[0] + np.floor(shares * (self.width + 1))
        return self.usual[0] + shares * self.width

    def simpler(self, value: float) -> Floats:
        """Values to try in place of this one, the simplest first. The last is the value itself."""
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
        """Round numbers from the ordinary value to just past this one.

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

    def encode(self, frame: pd.DataFrame) -> Floats:
        if self.levels is None:
            numbers: Floats = frame[self.name].to_numpy(dtype=np.float64, na_value=np.nan)
            return numbers
        if self.levels.shape[1] > 1:
            both = pd.concat(
                [self.levels.astype(object), frame[self.levels.columns].astype(object)]
            )
            # Levels come first and are distinct, so each is numbered by its place.
            kinds = distinct_rows(both)[1][len(self.levels) :]
            codes = np.where(kinds < len(self.levels), kinds, -1)
        else:
            codes, distinct = frame[self.name].factorize()
            codes = np.append(places(distinct, tuple(self.levels[self.name]), -1), -1)[codes]
        return np.where(codes < 0, np.nan, codes)

    def decode(self, values: Floats) -> dict[str, Any]:
        """The columns in the data's dtypes, widened only for values that those cannot hold."""
        if self.levels is not None:
            codes = np.where(np.isnan(values), -1, values).astype(np.intp)
            return {name: _taken(array, codes) for name, array in self._arrays}
        held = values == np.floor(values) if self.dtype.kind in "iu" else np.True_
        if isinstance(self.dtype, np.dtype):
            return {self.name: values.astype(self.dtype if held.all() else np.float64)}
        fits = (held | np.isnan(values)).all()
        return {self.name: pd.Series(values).astype(self.dtype if fits else np.float64)}

    @cached_property
    def _arrays(self) -> list[tuple[str, Any]]:
        assert self.levels is not None
        return [
            (name, column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array)
            for name, column in self.levels.items()
        ]


def _taken(levels: Any, codes: Codes) -> Any:
    column = pd.api.extensions.take(levels, codes, allow_fill=True)
    # As a Series, so that pandas infers no other dtype for an object column.
    return pd.Series(column, dtype=object) if column.dtype == object else column


def column_axis(
    domain: Domain, real: pd.DataFrame | None, marks: tuple[float, ...]
) -> SearchDimension:
    if domain.values is not None:
        levels = pd.Series(domain.values, dtype=domain.dtype, name=domain.name).to_frame()
        return _category_axis(domain.name, levels, domain.missing, real)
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
    axis = SearchDimension(
        domain.name, domain.dtype, None, low, high, domain.whole, domain.missing, seen, usual,
        ordinary=0.0, coded=domain.kind == "codes" and len(seen) > 0, marks=marks,
    )  # fmt: skip
    numbers = np.empty(0) if real is None else axis.encode(real)
    if len(numbers := np.sort(numbers[np.isfinite(numbers)])):
        middle = numbers[len(numbers) // 2]
    else:
        middle = sum(usual) / 2
    if not axis.coded and axis.width:
        middle = round(float(middle), 2 - floor(log10(min(axis.width, abs(middle) or inf))))
    return replace(axis, ordinary=float(axis.valid(np.array([middle]))[0]))


def attribute_axis(
    attribute: Attribute, domain: Domain, real: pd.DataFrame | None
) -> SearchDimension:
    """``domain`` is that of the attribute's first column."""
    levels = attribute.stored
    if levels.shape[1] > 1:
        # Columns that change together take the twins' values, and those of real people.
        if real is not None:
            levels = pd.concat([levels, real[levels.columns]]).drop_duplicates(ignore_index=True)
        return _category_axis(attribute.name, levels, False, real)
    if attribute.complete:
        return _category_axis(attribute.name, levels, domain.missing, real)
    # Twins stay on the grid, but the person can stand anywhere between its points.
    spanned = replace(domain, low=attribute.values[0], high=attribute.values[-1])
    return column_axis(spanned, real, attribute.grouping.edges)


def sampled_domain(column: pd.Series) -> Domain:
    """Stands in for the domain of an identifier, such as a name or a 64-bit hash."""
    values = in_order(column.dropna().tolist(), column.dtype)
    return Domain(
        str(column.name), column.dtype, "category", values, -inf, inf, column.hasnans, None
    )


def _category_axis(
    name: str, levels: pd.DataFrame, missing: bool, real: pd.DataFrame | None
) -> SearchDimension:
    # A column that is always missing has no levels; its one value is NaN.
    last = len(levels) - 1.0 if len(levels) else np.nan
    axis = SearchDimension(
        name, None, levels, 0, last, True, missing, np.empty(0), (0, last), min(last, 0)
    )
    if real is None:
        return axis
    codes = axis.encode(real)
    seen, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return replace(axis, seen=seen, ordinary=float(seen[counts.argmax()])) if len(seen) else axis


def _limits(domain: Domain) -> tuple[float, float]:
    """The domain's ends, moved inward to numbers that the column's dtype holds."""
    stored = np.dtype(getattr(domain.dtype, "numpy_dtype", domain.dtype))
    low, high = float(domain.low), float(domain.high)
    if stored.kind in "iu":
        info = np.iinfo(stored)
        low, high = max(low, info.min, -LARGEST_WHOLE), min(high, info.max, LARGEST_WHOLE)
    else:
        largest = min(float(np.finfo(stored).max), LARGEST_FRACTION)
        ends = np.clip([low, high], -largest, largest)
        held = ends.astype(stored)
        outside = np.array([held[0] < ends[0], held[1] > ends[1]])
        low, high = np.where(outside, np.nextafter(held, held[::-1]), held).tolist()
    return (float(ceil(low)), float(floor(high))) if domain.whole else (low, high)


def _usual(domain: Domain, seen: Floats) -> tuple[float, float]:
    low, high = domain.low, domain.high
    if len(seen):
        return low if isfinite(low) else seen[0], high if isfinite(high) else seen[-1]
    if not isfinite(low):
        low = min(high, ASSUMED_WIDTH / 2) - ASSUMED_WIDTH
    return low, high if isfinite(high) else low + max(ASSUMED_WIDTH, abs(low))
