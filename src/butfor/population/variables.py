"""One variable of a person: its values as plain numbers, those numbers as values, and draws.

Structural equations, white boxes and the search all compute on floats. A quantity is encoded as
itself, a category as its place among its levels, and a missing value as NaN. Decoding gives the
data's own dtype again, because a model may answer differently for any other.

A new kind of variable, such as one that several columns store, is a subclass that overrides
``encode`` and ``columns``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, Self

import numpy as np
import pandas as pd

from butfor.arrays import Codes, Floats
from butfor.population.domains import Domain
from butfor.tables import is_number, numpy_dtype

# The greatest int64 rounds up to a float that overflows when it is cast back.
LARGEST_CAST = 2**62


@dataclass(frozen=True, eq=False)
class Variable:
    """A column that takes one of its ``levels`` or, with none, a number in its range."""

    name: str
    dtype: Any
    levels: tuple[Any, ...] | None = None
    low: float = -inf
    high: float = inf
    whole: bool = False

    @classmethod
    def of(cls, domain: Domain, **fields: Any) -> Self:
        """Make the variable that has this domain. ``fields`` replace or add to what that says."""
        low, high, whole = domain.low, domain.high, fields.pop("whole", domain.whole)
        if domain.dtype.kind in "iu":
            held = np.iinfo(numpy_dtype(domain.dtype))
            low, high = max(low, held.min), min(high, held.max, LARGEST_CAST)
        if whole:
            low, high = np.ceil(float(low)), np.floor(float(high))
        own = {"levels": domain.values, "low": float(low), "high": float(high), "whole": whole}
        return cls(domain.name, domain.dtype, **own | fields)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Give each row's number, which is NaN for a missing value or an unknown level."""
        return encode_column(frame[self.name], self.levels if self._is_listed else None)

    def decode(self, numbers: Floats) -> Any:
        """Give the array that has these numbers. Its dtype is widened only if it must be."""
        if self._is_listed:
            codes = np.where(np.isnan(numbers), -1, numbers).astype(np.intp)
            return self._level_array.take(codes, allow_fill=True)
        dtype = _holding(self.dtype, numbers)
        if isinstance(dtype, np.dtype):
            return numbers.astype(dtype)
        return pd.Series(numbers).astype(dtype).array

    def columns(self, numbers: Floats) -> dict[str, Any]:
        """Give the decoded columns by name, ready for a frame."""
        values = self.decode(numbers)
        # pandas would infer another dtype for a bare array of objects.
        return {self.name: pd.Series(values, dtype=object) if self.dtype == "O" else values}

    def nearest(self, numbers: Floats) -> Floats:
        """Give the nearest numbers that a quantity can take."""
        if (self.low, self.high) != (-inf, inf):
            numbers = numbers.clip(self.low, self.high)
        # Adding zero turns -0.0 into 0.0.
        return np.rint(numbers) + 0.0 if self.whole else numbers

    def draw(self, shares: Floats, low: float | Floats, high: float | Floats) -> Floats:
        """Spread numbers from 0 to 1 over the levels, or else from ``low`` to ``high``."""
        if self.levels is not None:
            return np.minimum(np.floor(shares * len(self.levels)), len(self.levels) - 1)
        numbers = low * (1 - shares) + high * shares
        return self.nearest(numbers.clip(np.ceil(low), np.floor(high)) if self.whole else numbers)

    @property
    def _is_listed(self) -> bool:
        # Text that is always missing has no levels, and is still no quantity.
        return bool(self.levels) or not is_number(self.dtype)

    @cached_property
    def _level_array(self) -> Any:
        return pd.Series(self.levels, dtype=self.dtype).array


def encode_column(
    column: pd.Series, levels: Sequence[Any] | None, unknown: float = np.nan
) -> Floats:
    """Give the numbers of a column, with ``unknown`` for a value that is not among the levels."""
    if levels is None:
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    codes, distinct = column.factorize()
    found = places(distinct, levels, default=-1)
    numbers: Floats = np.append(np.where(found < 0, unknown, found), np.nan).take(codes)
    return numbers


def places(values: pd.Index, levels: Sequence[Any], default: int) -> Codes:
    """Find where each value stands among the levels."""
    place = {level: index for index, level in enumerate(levels)}
    return np.array([place.get(value, default) for value in values.tolist()], dtype=np.intp)


def hot_columns(frame: pd.DataFrame, columns: tuple[str, ...]) -> Codes:
    """Find which column is 1 in each row: ``len(columns)`` if none is, and -1 if any is missing."""
    bits = frame[list(columns)].to_numpy(dtype=np.float64, na_value=np.nan)
    ones = bits.sum(axis=1)
    codes = np.where(ones == 0, len(columns), bits.argmax(axis=1))
    return np.where(np.isnan(ones), -1, codes)


def _holding(dtype: Any, numbers: Floats) -> Any:
    """Give this dtype, or a wider one if it cannot store these numbers."""
    if dtype.kind not in "iu":
        return dtype
    nullable = not isinstance(dtype, np.dtype)
    present = numbers[~np.isnan(numbers)] if nullable else numbers
    if (present != np.floor(present)).any():
        return np.dtype(np.float64)
    held = np.iinfo(numpy_dtype(dtype))
    if held.min <= present.min(initial=0) and present.max(initial=0) <= held.max:
        return dtype
    return pd.Int64Dtype() if nullable else np.dtype(np.int64)
