"""A file reaches the model as its training data did."""

import lightgbm
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import butfor
from butfor import Spec
from butfor.errors import DataError
from butfor.tables import TrainingSchema, open_table
from tests.tables.people import frames, people, read, whole

DTYPES = {
    "sex": pd.CategoricalDtype(["Male", "Other", "Female"]),
    "age": "int16",
    "children": "Int64",
    "income": "float32",
    "owner": "float64",
}


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_every_batch_has_the_trained_dtypes(save, tmp_path, streaming):
    path = tmp_path / f"a.{save.removeprefix('to_')}"
    getattr(people().rename(columns=str.upper), save)(path, index=False)
    table = open_table(
        path, training_schema=TrainingSchema(tuple(people()), DTYPES), batch_size=100
    )
    assert_frame_equal(whole(table), people().astype(DTYPES), check_exact=True)
    for batch in frames(table):
        assert batch["sex"].cat.categories.tolist() == ["Male", "Other", "Female"]


def test_a_pandas_frame_is_left_as_it_is():
    assert_frame_equal(
        whole(open_table(people(), training_schema=TrainingSchema((), DTYPES))), people()
    )


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["10001", "1.50"], "str", ["10001", "1.50"]),
        (["01", "02"], "int64", [1, 2]),
        (["1.0", "0"], "bool", [True, False]),
        (["2", "1"], pd.CategoricalDtype([2, 1]), [2, 1]),
        (["2", "1"], pd.CategoricalDtype(["1", "2"]), ["2", "1"]),
        (["MALE", "Female"], pd.CategoricalDtype([" Female", " Male"]), [" Male", " Female"]),
        (["2024-03-01"], "datetime64[s]", [pd.Timestamp("2024-03-01")]),
    ],
)
def test_cells_are_read_as_the_trained_dtype(cells, dtype, values, tmp_path):
    text = "x,y\n" + "".join(f"{cell},1\n" for cell in cells)
    found = whole(read(tmp_path, text, training_schema=TrainingSchema(("x",), {"x": dtype})))["x"]
    assert (found.tolist(), found.dtype) == (values, pd.Series(values, dtype=dtype).dtype)


@pytest.mark.parametrize(
    ("cell", "dtype", "message"),
    [
        ("1.5", "int64", "1.5"),
        ("300", "int8", "300"),
        ("", "int64", "missing values"),
        ("1e60", "float32", r"1e\+60"),
        ("2", "bool", "holds 2"),
        ("many", "float64", "'many'"),
        ("NA", pd.CategoricalDtype(["1", "2"]), "'NA'.*categories '1', '2'"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error(cell, dtype, message, tmp_path):
    with pytest.raises(DataError, match=f"'x'.*{message}"):
        read(
            tmp_path, f"x,y\n1,1\n{cell},1\n", training_schema=TrainingSchema(("x",), {"x": dtype})
        )


def test_a_model_of_categories_gives_the_same_flips_from_a_file(tmp_path):
    rows = people()[["sex", "income"]].astype({"sex": DTYPES["sex"]})
    approved = rows["income"] + 20 * (rows["sex"] == "Male") > 60
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(rows, approved)
    people().assign(sex=people()["sex"].str.lower()).to_csv(tmp_path / "a.csv", index=False)
    swapped = rows.assign(sex=rows["sex"].map({"Male": "Female", "Female": "Male"}))
    by_hand = model.predict(rows) != model.predict(swapped.astype({"sex": DTYPES["sex"]}))
    flips = butfor.flip_test(model, tmp_path / "a.csv", Spec(sensitive=["sex"]))
    assert by_hand.any()
    assert flips.flipped.tolist() == by_hand.tolist()
