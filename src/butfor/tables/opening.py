"""Whatever the user calls data, as a Table."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from butfor.errors import DataError
from butfor.spec import Spec
from butfor.tables.expected import Expected
from butfor.tables.table import BATCH_ROWS, FrameTable, Progress, Table


def open_table(
    data: Any,
    spec: Spec | None = None,
    *,
    batch_size: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    expected: Expected | None = None,
) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        data = pd.read_parquet(data) if Path(data).suffix == ".parquet" else pd.read_csv(data)
    if not isinstance(data, pd.DataFrame):
        raise DataError(f"data must be a DataFrame or a file's path, not {type(data).__name__}.")
    if data.empty:
        raise DataError("The data has no rows.")
    return FrameTable(data, batch_size or BATCH_ROWS, progress)
