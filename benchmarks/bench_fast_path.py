"""flip_test, end to end, beside the loop that people write: copy, set the columns, predict.

Both run on every core. The loop only finds who flips; flip_test also reads and checks the model,
and makes all its tables. Training the five models is part of the two minutes or so that this takes.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from harness import DATA, compare, heading, seconds
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import butfor

TRAINING_ROWS = 100_000
TARGET = 5


def models():
    columns = make_column_transformer(
        (StandardScaler(), ["AGEP", "WKHP", "SCHL"]),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return {
        "XGBoost, 100 trees of depth 6": XGBClassifier(n_estimators=100, max_depth=6),
        "LightGBM, 100 trees": LGBMClassifier(verbose=-1),
        "HistGradientBoosting, 100 trees": HistGradientBoostingClassifier(early_stopping=False),
        "random forest, 100 trees of depth 12": RandomForestClassifier(
            max_depth=12, n_jobs=-1, random_state=0
        ),
        "logistic Pipeline": make_pipeline(columns, LogisticRegression(max_iter=300)),
    }


def census(part):
    people = pd.read_parquet(DATA / "acs" / f"ACSIncome.{part}.parquet")
    return people.drop(columns="PINCP"), people["PINCP"]


def by_hand(model, people, sensitive):
    """One predict for each joint setting. A person's own setting is among them."""
    decisions = np.array(
        [
            model.predict(people.assign(**dict(zip(sensitive, setting, strict=True))))
            for setting in product(*(people[column].unique() for column in sensitive))
        ]
    )
    return decisions.min(axis=0) != decisions.max(axis=0)


def race(job, model, people, sensitive, target):
    answers = {}

    def run(name, find):
        answers[name] = find()

    spec = butfor.Spec(sensitive=sensitive)
    ours = seconds(partial(run, "ours", lambda: butfor.flip_test(model, people, spec).flipped))
    theirs = seconds(partial(run, "theirs", lambda: by_hand(model, people, sensitive)))
    assert (answers["ours"] == answers["theirs"]).all(), f"{job}: other people flip"
    compare(job, ours, "the loop", theirs, target)


def main():
    inputs, label = census("validation")
    fitted = {
        name: model.fit(inputs[:TRAINING_ROWS], label[:TRAINING_ROWS])
        for name, model in models().items()
    }
    people, _ = census("test")
    for model in fitted.values():  # compile the kernels, or load them from the disk
        butfor.flip_test(model, people[:100], butfor.Spec(sensitive=["SEX"]), fast=True)
    heading(f"Flip test, sex x race (18 settings), {len(people):,} people")
    for name, model in fitted.items():
        race(name, model, people, ["SEX", "RAC1P"], TARGET)
    name, model = next(iter(fitted.items()))
    heading("Flip test, other jobs")
    race(f"{name}; age, 100,000 people", model, people[:100_000], ["AGEP"], TARGET)
    race(f"{name}; sex alone (2 values)", model, people, ["SEX"], None)
    race(f"{name}; sex x race, 2,000 people", model, people[:2_000], ["SEX", "RAC1P"], None)


if __name__ == "__main__":
    main()
