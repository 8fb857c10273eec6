"""Read some columns of one PUMS person file, under its own header and by any year's names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader, BytesIO
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from butfor.datasets.codebook import EQUIVALENTS, TEXT, WEIGHT, check_codes
from butfor.errors import DataError, listed

# A task's preprocess is tried on so many rows, to learn cheaply which columns it reads.
HEAD_ROWS = 200
# Early files pad a blank to the column's width, and R writes NA.
BLANKS = ["NA", *(" " * width for width in range(16))]


@dataclass(frozen=True)
class PumsFile:
    path: Path
    head: bytes
    """These bytes hold the header and the first rows."""
    header: dict[str, str]
    """This maps each column's name in capitals to its spelling in the file."""

    @staticmethod
    def at(path: Path) -> "PumsFile":
        with _opened(path) as file:
            lines = list(islice(file, HEAD_ROWS + 1))
            names = csv.read_csv(BytesIO(lines[0])).column_names if lines else []
        header = {name.strip().upper(): name for name in names}
        if WEIGHT not in header:
            raise DataError(
                f"{path} is not a PUMS person file: it has no column {WEIGHT}, and starts with "
                f"{listed(names, most=3):.100}. If it is a failed download, delete it."
            )
        return PumsFile(path, b"".join(lines), header)

    @property
    def columns(self) -> list[str]:
        """List the columns in the file, and those that it holds under another year's name."""
        return [*self.header, *self.equivalents]

    @property
    def equivalents(self) -> dict[str, str]:
        return {
            name: other.column
            for name, other in EQUIVALENTS.items()
            if name not in self.header and other.column in self.header
        }

    def read(self, columns: Iterable[str], *, head: bool = False) -> pd.DataFrame:
        equivalents = self.equivalents
        stored = {name: self.header[equivalents.get(name, name)] for name in columns}
        options = csv.ConvertOptions(
            include_columns=list(dict.fromkeys(stored.values())),
            column_types={self.header[name]: pa.string() for name in TEXT & stored.keys()},
            null_values=BLANKS,
            strings_can_be_null=True,
        )
        with _opened(self.path) as file:
            table = csv.read_csv(BytesIO(self.head) if head else file, convert_options=options)
        frame: pd.DataFrame = pa.table(
            {name: _typed(table[spelling]) for name, spelling in stored.items()}
        ).to_pandas()
        for name in equivalents.keys() & stored.keys():
            if (codes := EQUIVALENTS[name].codes) is not None:
                check_codes(frame[name].rename(equivalents[name]), codes)
                frame[name] = frame[name].map(codes)
        return frame


def _typed(column: Any) -> Any:
    """Read a column of nothing but blanks as missing numbers."""
    return column.cast(pa.float64()) if pa.types.is_null(column.type) else column


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path.suffix.lower() != ".zip":
            with BufferedReader(pa.input_stream(path)) as file:
                yield file
            return
        with ZipFile(path) as archive:
            tables = [name for name in archive.namelist() if name.lower().endswith(".csv")]
            if len(tables) != 1:
                raise DataError(f"{path} holds {len(tables)} CSV files, not one. Unpack it first.")
            with archive.open(tables[0]) as member:
                yield member
    except (OSError, BadZipFile, pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise DataError(f"Cannot read {path} as a PUMS CSV file: {error!s:.150}") from None
