from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from butfor.tables import open_table
from tests.tables.people import people

CELLS = st.sampled_from([None, 0, 1, 1.5, 2**60, 2**60 + 1, "", "1", "a", "ab", "b"])
TABLES = st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=14)


def digest(frame, batch_size=None):
    return open_table(frame, batch_size=batch_size).digest()


@given(TABLES, st.integers(1, 15), st.integers(0, 13), CELLS)
def test_digests_are_equal_just_when_the_cells_are(rows, batch_size, at, cell):
    changed = list(rows)
    changed[at % len(rows)] = (rows[at % len(rows)][0], cell)
    first, second = (pd.DataFrame(each, dtype=object) for each in (rows, changed))
    with patch("butfor.tables.digest.BLOCK_ROWS", 4):
        assert digest(first, batch_size) == digest(first)
        assert (digest(second, batch_size) == digest(first)) == (changed == rows)


def test_dtypes_index_and_batches_play_no_part():
    frame = people(40_000)
    other = frame.astype({"sex": "category", "race": object, "age": float, "children": "Int8"})
    assert digest(other.set_axis(frame.index[::-1]), 2**14) == digest(frame, 9_999) == digest(frame)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[::-1],
        lambda frame: frame[:-1],
        lambda frame: frame.fillna(0),
        lambda frame: frame.rename(columns={"sex": "gender"}),
        lambda frame: frame.assign(income=np.nextafter(frame["income"], 0)),
        lambda frame: frame.assign(age=frame["age"].astype(str)),
    ],
)
def test_any_change_shows(change):
    assert digest(change(people())) != digest(people())


def test_where_one_text_ends_matters():
    assert digest(pd.DataFrame({"a": ["ab", "c"]})) != digest(pd.DataFrame({"a": ["a", "bc"]}))
