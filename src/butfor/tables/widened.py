"""Give a table's category dtypes more levels than its rows came with."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from butfor.tables.table import Batch, Table, Tally

Levels = dict[str, list[Any]]


class Widened(Table):
    def __init__(self, table: Table, levels: Levels) -> None:
        super().__init__(_widened(levels, table.schema), table.rows, table.progress)
        self.source, self.notes, self.workers = table.source, table.notes, table.workers
        self._table, self._levels = table, levels

    def batches(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        for batch in self._table.batches(columns):
            yield Batch(_widened(self._levels, batch.frame), batch.start)

    def tallies(
        self, work: Callable[[Batch], Tally], columns: Sequence[str] | None, workers: int
    ) -> Iterator[tuple[Tally, int]]:
        return self._table.tallies(partial(_on_widened, self._levels, work), columns, workers)


def _on_widened(levels: Levels, work: Callable[[Batch], Tally], batch: Batch) -> Tally:
    return work(Batch(_widened(levels, batch.frame), batch.start))


def _widened(levels: Levels, frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name in levels.keys() & set(frame.columns):
        frame[name] = frame[name].cat.set_categories(levels[name])
    return frame
