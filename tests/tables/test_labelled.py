"""Stata, SPSS, SAS and ARFF files: value labels, missing codes, and which of them a model gets."""

import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

import butfor
from butfor import Spec
from butfor.errors import DataError
from butfor.tables import TrainingSchema, open_table
from tests.tables.people import whole

PLAIN = pd.DataFrame(
    {"SEX": ["F", "M", None], "ZIP": ["02134"] * 3, "AGE": [0, 41, 52], "PAY": [0.5, np.nan, 7]}
)
CODED = pd.DataFrame({"sex": [1, 2, 2, 9], "age": [30, 40, 50, 99], "denied": [1, 0, 0, 0]})
LABELS = {
    "sex": {1: "Woman", 2: "Man", 9: "Refused"},
    "age": {99: "99 or over"},
    "denied": {0: "no", 1: "yes"},
}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.dta", "write_dta"),
        ("a.sav", "write_sav"),
        ("a.xpt", "write_xport"),
        ("a.sas7bdat", "write_sas7bdat"),
    ],
)
def test_each_format_gives_the_table_and_its_digest(name, write, tmp_path):
    getattr(pyreadstat, write)(PLAIN, tmp_path / name)
    table = open_table(tmp_path / name)
    assert_frame_equal(whole(table), PLAIN)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    assert open_table(tmp_path / f"{name}.gz").digest() == open_table(PLAIN).digest()
    (tmp_path / name).write_text("sex,age\nF,30\n")
    with pytest.raises(DataError, match=r"as a (Stata|SPSS|SAS) file"):
        open_table(tmp_path / name)


@pytest.mark.parametrize("name", ["a.por", "a.zsav"])
def test_portable_and_compressed_spss_files_are_read(name, tmp_path):
    options = {"compress": True} if name == "a.zsav" else {}
    write = pyreadstat.write_sav if options else pyreadstat.write_por
    write(PLAIN, tmp_path / name, **options)
    assert_frame_equal(whole(open_table(tmp_path / name)), PLAIN)
    # A portable file spells every name in capitals.
    write(CODED.rename(columns=str.upper), tmp_path / name, **options)
    spec = Spec(sensitive=["sex"], decision="denied", favorable=0)
    assert butfor.group_metrics(None, tmp_path / name, spec).rate("selection_rate").count == 3


@pytest.fixture
def survey(tmp_path):
    CODED.to_stata(tmp_path / "a.dta", write_index=False, value_labels=LABELS)
    return tmp_path / "a.dta"


def test_labels_are_read_where_every_code_has_one(survey):
    assert whole(open_table(survey)).to_dict("list") == {
        "sex": ["Woman", "Man", "Man", "Refused"],
        "age": [30, 40, 50, 99],
        "denied": ["yes", "no", "no", "no"],
    }


@pytest.mark.parametrize("favorable", [0, "no"])
@pytest.mark.parametrize("missing", ["9", "Refused"])
def test_the_spec_may_speak_of_codes_or_of_labels(favorable, missing, survey):
    file = {"missing_in": {"sex": [missing]}}
    spec = Spec(sensitive=["sex"], decision="denied", favorable=favorable, file=file)
    assert butfor.group_metrics(None, survey, spec).rate("selection_rate").count == 3
    assert whole(open_table(survey, spec))["sex"].isna().tolist() == [False, False, False, True]


def test_a_model_that_was_trained_on_codes_gets_codes(survey):
    model = DecisionTreeClassifier().fit(CODED[["sex"]], CODED["sex"] == 2)
    assert butfor.flip_test(model, survey, Spec(sensitive=["sex"])).rate.count == 4


def test_a_model_that_could_take_either_is_not_guessed_at(survey):
    expected = TrainingSchema(("sex",), unlisted=frozenset(["sex"]))
    with pytest.raises(DataError, match=r"domains\.sex\.values"):
        open_table(survey, Spec(sensitive=["sex"]), training_schema=expected)
    for values in ([1, 2, 9], ["Woman", "Man", "Refused"]):
        spec = Spec(sensitive=["sex"], domains={"sex": {"values": values}})
        assert whole(open_table(survey, spec, training_schema=expected))["sex"][0] == values[0]


def test_a_model_of_unnamed_categories_gets_them_in_the_order_of_their_codes(survey):
    table = open_table(
        survey, training_schema=TrainingSchema(("sex",), {"sex": pd.CategoricalDtype()})
    )
    assert whole(table)["sex"].cat.codes.tolist() == [0, 1, 1, 2]


def test_codes_that_the_file_declares_missing_are_missing(tmp_path):
    pyreadstat.write_sav(
        CODED, tmp_path / "a.sav", variable_value_labels=LABELS, missing_ranges={"sex": [9]}
    )
    pyreadstat.write_dta(
        CODED.assign(sex=[1, 2, 2, "a"]),
        tmp_path / "a.dta",
        variable_value_labels={"sex": {1: "Woman", 2: "Man", "a": "Refused"}},
        missing_user_values={"sex": ["a"]},
    )
    for name in ("a.sav", "a.dta"):
        seen = open_table(tmp_path / name).profile(["sex"])["sex"]
        assert (seen.counts, seen.missing) == ({"Woman": 1, "Man": 2}, 1)


def test_arff_with_quotes_gaps_and_sparse_rows(tmp_path):
    head = (
        "% Loans\n@RELATION loans\n@attribute 'marital status' {single,'mariée, or so'}\n"
        "@attribute pay real\n@attribute note string\n@attribute class {0,1}\n@data\n"
    )
    rows = "'mariée, or so',1.234,'a b',1\n% more\n?,?,c,0\n{2 d, 3 1}\n"
    (tmp_path / "a.arff").write_text(head + rows, encoding="utf-8")
    expected = {
        "marital status": ["mariée, or so", None, "single"],
        "pay": [1.234, np.nan, 0],
        "note": ["a b", "c", "d"],
        "class": [1, 0, 1],
    }
    assert_frame_equal(whole(open_table(tmp_path / "a.arff")), pd.DataFrame(expected))
    (tmp_path / "a.arff").write_text(head + "widowed,1,a,1\n", encoding="utf-8")
    with pytest.raises(DataError, match=r"ARFF.*widowed"):
        open_table(tmp_path / "a.arff")
