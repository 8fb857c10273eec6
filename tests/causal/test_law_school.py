"""The law school study, against the paper that it repeats."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

STUDY = Path(__file__).parents[2] / "models" / "law_school" / "study.py"


@pytest.fixture(scope="module")
def study():
    return runpy.run_path(str(STUDY))


@pytest.fixture(scope="module")
def students(shared_data):
    return pd.read_csv(shared_data / "classic/law_data.csv.gz")


def test_the_errors_are_the_published_ones_up_to_the_split(study, students, figures):
    published = pd.Series(figures["law_school"]["rmse"])
    splits = (study["split"](students, seed) for seed in range(3))
    shortfall = published - pd.DataFrame(study["errors"](*split) for split in splits).mean()
    # One split moves all three errors together, by about 0.01.
    assert shortfall.abs().max() < 0.02
    assert shortfall.max() - shortfall.min() < 0.005


def test_only_the_model_on_residuals_is_counterfactually_fair(study, students):
    found = pd.DataFrame(study["flips"](*study["split"](students, 0))).set_index("model")
    assert found["race alone"].round(2).to_dict() == {"full": 1, "unaware": 1, "fair_additive": 0}
    assert found.loc["unaware", "direct"] == found.loc["fair_additive", "through the graph"] == 0
