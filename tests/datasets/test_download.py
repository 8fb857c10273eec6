"""The real download path, against a server on loopback."""

import io
import zipfile
from threading import Event

import pytest
from folktables import ACSDataSource, BasicProblem

from butfor.datasets import cache, load_acs
from butfor.errors import DataError
from tests.loading.server import serving

TASK = BasicProblem(["AGEP"], "ESR")


def zipped(name="psam_p10.csv"):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, "AGEP,SEX,ESR,PWGTP\n45,2,1,9\n")
        archive.writestr("README.pdf", "")
    return content.getvalue()


def fetched(url, root, **options):
    return load_acs(TASK, ["DE"], root=root, download=True, mirror=url, **options)


def files_in(root):
    return [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]


def test_one_download_fills_the_cache_that_folktables_reads(tmp_path):
    steps = []
    with serving(lambda _: (200, zipped(), {})) as (url, requests):
        for _ in range(2):
            acs = fetched(url, tmp_path, progress=lambda *step: steps.append(step))
    assert acs.data.AGEP.tolist() == [45]
    assert [request.path for request in requests] == ["/2018/1-Year/csv_pde.zip"]
    assert steps == [("Downloading DE 2018", len(zipped()), len(zipped()))]
    assert files_in(tmp_path) == ["2018/1-Year/psam_p10.csv"]
    assert ACSDataSource(2018, "1-Year", "person", tmp_path).get_data(["DE"]).AGEP.tolist() == [45]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((404, b"", {}), "answered 404"),
        ((503, zipped(), {}), "answered 503"),
        ((200, b"<html>Request rejected</html>", {}), "error page"),
        ((200, zipped()[:90], {"Content-Length": len(zipped())}), "not a whole zip"),
        ((200, zipped().replace(b"45,2", b"46,2"), {}), "not a whole zip"),
        ((200, zipped("../psam_p10.csv"), {}), "holds no psam_p10.csv"),
    ],
    ids=["absent", "busy", "page", "cut", "corrupt", "other"],
)
def test_a_failure_caches_nothing(answer, message, tmp_path):
    with serving(lambda _: answer) as (url, _), pytest.raises(DataError, match=message):
        fetched(url, tmp_path)
    assert files_in(tmp_path) == []


def test_a_silent_server_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SILENT_SECONDS", 0.05)
    done = Event()
    with serving(lambda _: done.wait(30) and (200, b"", {})) as (url, _):
        with pytest.raises(DataError, match="timed out"):
            fetched(url, tmp_path)
        done.set()


def test_ctrl_c_caches_nothing(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with serving(lambda _: (200, zipped(), {})) as (url, _), pytest.raises(KeyboardInterrupt):
        fetched(url, tmp_path, progress=interrupt)
    assert files_in(tmp_path) == []
