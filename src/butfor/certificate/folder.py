"""Write a set of files so that a failure leaves the folder as it was."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from butfor.errors import CertificateError


def check_writable(folder: Path) -> None:
    """Raise now, rather than after the work, if the folder cannot be made or written."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise CertificateError(f"Cannot write to {folder}: {nearest} is not a writable folder.")


def write_files(folder: Path, files: Mapping[str, bytes], outdated: Iterable[Path] = ()) -> None:
    """Write every file aside, and only then move them all in and remove the outdated ones."""
    existed = folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".butfor-", dir=folder) as aside:
            for name, content in files.items():
                if (folder / name).is_dir():
                    raise CertificateError(f"Cannot write {folder / name}: it is a folder.")
                with open(Path(aside, name), "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            removed = [path for path in outdated if path.name not in files]
            try:
                _move_in(Path(aside), folder, removed)
            except KeyboardInterrupt:
                # Half of the files are new already, so the only whole state lies ahead.
                _move_in(Path(aside), folder, removed)
                raise
    except OSError as error:
        raise CertificateError(f"Cannot write to {folder}: {error.strerror}.") from None
    finally:
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was written


def _move_in(aside: Path, folder: Path, outdated: list[Path]) -> None:
    for path in outdated:
        path.unlink(missing_ok=True)
    for path in sorted(aside.iterdir()):
        path.replace(folder / path.name)
