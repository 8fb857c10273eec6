"""Against folktables itself, and against the Census Bureau's data dictionaries."""

import random
import zipfile

import folktables
import numpy as np
import pandas as pd
import pytest
from folktables import ACSDataSource, BasicProblem
from sklearn.tree import DecisionTreeClassifier

import butfor
from butfor.datasets import codebook, from_arrays, load_acs
from butfor.datasets.pums import PumsFile
from butfor.errors import DataError, SpecError

PUBLISHED = {"categories": False, "keep_missing": False}
STOCK = [name for name, task in vars(folktables.acs).items() if isinstance(task, BasicProblem)]
PEOPLE = pd.DataFrame(
    {"AGEP": [45, 12, 70], "SEX": [2, 1, 1], "RAC1P": [6, 2, 1], "ESR": [1, None, 6], "PWGTP": 9}
)


def task_of(*features, **keys):
    return BasicProblem(list(features), "ESR", lambda status: status == 1, **keys)


def cached(root, frame, name="2018/1-Year/psam_p10.csv"):
    year, horizon, file = name.split("/")
    (root / year / horizon).mkdir(parents=True, exist_ok=True)
    frame.to_csv(root / name, index=False)
    return root / year / horizon / file


@pytest.fixture(scope="module")
def sample(shared_data):
    return shared_data / "acs/acs2011_person_sample.csv.gz"


@pytest.fixture(scope="module")
def real(sample, tmp_path_factory):
    """A cache that holds real records, and what folktables reads from it."""
    root = tmp_path_factory.mktemp("cache")
    people = pd.read_csv(sample, dtype=str, nrows=1500)
    cached(root, people.assign(RACNH=people.RACNHPI, RACPI=people.RACNHPI))
    return root, ACSDataSource("2018", "1-Year", "person", root).get_data(["DE"])


@pytest.mark.parametrize("name", STOCK)
def test_every_stock_task_equals_folktables(name, real):
    root, everything = real
    features, label, group = getattr(folktables, name).df_to_numpy(everything)
    acs = load_acs(name, states=["DE"], root=root, **PUBLISHED)
    assert np.array_equal(acs.features, features)
    assert np.array_equal(acs.target, label)
    assert np.array_equal(acs.data.RAC1P, group)


def test_categories_labels_and_the_starting_spec(real):
    acs = load_acs("employment", "de", "2018", root=real[0])
    assert acs.source == "ACS PUMS 2018 1-Year, DE (ACSEmployment)"
    assert [name for name in acs.features if acs.data[name].dtype != "category"] == ["AGEP"]
    assert acs.data.SCHL.cat.ordered
    assert (acs.data.SEX == "Female").equals(real[1].SEX == 2)
    assert (acs.data.RAC1P == "Black").equals(real[1].RAC1P == 2)
    assert acs.data.ESP.isna().equals(real[1].ESP.isna())
    assert (acs.spec.sensitive, acs.spec.weight) == (("SEX", "RAC1P"), "PWGTP")
    assert list(acs.spec.domains) == ["AGEP"]


def test_a_certificate_says_where_the_people_came_from(tmp_path):
    cached(tmp_path, pd.concat([PEOPLE] * 4), "2019/1-Year/psam_p10.csv")
    acs = load_acs(task_of("AGEP"), "DE", 2019, root=tmp_path)
    certificate = butfor.certify(lambda rows: rows.AGEP > 30, acs.data[1:], acs.spec)
    assert certificate.document.data.source == acs.source
    assert "PUMS 2019 1-Year, DE" in acs.source


def test_missing_does_not_collide_with_a_real_zero(tmp_path):
    path = cached(tmp_path, PEOPLE.assign(PINCP=[0, None, 5]))
    task = task_of("PINCP", postprocess=lambda x: np.nan_to_num(x, -1))
    assert load_acs(task, path=path).data.PINCP.isna().tolist() == [False, True, False]
    assert load_acs(task, path=path, keep_missing=False).data.PINCP.tolist() == [0, 0, 5]


def dictionary(shared_data, year):
    path = shared_data / f"acs/PUMS_Data_Dictionary_{year}.csv"
    return pd.read_csv(path, names=["row", "name", "type", "width", "code", "last", "label"])


