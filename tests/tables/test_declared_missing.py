"""What the spec declares missing is missing, whatever kind of table holds it."""

import pandas as pd
import pyarrow as pa
import pytest

from butfor import Spec
from butfor.tables import open_table
from tests.tables.people import whole

PEOPLE = pd.DataFrame(
    {
        "race": pd.Categorical(["A", "Not given", "B", "?"]),
        "job": ["x", "?", "Not given", "y"],
        "age": [30, 8888, 40, 50],
        "pay": [8888.0, 1.5, -999.0, 2.0],
    }
)
FILE = {"missing": ["?", "-999"], "missing_in": {"age": ["8888"], "race": ["Not given"]}}


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl", "pandas", "arrow"])
def test_every_kind_of_table_has_the_same_gaps(kind, tmp_path):
    PEOPLE.to_csv(tmp_path / "a.csv", index=False)
    PEOPLE.to_parquet(tmp_path / "a.parquet", row_group_size=1)
    PEOPLE.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    data = {"pandas": PEOPLE, "arrow": pa.table(PEOPLE)}.get(kind, tmp_path / f"a.{kind}")
    read = whole(open_table(data, Spec(sensitive=["race"], file=FILE), batch_size=1))
    gaps = {name: column.isna().to_numpy().nonzero()[0].tolist() for name, column in read.items()}
    assert gaps == {"race": [1, 3], "job": [1], "age": [1], "pay": [2]}
    assert read["age"].sum() == 120
    assert PEOPLE.notna().all(axis=None)
