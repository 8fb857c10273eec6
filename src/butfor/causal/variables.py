"""A node's column as plain numbers, and back, since mechanisms are fitted on numbers."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from butfor.arrays import Floats
from butfor.population import Domain, Population
from butfor.population.domains import in_order
from butfor.population.grouping import hot_columns, places

Numbers = Floats

# Past either limit, undeclared whole numbers cannot be fitted one level at a time.
MOST_LEVELS = 1_000
FEWEST_ROWS_PER_CODE = 10
FEW_VALUES = 12


@dataclass(frozen=True)
class Variable:
    name: str
    columns: tuple[str, ...]
    dtype: Any
    kind: Literal["number", "ordered", "category"]
    """A twin's number may be new. Its ordered value, or category, is one that the data holds."""
    levels: tuple[Any, ...] = ()
    """Where there are levels, a value's number is its place among them."""
    low: float = -np.inf
    high: float = np.inf
    whole: bool = False
    undeclared_codes: bool = False

    @staticmethod
    def of(domain: Domain, rows: int) -> "Variable":
        name, dtype, levels = domain.name, domain.dtype, domain.values or ()
        kind: Literal["number", "ordered", "category"] = "number"
        if domain.kind == "codes":
            seen = domain.seen.counts if domain.seen is not None else None
            most = min(MOST_LEVELS, max(FEW_VALUES, rows // FEWEST_ROWS_PER_CODE))
            fits = seen is not None and 0 < len(seen) <= most
            kind, levels = ("category", in_order(seen or (), dtype)) if fits else ("ordered", ())
        elif domain.kind in ("category", "ordered"):
            kind = "category" if domain.kind == "category" else "ordered"
        elif levels:
            kind, levels = "ordered", tuple(sorted(levels))
        low, high = domain.low, domain.high
        if pd.api.types.is_integer_dtype(dtype):
            held = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
            low, high = max(low, held.min), min(high, held.max, 2**62)
        whole = domain.whole or pd.api.types.is_integer_dtype(dtype)
        if whole:
            low, high = np.ceil(float(low)), np.floor(float(high))
        codes = domain.kind == "codes"
        return Variable(name, (name,), dtype, kind, levels, low, high, whole, codes)

    def as_quantity(self) -> "Variable":
        """Undeclared whole numbers as numbers, for a user who gives them a numeric equation."""
        if not self.undeclared_codes:
            return self
        return replace(self, kind="number", levels=(), undeclared_codes=False)

    def read(self, frame: pd.DataFrame) -> Numbers:
        """The column as numbers. NaN is a missing value, or a level that is not known."""
        if len(self.columns) > 1:
            found = hot_columns(frame, self.columns)
            return np.where(found < 0, np.nan, found)
        if not self.levels:
            return np.asarray(frame[self.name].to_numpy(dtype=np.float64, na_value=np.nan))
        codes, distinct = frame[self.name].array.factorize()
        found = np.append(places(distinct, self.levels, default=-1), -1)
        numbers: Numbers = np.where(found < 0, np.nan, found).take(codes)
        return numbers

    def write(self, numbers: Numbers) -> Any:
        """An array of the column's dtype, inside the column's domain."""
        if self.levels:
            found = np.nan_to_num(numbers, nan=-1).astype(np.intp)
            levels = pd.Series(self.levels, dtype=self.dtype).array
            return levels.take(found, allow_fill=bool((found < 0).any()))
        inside = np.rint(numbers) if self.whole else numbers
        if np.isfinite([self.low, self.high]).any():
            inside = np.clip(inside, self.low, self.high)
        if isinstance(self.dtype, np.dtype):
            return inside.astype(self.dtype, copy=False)
        return pd.Series(inside).astype(self.dtype).array

    def twice_as_far(self, frame: pd.DataFrame, values: Any) -> Any:
        """The frame's column, moved twice as far as to these values. A category is just moved."""
        if self.kind == "category" or self.undeclared_codes:
            return values
        own, new = self.read(frame), self.read(pd.DataFrame({self.name: values}))
        beyond = np.where(np.isnan(own), new, 2 * new - own)
        if self.levels:
            return self.write(beyond.clip(0, len(self.levels) - 1))
        return self.write(np.where((beyond < 0) & (new >= 0) & (own >= 0), 0, beyond))


def variables_of(
    population: Population, nodes: list[str], people: pd.DataFrame | None
) -> dict[str, Variable]:
    """``people`` are those that the mechanisms are fitted on."""
    one_hot, declared = population.spec.one_hot, population.spec.domains
    # One fraction shows that an undeclared column is any number, which saves a pass over it.
    variables = {
        node: Variable(node, (node,), people[node].dtype, "number")
        for node in nodes
        if people is not None and node not in one_hot and node not in declared
        if people[node].dtype.kind == "f" and _has_a_fraction(people[node])
    }
    domains = population.domains(node for node in nodes if node not in one_hot | variables)
    rows = 0 if people is None else len(people)
    variables |= {node: Variable.of(domain, rows) for node, domain in domains.items()}
    return variables | {
        attribute.name: Variable(
            attribute.name, attribute.columns, None, "category", attribute.values
        )
        for attribute in population.attributes
        if attribute.name in one_hot
    }


def _has_a_fraction(column: pd.Series) -> bool:
    first = column.array[:100].to_numpy(dtype=np.float64, na_value=np.nan)
    return bool((first > np.floor(first)).any())


def read_all(variables: tuple[Variable, ...], frame: pd.DataFrame) -> Numbers:
    """One row of numbers for each variable."""
    return np.array([variable.read(frame) for variable in variables]).reshape(-1, len(frame))