# What the two dictionaries word differently.
SAME_MEANING = {
    "Opposite-sex husband/wife/spouse": "Husband/wife",
    "Same-sex husband/wife/spouse": "Husband/wife",
    "Opposite-sex unmarried partner": "Unmarried partner",
    "Same-sex unmarried partner": "Unmarried partner",
    "Roommate or housemate": "Housemate or roommate",
    "Bus": "Bus or trolley bus",
    "Subway or elevated rail": "Subway or elevated",
    "Long-distance train or commuter train": "Railroad",
    "Light rail, streetcar, or trolley": "Streetcar or trolley car (carro publico in Puerto Rico)",
    "Worked from home": "Worked at home",
}


@pytest.mark.parametrize(("old", "new"), [("RELP", "RELSHIPP"), ("JWTR", "JWTRNS")])
def test_the_codes_of_2019_keep_their_meaning(old, new, shared_data, tmp_path):
    def labels(year, name):
        rows = dictionary(shared_data, year).query("row == 'VAL' and code != 'bb'")
        return {int(row.code): row.label for row in rows[rows.name == name].itertuples()}

    before, after = labels(2018, old), labels(2019, new)
    path = cached(tmp_path, PEOPLE[:1].merge(pd.Series(list(after), name=new), how="cross"))
    acs = load_acs(task_of(old), path=path)
    meanings = [SAME_MEANING.get(label, label) for label in after.values()]
    assert [before[code] for code in acs.data[old]] == meanings
    assert f"{old} taken from {new}" in acs.source


def test_quantities_are_the_dictionarys_numeric_columns(shared_data):
    names = dictionary(shared_data, 2019).query("row == 'NAME'")
    person = names.iloc[names.name.tolist().index("SPORDER") :]
    assert set(person.name[person.type == "N"]) == codebook.QUANTITIES


def test_a_stock_task_runs_on_the_columns_of_2023(real, tmp_path):
    later = real[1].copy().assign(RELSHIPP=20, JWTRNS=3).drop(columns=["RELP", "JWTR"])
    cached(tmp_path, later.rename(columns={"ST": "STATE"})[:300], "2023/1-Year/psam_p10.csv")
    data = load_acs("ACSTravelTime", ["DE"], 2023, root=tmp_path).data
    assert (set(data.RELP), set(data.JWTR)) == ({0}, {4})
    assert data.ST.tolist() == folktables.acs.travel_time_filter(real[1][:300]).ST.tolist()


def test_each_state_is_read_under_its_own_header_and_random_is_left_alone(tmp_path):
    cached(tmp_path, PEOPLE, "2016/1-Year/ss16pde.csv")
    cached(tmp_path, PEOPLE.iloc[:, ::-1].rename(columns=str.lower), "2016/1-Year/ss16pmt.csv")
    before = random.getstate()
    data = load_acs(task_of("AGEP"), ["DE", "MT", "DE"], 2016, root=tmp_path).data
    assert random.getstate() == before
    assert data.AGEP.tolist() == [45, 12, 70] * 2


def test_padded_blanks_and_a_zip_as_the_census_ships_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "csv_pde.zip", "w") as archive:
        archive.writestr("README.pdf", "")
        archive.writestr("p.csv", "SOCP,SEX,ESR,WKHP,PWGTP\n1110XX,1,1, 8,00031\n  ,2, ,  ,00007\n")
    data = load_acs(task_of("SOCP", "WKHP"), path=tmp_path / "csv_pde.zip").data
    assert data.iloc[0].tolist() == ["1110XX", 8, True, "Male", 31]
    assert data.iloc[1].isna().tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("preprocess", "narrow"),
    [
        (lambda rows: rows[rows["WKHP"] > 0], True),
        (lambda rows: rows[rows.WKHP > 0], True),
        (lambda rows: rows.query("WKHP > 0"), True),
        (lambda rows: rows[rows.WKHP > 0] if "WKHP" in rows else rows, False),
    ],
)
def test_only_the_columns_that_preprocess_needs_are_read(preprocess, narrow, tmp_path, monkeypatch):
    path = cached(tmp_path, PEOPLE.assign(WKHP=[40, None, 9], OTHER=0))
    asked, read = [], PumsFile.read

    def watched(file, columns, head=False):
        asked[:] = columns
        return read(file, columns, head=head)

    monkeypatch.setattr(PumsFile, "read", watched)
    assert load_acs(task_of("AGEP", preprocess=preprocess), path=path).data.AGEP.tolist() == [
        45,
        70,
    ]
    assert ("OTHER" not in asked) == narrow


