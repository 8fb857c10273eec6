import gzip
import zipfile
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import butfor
from butfor.errors import DataError
from butfor.tables import files, open_table
from butfor.tables.streaming import StreamedTable
from tests.tables.people import SPEC, frames, people, whole


def saved(frame, folder, name):
    path = folder / name
    if name == "polars":
        return pl.from_pandas(frame)
    if name == "lazy":
        return pl.from_pandas(frame).lazy()
    if name == "arrow":
        return pa.table(frame)
    if name in ("folder", "folder/*.parquet", "folder/*.csv"):
        (folder / "folder").mkdir()
        (folder / "folder" / "_SUCCESS").touch()
        for part, at in enumerate(range(0, len(frame), 25)):
            saved(frame[at : at + 25], folder, f"folder/part.{part}{path.suffix or '.parquet'}")
    elif name.endswith(".parquet"):
        frame.to_parquet(path, row_group_size=70)
    elif name.endswith(".xlsx"):
        frame.to_excel(path, index=False)
    elif ".jsonl" in name:
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, index=False, sep="\t" if ".tsv" in name else ",")
    return path


FORMATS = [
    *("a.csv", "a.CSV", "a.tsv", "a.csv.gz", "a.tsv.zip", "a.xlsx", "a.jsonl", "a.jsonl.gz"),
    *("a.parquet", "folder", "folder/*.parquet", "folder/*.csv", "polars", "lazy", "arrow"),
]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_table(name, streamed, tmp_path, request):
    if streamed:
        request.getfixturevalue("streaming")
    table = open_table(saved(people(), tmp_path, name), SPEC, batch_size=64)
    assert isinstance(table, StreamedTable) == streamed
    assert_frame_equal(whole(table), people(), check_exact=True)
    assert all(frame.dtypes.equals(table.schema.dtypes) for frame in frames(table))
    assert max(map(len, frames(table))) <= 64
    in_memory = open_table(people())
    assert table.digest() == in_memory.digest()
    assert_frame_equal(table.sample(20, seed=1), in_memory.sample(20, seed=1))
    assert table.profile(["race", "children"]) == in_memory.profile(["race", "children"])


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_streamed_flips_equal_brute_force(name, tmp_path, streaming):
    def model(rows):
        return (rows["income"] + 8 * (rows["sex"] == "Male") > 55).astype(int)

    flips = butfor.flip_test(model, saved(people(), tmp_path, name), SPEC, batch_size=50)
    assert flips.flipped.tolist() == people()["income"].between(47, 55, "right").tolist()


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_fraction_in_the_last_row_sets_the_dtype_of_all(name, tmp_path, streaming):
    frame = people().assign(age=pd.Series([40] * 299 + [40.5], dtype=object))
    table = open_table(saved(frame, tmp_path, name), SPEC, batch_size=50)
    assert {str(batch["age"].dtype) for batch in frames(table)} == {"float64"}
    assert table.take([299])["age"].item() == 40.5


def test_parquet_row_groups_share_categories_and_gaps(tmp_path, streaming):
    groups = [
        pa.table({"job": pa.array(jobs).dictionary_encode(), "age": ages})
        for jobs, ages in ((["nurse", "cook"], [30, 40]), (["pilot", "cook"], [50, None]))
    ]
    with pq.ParquetWriter(tmp_path / "a.parquet", groups[0].schema) as writer:
        for group in groups:
            writer.write_table(group)
    table = open_table(tmp_path / "a.parquet", batch_size=2)
    for batch in frames(table):
        assert batch["job"].cat.categories.tolist() == ["nurse", "cook", "pilot"]
        assert batch["age"].dtype == "float64"
    assert whole(table)["job"].tolist() == ["nurse", "cook", "pilot", "cook"]


def test_parquet_keeps_the_dtypes_that_pandas_saved(tmp_path):
    order = pd.CategoricalDtype(["Male", "Other", "Female"], ordered=True)
    frame = people().astype({"sex": order, "children": "Int8", "income": "float32"})
    frame.sample(frac=1, random_state=0).to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(open_table(tmp_path / "a.parquet").schema, frame[:0])


def test_a_saved_index_is_a_column_only_if_the_spec_names_it(tmp_path):
    people().set_index(["age", "sex"]).to_parquet(tmp_path / "a.parquet")
    found = whole(open_table(tmp_path / "a.parquet", SPEC))
    assert_frame_equal(found, people().drop(columns="age"), check_like=True)


@pytest.mark.parametrize("name", ["a.tsv.zip", "a.xlsx", "folder"])
def test_every_format_gives_the_same_certificate(name, tmp_path):
    def issued(data):
        model = LogisticRegression().fit(people()[["income"]], people()["income"] > 50)
        document = butfor.certify(model, data, SPEC).document
        # The assumptions include the notes on how a file was read.
        return document.model_dump(
            exclude={"issued": True, "assumptions": True, "data": {"source"}}
        )

    assert issued(saved(people(), tmp_path, name)) == issued(people())


def test_a_partitioned_folder_gives_back_the_columns_in_its_paths(tmp_path, streaming):
    people().to_parquet(tmp_path / "t", partition_cols=["race", "postcode"])
    table = open_table(tmp_path / "t")
    found = whole(table)[people().columns].sort_values("income", ignore_index=True)
    assert_frame_equal(found, people().sort_values("income", ignore_index=True))
    assert table.profile(["race"])["race"].counts == people()["race"].value_counts().to_dict()


