"""What the presets share: their shape, and the rates that each starts from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.groups.measures import Measures
from butfor.record.base import rows_of
from butfor.record.presets import ColumnKind, ColumnRecord, PresetRecord, PresetTableRecord
from butfor.spec import Spec

Column = tuple[ColumnKind, Any]


@dataclass(frozen=True)
class PresetTable:
    name: str
    title: str
    frame: pd.DataFrame
    kinds: tuple[ColumnKind, ...]

    @staticmethod
    def of(name: str, title: str, **columns: Column) -> "PresetTable":
        frame = pd.DataFrame(
            {
                column: np.asarray(cells, dtype=np.int64) if kind == "count" else cells
                for column, (kind, cells) in columns.items()
            }
        )
        return PresetTable(name, title, frame, tuple(kind for kind, _ in columns.values()))

    def record(self) -> PresetTableRecord:
        return PresetTableRecord(
            name=self.name,
            title=self.title,
            columns=tuple(
                ColumnRecord(name=name.replace("_", " "), kind=kind)
                for name, kind in zip(self.frame.columns, self.kinds, strict=True)
            ),
            rows=tuple(tuple(row.values()) for row in rows_of(self.frame)),
        )


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    source: str
    notes: tuple[str, ...]
    tables: tuple[PresetTable, ...]

    def record(self) -> PresetRecord:
        return PresetRecord(
            name=self.name,
            title=self.title,
            source=self.source,
            notes=self.notes,
            tables=tuple(table.record() for table in self.tables),
        )


def highest(measures: Measures, rows: NDArray[np.intp]) -> int:
    """The group with the highest selection rate; of several, the largest."""
    rates = np.nan_to_num(measures.value[rows, 0], nan=-1)
    return int(rows[np.lexsort([measures.share[rows], rates])[-1]])


def weighting_notes(spec: Spec) -> Iterator[str]:
    if spec.weight is not None:
        yield f"Counts are of people. Rates are weighted by {spec.weight!r}, so may not match them."
