import numpy as np
import pandas as pd
import pytest

from butfor.errors import ModelError
from butfor.tables import memory
from butfor.tables.memory import Answers, Memory, row_keys


class Doubler:
    def __init__(self):
        self.memory, self.asked = Memory([self]), []

    def ask(self, rows):
        self.asked += rows["x"].tolist()
        return Answers(rows["x"].to_numpy() * 2)

    def __call__(self, values):
        return self.memory.answers(self, "", pd.DataFrame({"x": values}), self.ask).values


def test_answers_are_the_functions_own_and_no_row_is_asked_twice():
    double, rng = Doubler(), np.random.default_rng(0)
    for size in rng.integers(1, 400, 60):
        values = rng.integers(3_000, size=size)
        answers = double(values)
        assert answers.tolist() == (2 * values).tolist()
        answers[:] = -1  # The caller's copy is its own.
    assert len(double.asked) == len(set(double.asked))


def test_a_full_memory_stops_growing_and_still_serves_what_it_knows(monkeypatch):
    monkeypatch.setattr(memory, "MOST_BYTES", 16 * 200)
    double = Doubler()
    for start in [*range(0, 1_000, 100), 0, 900]:
        values = np.arange(start, start + 100)
        assert double(values).tolist() == (2 * values).tolist()
    assert double.memory.size == 16 * 200
    assert double.asked == [*range(1_000), *range(900, 1_000)]


def test_rows_that_a_model_could_tell_apart_have_other_keys():
    columns = [
        pd.Series([1, True, 1.0, "1", None, np.nan, pd.NA, "None"], dtype=object),
        pd.Series([0.0, -0.0, 1.0, np.nan]),
        pd.Series([0.0, -0.0, 1.0, None], dtype="Float64"),
        pd.Series([0, 1]),
        pd.Series([False, True]),
        pd.Series([0, 1, None], dtype="Int64"),
        pd.Series(["a", "A", "", None], dtype="string"),
        pd.Series(["a", "b", None], dtype=pd.CategoricalDtype(["a", "b"])),
        pd.Series(["a", "b", None], dtype=pd.CategoricalDtype(["b", "a"])),
        pd.Series(["a", "b", None], dtype=pd.CategoricalDtype(["b", "a"], ordered=True)),
    ]
    frames = [it.to_frame(name) for it in columns for name in "xy"]
    frames.append(pd.DataFrame({"x": [0, 1, 0, 1], "y": [0, 0, 1, 1]}))
    keys = np.concatenate([row_keys(it) for it in frames])
    assert len(set(keys)) == len(keys)
    for frame in frames:
        assert row_keys(frame[::-1]).tolist() == row_keys(frame)[::-1].tolist()


@pytest.mark.parametrize("alone", ["refuses", "changes dtype"])
def test_a_function_that_treats_the_new_rows_alone_otherwise_is_given_them_all(alone):
    def ask(rows):
        if len(rows) == 1 and alone == "refuses":
            raise ModelError("too few")
        return Answers(rows["x"].to_numpy(str if len(rows) == 1 else int))

    kept = Memory([ask])
    for values in ([1, 2], [1, 2, 3]):
        assert kept.answers(ask, "", pd.DataFrame({"x": values}), ask).values.tolist() == values


class Masked:
    def __init__(self, number):
        self.number = number

    def __repr__(self):
        return "***"


@pytest.mark.parametrize("dtype", [object, "category"])
def test_objects_that_print_alike_each_get_their_own_answer(dtype):
    def ask(rows):
        return Answers(np.array([it.number for it in rows["x"]]))

    kept = Memory([ask])
    for numbers in ([1, 2], [3, 4]):
        rows = pd.DataFrame({"x": map(Masked, numbers)}, dtype=dtype)
        assert kept.answers(ask, "", rows, ask).values.tolist() == numbers
