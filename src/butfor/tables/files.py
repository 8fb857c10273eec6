"""Find a table's files, and get at their bytes within the limit on decompressed size."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from glob import glob
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from butfor.errors import DataError, listed, suggestion

# These are judgements, meant to stop a decompression bomb and no real table.
FREE_DECOMPRESSED_BYTES = 256 * 2**20
MOST_EXPANSION = 200

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "text"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".sav", ".zsav", ".por"), "SPSS"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "SAS"),
    ".dta": "Stata",
    ".arff": "ARFF",
}


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None
    """This names the table inside a zip archive."""
    stamp: tuple[int, int]
    """These were the size and the time of last change when the file was first opened."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def ending(self) -> str:
        return _ending(PurePath(self.member or self.path))

    @property
    def format(self) -> str:
        """Give the format that the name says, or text if it says none, as in adult.data."""
        return FORMATS.get(self.ending, "text")

    def check_expansion(self, decompressed: int) -> None:
        if decompressed > max(FREE_DECOMPRESSED_BYTES, MOST_EXPANSION * self.stamp[0]):
            raise DataError(
                f"{self.name} unpacks to over {FREE_DECOMPRESSED_BYTES // 2**20} MiB and over "
                f"{MOST_EXPANSION} times its size, which is the limit. If you trust it, unpack it."
            )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the decompressed bytes. Whatever goes wrong in reading them is a DataError."""
        with self.reading(), ExitStack() as stack:
            stream: Any
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                self.check_expansion(archive.getinfo(self.member).file_size)
                stream = archive.open(self.member)
            elif self.path.suffix.lower() == ".gz":
                stream = io.BufferedReader(
                    _Metered(stack.enter_context(gzip.open(self.path)), self)
                )
            else:
                stream = self.path.open("rb")
            yield stack.enter_context(stream)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Guard a pass over the file against changes, since all passes must see the same rows."""
        with _explained(self.name):
            yield
            if _stamp(self.path) != self.stamp:
                raise DataError(f"{self.name} changed during the audit. Run it again.")


class _Metered(io.RawIOBase):
    """A gzip stream does not state its size, so the bytes are counted as they come."""

    def __init__(self, stream: gzip.GzipFile, file: File) -> None:
        self.stream, self.file = stream, file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(buffer)
        self.file.check_expansion(self.stream.tell())
        return count


def find_files(given: Path) -> list[File]:
    """Find a file, a folder's tables or a glob's matches, with part.9 before part.10."""
    with _explained(given.name):
        if given.is_file():
            return [_file(given)]
        if given.is_dir():
            paths = [
                path
                for path in given.rglob("*")
                if path.is_file() and not _is_litter(path.relative_to(given))
            ]
            if strays := sorted(path.name for path in paths if _ending(path) not in FORMATS):
                raise DataError(
                    f"The folder {given} holds {listed(strays)}, which may not be part of the "
                    f"table. Name its files with a glob, such as {given / '*.parquet'}."
                )
        else:
            paths = [path for path in map(Path, glob(str(given), recursive=True)) if path.is_file()]
        if not paths:
            nearby = [path.name for path in given.parent.glob("*") if _ending(path) in FORMATS]
            hint = f" {suggestion(given.name, nearby)}" if nearby else ""
            raise DataError(f"There is no data file at {given}.{hint}")
        files = [_file(path) for path in sorted(paths, key=_natural_order)]
    if len(formats := sorted({file.format for file in files})) > 1:
        raise DataError(f"{given} mixes {' and '.join(formats)} files. Name one kind with a glob.")
    return files


def _file(path: Path) -> File:
    member = None
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        if any(entry.flag_bits & 1 for entry in entries):
            raise DataError(f"{path.name} is locked with a password. Unpack it first.")
        names = [entry.filename for entry in entries if not _is_litter(PurePath(entry.filename))]
        if len(names) != 1:
            raise DataError(
                f"{path.name} holds {len(names)} files, not one table: {listed(names)}. Unpack it "
                "and name the one to read."
            )
        member = names[0]
    return File(path.absolute(), member, _stamp(path))


def _ending(path: PurePath) -> str:
    return PurePath(re.sub(r"\.(gz|zip)$", "", path.name.lower())).suffix


def _is_litter(path: PurePath) -> bool:
    """Say whether this is something that Spark, macOS or Excel leaves beside a table."""
    return any(step.startswith(("_", ".", "~$")) and "=" not in step for step in path.parts)


def _natural_order(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(40), path.as_posix()), path


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise DataError(f"Cannot read {name}: {cause:.300}.") from None
