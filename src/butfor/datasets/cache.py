"""Find a state's file in folktables' cache, or fetch it from the Census Bureau."""

import shutil
import zlib
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import urlopen
from zipfile import BadZipFile, ZipFile

from butfor.errors import DataError, SpecError, suggestion
from butfor.tables import Progress

CENSUS = "https://www2.census.gov/programs-surveys/acs/data/pums"
HORIZONS = ("1-Year", "5-Year")
# folktables refuses earlier years too.
FIRST_YEAR = 2014
# These two are generous judgements, which stop a stalled download and an archive that fills a disk.
SILENT_SECONDS = 60
MOST_UNPACKED_BYTES = 8 * 2**30


def cached_path(root: Path, state: str, year: int, horizon: str) -> Path:
    from folktables.load_acs import _STATE_CODES

    if state not in _STATE_CODES:
        raise SpecError(f"states holds {state!r}, which is not a two-letter code such as 'DE'.")
    if horizon not in HORIZONS:
        raise SpecError(f"horizon is {horizon!r}. {suggestion(horizon, HORIZONS)}")
    if year < FIRST_YEAR:
        raise SpecError(f"year is {year}, before {FIRST_YEAR}. Give an earlier file as path=.")
    name = f"psam_p{_STATE_CODES[state]}" if year >= 2017 else f"ss{year % 100}p{state.lower()}"
    return root / str(year) / horizon / f"{name}.csv"


def fetch(path: Path, state: str, mirror: str, progress: Progress | None) -> None:
    """Fill ``path`` in the cache. It appears only once the whole file has passed its checksum."""
    year, horizon = path.parts[-3:-1]
    url = f"{mirror.rstrip('/')}/{year}/{horizon}/csv_p{state.lower()}.zip"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            archive, unpacked = Path(scratch, "download.zip"), Path(scratch, path.name)
            _download(url, archive, f"Downloading {state} {year}", progress)
            _unpack(archive, unpacked)
            unpacked.replace(path)
        return
    except HTTPError as error:
        cause = f"the server answered {error.code} {error.reason}"
        if (year, horizon) == ("2020", "1-Year"):
            cause += " (the Census Bureau published no standard 1-year file for 2020)"
    except (BadZipFile, zlib.error):
        cause = "what arrived is not a whole zip archive; it may be an error page"
    except (OSError, HTTPException, ValueError) as error:
        cause = str(error)
    raise DataError(
        f"Cannot download {url}: {cause}. Try again, or unpack it yourself as {path}."
    ) from None


def _download(url: str, archive: Path, step: str, progress: Progress | None) -> None:
    with urlopen(url, timeout=SILENT_SECONDS) as response, archive.open("wb") as file:
        total = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(2**18):
            file.write(chunk)
            if progress is not None:
                progress(step, file.tell(), max(total, file.tell()))


def _unpack(archive: Path, unpacked: Path) -> None:
    with ZipFile(archive) as members:
        if unpacked.name not in members.namelist():
            raise ValueError(f"the archive holds no {unpacked.name}")
        if members.getinfo(unpacked.name).file_size > MOST_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MOST_UNPACKED_BYTES:,} bytes, the limit")
        with members.open(unpacked.name) as member, unpacked.open("wb") as file:
            shutil.copyfileobj(member, file)
