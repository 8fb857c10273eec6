"""What every format is read into, before dtypes are settled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd


@dataclass(frozen=True)
class Chunk:
    """Neighbouring rows, as their format gives them. Dtypes may differ from chunk to chunk."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    untyped: frozenset[str] = frozenset()
    """Columns of bare text, such as a CSV file's, which may turn out to spell numbers."""
    decimal: str | None = None
    """The decimal mark in those columns, where it is known."""
    semicolons: bool = False
    """Whether semicolons part the cells, as they do where 1.234 is over a thousand."""

    def noting(self, notes: Sequence[str]) -> "Chunk":
        return replace(self, notes=(*notes, *self.notes))


Part = Callable[[Sequence[str] | None], Iterator[Chunk]]
"""Reads a stretch of a table, in any process. Given column names, it may leave out the others."""
