"""Replace one set of files with another, all at once, in a folder that belongs to the user.

No system call renames several files, and the folder itself cannot be swapped: it may be a mount
point, the working directory, or full of other things. So each name first becomes a link through
``.butfor-saving/current``, which leads to the old files. One rename points that at the new ones,
and the links then give way to plain files. A reader finds the old set or the new one at every
moment, also after a kill, and the next save clears up what a kill left.

Where there are no links, as on Windows, the old files move aside before any new one moves in. A
kill in that instant leaves part of one set, never a mixture, and the next save completes it.
"""

import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from butfor.errors import CertificateError, listed

ASIDE = ".butfor-saving"
ROWS = "witnesses.csv"
"""This file holds people's rows, so it is never put aside, where a kill would leave it hidden."""

Earlier = Callable[[Path], Collection[str]]
"""Such a function names the files in a folder that butfor wrote, and may replace or remove."""


def _none(folder: Path) -> Collection[str]:
    return ()


def check_writable(folder: Path, names: Collection[str] = (), earlier: Earlier = _none) -> None:
    """Raise now, rather than after the work, if these files could not be written there."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise CertificateError(f"Cannot write to {folder}: {nearest} is not a writable folder.")
    if folder.exists():
        with _opened(folder):
            _replaceable(folder, names, earlier)


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(content).hexdigest() for name, content in files.items()}


def unchanged(folder: Path, expected: Mapping[str, str]) -> set[str]:
    """Name the folder's files that have these digests. A name that leads elsewhere is ignored."""
    found = (path for path in folder.iterdir() if path.name in expected and path.is_file())
    return {it.name for it in found if sha256(it.read_bytes()).hexdigest() == expected[it.name]}


def write_listed(folder: Path, files: Mapping[str, bytes], listing: str) -> None:
    """Write files that belong to no certificate, with a list of them that `sha256sum -c` reads."""

    def earlier(folder: Path) -> set[str]:
        if not (folder / listing).is_file():
            return set()
        heading, *lines = (folder / listing).read_text("utf-8", "replace").split("\n")
        expected = {line[66:]: line[:64] for line in lines}
        return {listing, *unchanged(folder, expected)} if heading == mark else set()

    mark = "# Written by butfor."
    lines = [mark, *(f"{digest}  {name}" for name, digest in digests(files).items()), ""]
    write_files(folder, {**files, listing: "\n".join(lines).encode()}, earlier)


def write_files(folder: Path, files: Mapping[str, bytes], earlier: Earlier = _none) -> None:
    """Put these files in place of the earlier ones, and touch no other."""
    existed = folder.exists()
    try:
        with _opened(folder):
            outdated = _replaceable(folder, files, earlier)
            try:
                _switch(folder, files, outdated)
            finally:
                _settle(folder)
    finally:
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was written


@contextmanager
def _opened(folder: Path) -> Iterator[None]:
    """Hold the folder against other saves, and clear up after one that was killed."""
    try:
        with ExitStack() as stack:
            folder.mkdir(parents=True, exist_ok=True)
            if sys.platform != "win32":
                import fcntl

                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                with suppress(OSError):  # Some network drives have no locks.
                    fcntl.flock(handle, fcntl.LOCK_EX)
            _settle(folder)
            yield
    except OSError as error:
        cause = error.strerror
        file = folder / Path(error.filename2 or error.filename or "").name
        if isinstance(error, PermissionError) and os.path.isfile(file):
            cause = f"{file.name} cannot be replaced. If another program has it open, close it"
        raise CertificateError(f"Cannot write to {folder}: {cause}.") from None


def _replaceable(folder: Path, names: Collection[str], earlier: Earlier) -> set[str]:
    ours = {name for name in earlier(folder) if not (folder / name).is_symlink()}
    if taken := [name for name in names if name not in ours and os.path.lexists(folder / name)]:
        taken.sort(key=len)
        raise CertificateError(
            f"butfor did not write {listed(taken)} in {folder}, or not as it is now, and will not "
            "overwrite it. Move it away, or name another folder."
        )
    return ours


def _switch(folder: Path, files: Mapping[str, bytes], outdated: Collection[str]) -> None:
    aside = folder / ASIDE
    old, new, current, link = (aside / name for name in ("old", "new", "current", "link"))
    # Unlike a temporary folder, a plain one hands the user's permissions on to its files.
    old.mkdir(parents=True)
    new.mkdir()
    for name in files:
        if name != ROWS:
            _write(new / name, files[name])
    names = sorted({*files, *outdated} - {ROWS})
    if linked := _link_aside(folder, [name for name in names if name in outdated]):
        for name in names:
            link.symlink_to(Path(ASIDE, "current", name))
            link.replace(folder / name)
        link.symlink_to("new")
    else:
        for name in filter(outdated.__contains__, names):
            (old / name).unlink(missing_ok=True)
            (folder / name).replace(old / name)
    if ROWS in outdated:
        (folder / ROWS).unlink()
    (link if linked else new).replace(current)
    if ROWS in files:
        _write(folder / ROWS, files[ROWS])


def _link_aside(folder: Path, names: list[str]) -> bool:
    """Make ``current`` lead to these files, or say that links cannot be had here."""
    if sys.platform == "win32":  # Even with the right to make a link, none can replace another.
        return False
    try:
        for name in names:
            os.link(folder / name, folder / ASIDE / "old" / name)
        (folder / ASIDE / "current").symlink_to("old")
    except OSError:
        return False
    return True


def _settle(folder: Path) -> None:
    """Finish a switch that got as far as its one rename, and undo one that did not."""
    aside = folder / ASIDE
    if aside.is_symlink() or not aside.is_dir():
        return
    source = aside / ("current" if (aside / "current").exists() else "old")
    waiting = os.listdir(source) if source.exists() else []
    for path in sorted({*folder.iterdir(), *(folder / name for name in waiting)}):
        is_ours = path.is_symlink() and path.readlink() == Path(ASIDE, "current", path.name)
        if path.name in waiting and (is_ours or not os.path.lexists(path)):
            (source / path.name).replace(path)
        elif is_ours:
            path.unlink()
    # The old files go first, or a kill just here would bring some of them back.
    shutil.rmtree(aside / "old", ignore_errors=True)
    shutil.rmtree(aside)


def _write(path: Path, content: bytes) -> None:
    file = open(path, "xb")  # noqa: SIM115
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink()
        raise