def test_polars_enums_and_decimals():
    sex = pl.Series(["F", "M"], dtype=pl.Enum(["M", "F"]))
    found = whole(open_table(pl.DataFrame({"sex": sex, "pay": [Decimal("0.1"), Decimal("2.7")]})))
    assert found["sex"].cat.categories.tolist() == ["M", "F"]
    assert found.to_dict("list") == {"sex": ["F", "M"], "pay": [0.1, 2.7]}


def test_json_dates_stay_text_and_absent_keys_are_missing(tmp_path, streaming):
    lines = ['{"day": "2024-01-01", "sex": "F", "n": 1}'] * 400 + ['{"day": "soon"}'] * 900
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    found = whole(open_table(tmp_path / "a.jsonl"))
    assert found["day"].value_counts().to_dict() == {"2024-01-01": 400, "soon": 900}
    assert found.count().to_dict() == {"day": 1300, "sex": 400, "n": 400}


def test_a_workbook_is_read_from_the_one_sheet_that_fits(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"code": [1, 2], "meaning": ["a", "b"]}).to_excel(book, sheet_name="Key")
        people(20).to_excel(book, sheet_name="2023", index=False, startrow=3, startcol=1)
    assert_frame_equal(whole(open_table(tmp_path / "a.xlsx", SPEC)), people(20))
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a") as book:
        people(9).to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(DataError, match=r"'2023', '2024'.*file\.sheet"):
        open_table(tmp_path / "a.xlsx", SPEC)
    assert open_table(tmp_path / "a.xlsx", SPEC.replace(file={"sheet": "2024"})).rows == 9


def test_merged_cells_hold_for_each_of_their_rows(tmp_path):
    frame = people(20).sort_values("sex", ignore_index=True)
    frame.set_index(["sex", "age"]).to_excel(tmp_path / "a.xlsx")
    assert pd.read_excel(tmp_path / "a.xlsx", engine="calamine")["sex"].count() == 2
    assert_frame_equal(whole(open_table(tmp_path / "a.xlsx", SPEC))[frame.columns], frame)


def test_a_stray_cell_far_from_the_table_is_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("butfor.tables.workbook.MOST_CELLS", 10_000)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        people(5).to_excel(book, sheet_name="People", index=False)
        book.sheets["People"]["Z999"] = "x"
    with pytest.raises(DataError, match="row 999 and column 26; the limit is 10,000 cells"):
        open_table(tmp_path / "a.xlsx", SPEC)


def test_the_source_has_no_folders_and_nothing_is_written(tmp_path, streaming, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    table = open_table(saved(people(), tmp_path, "a.tsv.zip"))
    table.digest()
    assert (table.source, open_table(people()).source) == ("a.tsv.zip", None)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tsv.zip"]


def test_frames_keep_their_dtypes_and_get_text_names():
    frame = pd.DataFrame({0: pd.array([1, None], "Int8"), "sex": pd.array(["F", "M"], "string")})
    assert open_table(frame).schema.dtypes.astype(str).to_dict() == {"0": "Int8", "sex": "string"}
    assert frame.columns.tolist() == [0, "sex"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns named 'a'"),
        (pd.DataFrame({1: [1], "1": [2]}), "several columns named '1'"),
        (pd.DataFrame({("a", "b"): [1]}), "several levels"),
        (people()[:0], "no rows"),
        (pa.table(people()[:0]), "no rows"),
        (people()["sex"], "not Series"),
        (people().to_numpy(), "not ndarray"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        open_table(data)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.tsv.zip", "a.parquet", "a.xlsx", "a.jsonl"])
def test_a_file_that_was_cut_short_is_refused(name, tmp_path):
    path = saved(people(), tmp_path, name)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(DataError, match=f"Cannot read {name}"):
        open_table(path)


def test_wrong_paths_and_mixed_folders_are_refused(tmp_path):
    saved(people(), tmp_path, "loans.parquet")
    with pytest.raises(DataError, match=r"Did you mean 'loans\.parquet'"):
        open_table(tmp_path / "loan.parquet")
    saved(people().drop(columns="sex"), tmp_path, "more.parquet")
    with pytest.raises(DataError, match="Only some parts of the data have the columns 'sex'"):
        open_table(tmp_path)
    saved(people(), tmp_path, "loans.csv")
    with pytest.raises(DataError, match="mixes parquet and text"):
        open_table(tmp_path)
    (tmp_path / "loans.parquet").rename(tmp_path / "loans.dat")
    with pytest.raises(DataError, match="not text"):
        open_table(tmp_path / "loans.dat")


def test_a_file_that_changes_between_passes_is_refused(tmp_path, streaming):
    table = open_table(saved(people(), tmp_path, "a.csv"))
    saved(people().assign(sex="Male"), tmp_path, "a.csv")
    with pytest.raises(DataError, match="changed during the audit"):
        table.digest()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_the_limit_on_decompressed_size(name, tmp_path, monkeypatch):
    text = b"sex,age\n" + b"F,1\n" * 300_000
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(text))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", text)
    monkeypatch.setattr(files, "FREE_DECOMPRESSED_BYTES", 1_000)
    with pytest.raises(DataError, match="over 200 times its size"):
        open_table(tmp_path / name)
    assert open_table(saved(people(), tmp_path, "ordinary.csv.gz")).rows == 300
