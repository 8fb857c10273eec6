"""The folder holds one whole certificate, and the user's own files stay as they are."""

import errno
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import butfor
from butfor.certificate.folder import write_files, write_listed
from butfor.certificate.signing import write_key_pair
from butfor.errors import CertificateError
from tests.certificate.lending import SPEC, applicants, biased

OLD = {"a": b"old a", "b": b"old b", "gone": b"old", "witnesses.csv": b"old rows"}
NEW = {"a": b"new a", "b": b"new b", "added": b"new", "witnesses.csv": b"new rows"}
MINE = {"notes.txt": b"mine"}
# Each run copies the first folder, and dies without any clearing up before its nth change.
KILLS = """
import itertools, os, shutil, sys
from pathlib import Path
from butfor.certificate.folder import write_files
if {without_links}:
    def refuse(*_): raise PermissionError
    os.symlink = refuse
for n in itertools.count(1):
    shutil.copytree("0", str(n))
    if os.fork() == 0:
        steps = itertools.count(1)
        changes = ("open", "os.rename", "os.remove", "os.link", "os.symlink", "os.rmdir")
        sys.addaudithook(lambda event, _: event in changes and next(steps) == n and os._exit(9))
        write_files(Path(str(n)), {new}, lambda _: {old})
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


@pytest.fixture(scope="module")
def certificate():
    return butfor.certify(biased, applicants(), SPEC)


@pytest.fixture(params=["links", "no links"])
def filled(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    write_files(tmp_path, OLD | MINE)
    if request.param == "no links":
        monkeypatch.setattr(os, "symlink", refuse)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def but_rows(files):
    return {name: content for name, content in files.items() if name != "witnesses.csv"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("without_links", [False, True])
def test_a_kill_at_any_step_leaves_one_set_and_no_hidden_rows(tmp_path, without_links):
    write_files(tmp_path / "0", OLD | MINE)
    script = KILLS.format(new=NEW, old=list(OLD), without_links=without_links)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    whole, seen = [but_rows(OLD | MINE), but_rows(NEW | MINE)], set()
    for folder in tmp_path.iterdir():
        found = contents(folder)
        assert found.items() <= (OLD | MINE).items() or found.items() <= (NEW | MINE).items()
        assert without_links or but_rows(found) in whole
        assert not list(folder.glob(".*/**/witnesses.csv"))
        write_files(folder, {})
        seen.add(whole.index(but_rows(contents(folder))))
        assert all(path.is_file() and not path.is_symlink() for path in folder.iterdir())
    assert seen == {0, 1}


@pytest.mark.parametrize("locked", list(OLD))
def test_a_locked_file_leaves_the_folder_as_it_was(filled, monkeypatch, locked):
    def guarded(call):
        def change(*paths, **options):
            if filled / locked in map(Path, paths):
                raise PermissionError(errno.EACCES, "In use", str(filled / locked))
            return call(*paths, **options)

        return change

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    with pytest.raises(CertificateError, match=f"{locked} cannot be replaced"):
        write_files(filled, NEW, lambda _: OLD)
    assert contents(filled) == OLD | MINE
    assert len(os.listdir(filled)) == len(OLD | MINE)


@pytest.mark.parametrize("trouble", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_folder_as_it_was(filled, monkeypatch, trouble):
    calls = count()

    def fail_from_the_third_file(_):
        if next(calls) >= 2:
            raise trouble

    monkeypatch.setattr(os, "fsync", fail_from_the_third_file)
    for folder in (filled, filled / "new"):
        with pytest.raises((CertificateError, KeyboardInterrupt)):
            write_files(folder, NEW, lambda _: OLD)
    assert contents(filled) == OLD | MINE
    assert len(os.listdir(filled)) == len(OLD | MINE)


@pytest.mark.parametrize("name", ["certificate.json", "report.html", "certificate.groups.csv"])
@pytest.mark.parametrize("saved_before", [False, True])
def test_a_file_of_the_users_is_not_overwritten(certificate, tmp_path, name, saved_before):
    if saved_before:
        certificate.save(tmp_path)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(CertificateError, match=name):
        certificate.save(tmp_path)
    assert contents(tmp_path) == before


def test_only_an_earlier_certificates_own_files_go(certificate, tmp_path):
    write_key_pair(tmp_path / "key")
    certificate.save(tmp_path, sign=tmp_path / "key", witnesses=True)
    certificate.save(tmp_path)
    mine = dict.fromkeys(["witnesses.csv", "certificate.sig", "certificate.mine.csv"], b"x" * 64)
    write_files(tmp_path, mine)
    certificate.save(tmp_path)
    assert mine.items() <= contents(tmp_path).items()


def test_a_format_1_folder_is_known_for_ours(certificate, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored" / "format-1-folder", tmp_path / "old")
    write_files(tmp_path / "old", {"certificate.mine.csv": b"mine"})
    for name in ("old", "new"):
        certificate.save(tmp_path / name)
    assert contents(tmp_path / "old") == contents(tmp_path / "new") | {
        "certificate.mine.csv": b"mine"
    }


def test_listed_files_replace_only_their_own_kind(tmp_path):
    write_listed(tmp_path, OLD, "list")
    write_listed(tmp_path, NEW, "list")
    assert contents(tmp_path).keys() == {*NEW, "list"}
    (tmp_path / "a").write_text("edited")
    with pytest.raises(CertificateError, match="'a'"):
        write_listed(tmp_path, OLD, "list")
