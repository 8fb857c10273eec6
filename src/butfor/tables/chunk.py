"""Every format is read into chunks, before dtypes are settled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd


@dataclass(frozen=True)
class Chunk:
    """A chunk is neighbouring rows as their format gives them. Dtypes may differ among chunks."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    untyped: frozenset[str] = frozenset()
    """These columns are bare text, such as a CSV file's, and may turn out to spell numbers."""
    decimal: str | None = None
    """This is the decimal mark in the untyped columns, where it is known."""
    semicolons: bool = False
    """This says whether semicolons part the cells, as they do where 1.234 is over a thousand."""

    def noting(self, notes: Sequence[str]) -> "Chunk":
        return replace(self, notes=(*notes, *self.notes))


Part = Callable[[Sequence[str] | None], Iterator[Chunk]]
"""A part reads a stretch of a table, in any process. It may leave out columns not asked for."""
