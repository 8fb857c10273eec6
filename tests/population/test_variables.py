"""A variable's values come back from their numbers unchanged, and draws stay in its domain."""

import numpy as np
import pandas as pd
import pytest

from butfor import Spec
from butfor.population import Variable, describe_population, encode_column
from butfor.tables import open_table

COLUMNS = {
    "int8": pd.Series([-128, 0, 127], dtype="int8"),
    "nullable": pd.Series([1, None, 3], dtype="Int16"),
    "float32": pd.Series([0.1, np.nan, 2.5], dtype="float32"),
    "flag": pd.Series([True, False, True]),
    "object": pd.Series(["b", np.nan, "a"], dtype=object),
    "string": pd.Series(["b", None, "a"], dtype="string"),
    "category": pd.Series(["b", None, "a"], dtype=pd.CategoricalDtype(["b", "c", "a"])),
    "no text": pd.Series([None] * 3, dtype=pd.CategoricalDtype(["a"])),
}


def variable_of(column, **declared):
    spec = Spec(sensitive=["sex"], domains={"x": declared} if declared else {})
    table = open_table(pd.DataFrame({"sex": ["F", "M", "F"], "x": column}))
    return Variable.of(describe_population(table, spec).domains(["x"])["x"])


@pytest.mark.parametrize("name", COLUMNS)
def test_values_and_dtypes_survive_the_round_trip(name):
    frame, variable = COLUMNS[name].to_frame("x"), variable_of(COLUMNS[name])
    numbers = variable.encode(frame)
    assert np.isnan(numbers).tolist() == frame["x"].isna().tolist()
    pd.testing.assert_frame_equal(pd.DataFrame(variable.columns(numbers)), frame)


@pytest.mark.parametrize(
    ("dtype", "number", "widened"),
    [
        ("int8", 0.5, "float64"),
        ("int8", np.nan, "float64"),
        ("int8", 300, "int64"),
        ("Int8", np.nan, "Int8"),
        ("Int8", 300, "Int64"),
    ],
)
def test_a_dtype_is_widened_only_for_what_it_cannot_hold(dtype, number, widened):
    decoded = pd.Series(Variable("x", pd.Series(dtype=dtype).dtype).decode(np.array([1.0, number])))
    assert decoded.dtype == widened
    np.testing.assert_array_equal(decoded.astype(float), [1, number])


def test_an_unknown_level_can_be_told_from_a_missing_one():
    numbers = encode_column(pd.Series(["b", "z", None]), ("a", "b"), unknown=-1)
    np.testing.assert_array_equal(numbers, [1, -1, np.nan])


@pytest.mark.parametrize(
    ("column", "declared", "drawn"),
    [
        (COLUMNS["object"], {}, {0, 1}),
        (pd.Series([1, 2, 3]), {"min": 1, "max": 4}, {1, 2, 3, 4}),
        (pd.Series([1, 2, 3], dtype="uint8"), {}, set(range(10))),
    ],
)
def test_draws_reach_every_value_that_the_domain_and_dtype_allow(column, declared, drawn):
    assert set(variable_of(column, **declared).draw(np.linspace(0, 1, 99), -9.5, 9.5)) == drawn
