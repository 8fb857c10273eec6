"""Read a table again for each pass, here or on a cluster, so that it is never held whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from operator import add
from typing import Any

import pandas as pd

from butfor.errors import DataError
from butfor.tables.chunk import Part
from butfor.tables.parallel import Cluster
from butfor.tables.read_schema import ReadSchema
from butfor.tables.table import Batch, Progress, Table, Tally


@dataclass(frozen=True)
class BatchReader:
    """This makes batches of any part. It is the same on a laptop and on a worker."""

    read_schema: ReadSchema
    batch_size: int

    def batches(
        self, columns: Sequence[str] | None, part: Part, start: int, end: int
    ) -> Iterator[Batch]:
        waiting: list[pd.DataFrame] = []
        for chunk in part(columns):
            waiting.append(self.read_schema.frame(chunk, columns))
            rows = sum(map(len, waiting))
            if rows >= self.batch_size:
                frame = pd.concat(waiting, ignore_index=True)
                whole = rows - rows % self.batch_size
                waiting = [frame.iloc[whole:].copy()]
                for at in range(0, whole, self.batch_size):
                    yield Batch(frame.iloc[at : at + self.batch_size].reset_index(drop=True), start)
                    start += self.batch_size
        if start + sum(map(len, waiting)) != end:
            raise DataError("The data gave other rows when read again. Save it to a file first.")
        if start < end:
            yield Batch(pd.concat(waiting, ignore_index=True), start)

    def fold(
        self,
        work: Callable[[Batch], Tally],
        columns: Sequence[str] | None,
        part: Part,
        start: int,
        end: int,
    ) -> Any:
        return reduce(add, map(work, self.batches(columns, part, start, end)))


class StreamedTable(Table):
    def __init__(
        self,
        parts: Sequence[Part],
        sizes: Sequence[int],
        reader: BatchReader,
        progress: Progress | None,
        cluster: Cluster | None,
    ) -> None:
        super().__init__(reader.read_schema.schema, sum(sizes), progress)
        self.reader, self.cluster = reader, cluster
        self.stretches = [
            (part, end - size, end)
            for part, size, end in zip(parts, sizes, accumulate(sizes), strict=True)
            if size
        ]

    def tallies(
        self, work: Callable[[Batch], Tally], columns: Sequence[str] | None, workers: int
    ) -> Iterator[tuple[Tally, int]]:
        if self.cluster is None:
            yield from super().tallies(work, columns, workers)
        else:
            parts, starts, ends = zip(*self.stretches, strict=True)
            job = partial(self.reader.fold, work, columns)
            yield from zip(self.cluster.map(job, parts, starts, ends), ends, strict=True)

    def batches(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        for stretch in self.stretches:
            yield from self.reader.batches(columns, *stretch)