def test_a_users_own_derived_feature_group_and_postprocess(tmp_path):
    task = task_of(
        "OLD",
        "SEX",
        group="RAC1P",
        group_transform=lambda race: race == 1,
        preprocess=lambda rows: rows.assign(OLD=rows.AGEP // 62),
        postprocess=lambda features: features - [0, 1],
    )
    data = load_acs(task, path=cached(tmp_path, PEOPLE)).data
    assert data[["OLD", "SEX", "RAC1P"]].to_numpy().tolist() == [
        [0, 1, False],
        [0, 0, False],
        [1, 0, True],
    ]


@pytest.mark.parametrize(
    ("task", "people", "message"),
    [
        ("ACSIncom", PEOPLE, "Did you mean 'ACSIncome'"),
        (task_of("AGE"), PEOPLE, "Did you mean 'AGEP'"),
        (task_of("ESR"), PEOPLE, "also one of its features"),
        (task_of("RELSHIPP"), PEOPLE.assign(RELP=0), "Use 'RELP'"),
        (task_of("RELP"), PEOPLE.assign(RELSHIPP=39), "RELSHIPP holds 39"),
        (task_of("AGEP"), PEOPLE.assign(RAC1P=0), "RAC1P holds 0"),
        (task_of("AGEP"), PEOPLE.assign(ESR=["1", "b", "6"]), "'ESR' holds text"),
        (task_of("AGEP"), PEOPLE[:0], "No people"),
        (task_of("AGEP"), pd.DataFrame({"<html>Not found": []}), "failed download"),
        (task_of("AGEP", preprocess=lambda rows: rows["NOPE"]), PEOPLE, "KeyError: 'NOPE'"),
        (task_of("AGEP", postprocess=lambda x: x[1:]), PEOPLE, "one column for each feature"),
    ],
)
def test_errors_name_the_cause(task, people, message, tmp_path):
    with pytest.raises((DataError, SpecError), match=message):
        load_acs(task, path=cached(tmp_path, people))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either states"),
        ({"states": []}, "at least one state"),
        ({"states": "Delaware"}, "two-letter"),
        ({"states": "DE", "year": 2011}, "before 2014"),
        ({"states": "DE", "horizon": "1-year"}, "Did you mean '1-Year'"),
        ({"states": "DE"}, r"psam_p10\.csv\. Pass download=True"),
        ({"path": "absent.csv"}, "Cannot read absent.csv"),
    ],
)
def test_wrong_options(options, message, tmp_path):
    with pytest.raises((DataError, SpecError), match=message):
        load_acs("income", root=tmp_path, **options)


def test_replicate_weights_give_the_census_variance(shared_data):
    path = shared_data / "acs/sea_pop16.csv.gz"
    acs = load_acs(task_of("AGEP"), path=path, sensitive="SEX", replicate_weights=True)
    groups = butfor.group_metrics(lambda rows: rows.AGEP > 200, acs.data, acs.spec)

    women = pd.read_csv(path).query("SEX == 2")
    weights = women.filter(regex="(?i)pwgtp")
    full, *replicates = weights[women.ESR == 1].sum() / weights.sum()
    error = np.sqrt(4 / 80 * ((np.array(replicates) - full) ** 2).sum())
    rate = groups.rate("base_rate", {"SEX": "Female"})
    assert rate.value == pytest.approx(full)
    assert (rate.high - rate.low) / 2 == pytest.approx(1.96 * error, rel=0.04)
    nobody = groups.rate("selection_rate", {"SEX": "Female"})
    assert nobody.value == 0
    assert 0 < nobody.high < 0.01


def test_arrays_whose_group_the_model_never_sees(real):
    task = task_of("AGEP", "SCHL", group="SEX", postprocess=np.nan_to_num)
    features, label, group = task.df_to_numpy(real[1])
    model = DecisionTreeClassifier(max_depth=3).fit(features, label)
    arrays = from_arrays(features, label, group)
    groups = butfor.group_metrics(model, arrays.data, arrays.spec)
    by_hand = model.predict(features)[(group == 2) & ~label].mean()
    assert groups.rate("fpr", {"group": 2}).value == pytest.approx(by_hand)
    with pytest.raises(DataError, match="one label and one group"):
        from_arrays(features, label[1:], group)


@pytest.mark.parametrize("task", [None, "ACSEmployment"])
def test_a_group_that_is_also_a_feature_is_flipped_where_the_model_reads_it(task, real):
    features, label, group = folktables.ACSEmployment.df_to_numpy(real[1])
    model = DecisionTreeClassifier().fit(features, group == 1)
    arrays = from_arrays(features, label, group, task)
    assert butfor.flip_test(model, arrays.data, arrays.spec).rate.value == 1
