"""Carry a twin's sensitive values down the graph, with the person's own noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from butfor.arrays import Codes, Floats, Mask
from butfor.causal.equations import StructuralEquation
from butfor.causal.fitted import FittedMechanism
from butfor.causal.noise_models import Draws
from butfor.causal.structure import Structure

Mechanism = FittedMechanism | StructuralEquation

NUMBERS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Propagation:
    """The mechanisms of the columns that twins change. It holds no data, so workers can have it."""

    structure: Structure
    mechanisms: dict[str, Mechanism]
    """Causes first."""
    seed: int
    doubled: tuple[str, ...] = ()
    """Nodes that move twice as far as their mechanisms say, to show what rests on those."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that ``follow`` reads."""
        nodes = [each for node in self.mechanisms for each in (*self.structure.parents[node], node)]
        return tuple(dict.fromkeys(self.structure.columns(nodes)))

    @property
    def discrete(self) -> tuple[str, ...]:
        """The nodes whose twins the data cannot identify."""
        return tuple(node for node, mechanism in self.mechanisms.items() if mechanism.discrete)

    def follow(
        self,
        people: pd.DataFrame,
        twins: pd.DataFrame,
        source: Codes | None = None,
        *,
        only_through: str | None = None,
        redraw: Callable[[str], Floats] | None = None,
    ) -> pd.DataFrame:
        """Finish twins that so far differ from their people in the sensitive columns alone.

        ``people`` may be real or generated. Their index holds whole numbers: the same number and
        seed give the same noise. ``source`` says which row of ``people`` each twin comes from, best
        in rising order; by default they match row by row.

        With ``only_through``, that node alone sees the twin's sensitive values: other nodes, and
        the result, have the person's. ``redraw`` gives a discrete node a number from 0 to 1 for
        each twin, to use in place of the person's noise.
        """
        source = np.arange(len(people)) if source is None else source
        sensitive = self.structure.columns(self.structure.sensitive)
        moved = {
            column: _differ(people[column].array.take(source), twins[column].array)
            for column in set(sensitive).intersection(self.columns)
        }
        result = twins.copy(deep=False)
        for column in sensitive if only_through is not None else ():
            result[column] = people[column].take(source).set_axis(twins.index)
        for node, mechanism in self.mechanisms.items():
            parents = self.structure.columns(self.structure.parents[node])
            seen = result
            if only_through == node:
                seen = result.assign(**{column: twins[column] for column in sensitive})
            elif only_through is not None:
                parents = [column for column in parents if column not in sensitive]
            uniform = redraw(node) if redraw is not None and mechanism.discrete else None
            stirred = np.full(len(twins), uniform is not None)
            for column in moved.keys() & parents:
                stirred |= moved[column]
            if len(rows := np.flatnonzero(stirred)):
                own = result[node]
                values = self._values(node, people, seen, source, rows, uniform)
                result[node] = new = _with_values(own, rows, list(values))
                moved[node] = _differ(own.array, new.array)
        return result

    def _values(
        self,
        node: str,
        people: pd.DataFrame,
        twins: pd.DataFrame,
        source: Codes,
        rows: Codes,
        uniform: Floats | None,
    ) -> Iterator[Any]:
        """The node's new values in these rows, a bounded number at a time."""
        mechanism = self.mechanisms[node]
        columns = self.structure.columns([*self.structure.parents[node], node])
        step = max(1, NUMBERS_AT_ONCE // mechanism.width)
        for start in range(0, len(rows), step):
            these = rows[start : start + step]
            whose = source[these]
            is_new = np.append(True, whose[1:] != whose[:-1])
            own = _rows(people, whose[is_new], columns)
            noise = mechanism.noise(own, Draws(self.seed, node, own.index.to_numpy()))
            noise = noise if is_new.all() else noise[is_new.cumsum() - 1]
            theirs = _rows(twins, these, columns)
            if uniform is not None and isinstance(mechanism, FittedMechanism):
                yield mechanism.redraw(theirs, noise, uniform[these])
            elif node in self.doubled:
                yield mechanism.variable.twice_as_far(theirs, mechanism.evaluate(theirs, noise))
            else:
                yield mechanism.evaluate(theirs, noise)


def _rows(frame: pd.DataFrame, rows: Codes, columns: list[str]) -> pd.DataFrame:
    every = len(rows) == len(frame) and (rows[1:] > rows[:-1]).all()
    return frame if every else frame[columns].take(rows)


def _differ(first: Any, second: Any) -> Mask:
    """Two missing values are the same."""
    if isinstance(first, pd.arrays.NumpyExtensionArray) and first.dtype.kind in "biuf":
        first, second = np.asarray(first), np.asarray(second)
        return np.asarray((first != second) & ((first == first) | (second == second)))
    gaps, other_gaps = np.asarray(first.isna()), np.asarray(second.isna())
    if not (gaps.any() or other_gaps.any()):
        return np.asarray(first != second, dtype=bool)
    differ, known = gaps != other_gaps, ~(gaps | other_gaps)
    differ[known] = np.asarray(first[known] != second[known], dtype=bool)
    return np.asarray(differ)


def _with_values(column: pd.Series, rows: Codes, pieces: list[Any]) -> pd.Series:
    if len(rows) == len(column) and len(pieces) == 1:
        return pd.Series(pieces[0], column.index, column.dtype, copy=False)
    parts = [pd.Series(piece, dtype=column.dtype, copy=False) for piece in pieces]
    place = np.arange(len(column))
    place[rows] = len(column) + np.arange(len(rows))
    return pd.concat([column, *parts], ignore_index=True).take(place).set_axis(column.index)
