"""Kusner et al.'s three predictors of first-year law grades, and which is counterfactually fair."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import butfor

SPEC = butfor.Spec.from_toml(Path(__file__).with_name("spec.toml"))
SENSITIVE, SCORES = ["race", "sex"], ["LSAT", "UGPA"]
PUBLISHED_RMSE = {"full": 0.873, "unaware": 0.894, "fair_additive": 0.918}
SPLITS = 20


def with_sensitive():
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first", sparse_output=False), SENSITIVE), remainder="passthrough"
    )
    return make_pipeline(encoder, LinearRegression())


def predictors(train):
    """The three models, and the equations for the scores that the third is built on."""
    equations = {name: with_sensitive().fit(train[SENSITIVE], train[name]) for name in SCORES}

    def residuals(rows):
        return np.column_stack(
            [rows[name] - equations[name].predict(rows[SENSITIVE]) for name in SCORES]
        )

    on_residuals = LinearRegression().fit(residuals(train), train["ZFYA"])
    full = with_sensitive().fit(train[SENSITIVE + SCORES], train["ZFYA"])
    unaware = LinearRegression().fit(train[SCORES], train["ZFYA"])
    models = {
        "full": lambda rows: full.predict(rows[SENSITIVE + SCORES]),
        "unaware": lambda rows: unaware.predict(rows[SCORES]),
        "fair_additive": lambda rows: on_residuals.predict(residuals(rows)),
    }
    return models, {name: equation.predict for name, equation in equations.items()}


def split(students, seed):
    return train_test_split(students, test_size=0.2, random_state=seed)


def errors(train, test):
    return {
        name: np.sqrt(np.mean((model(test) - test["ZFYA"]) ** 2))
        for name, model in predictors(train)[0].items()
    }


def flips(train, test):
    """With twins from the additive equations that the third model is built on."""
    models, equations = predictors(train)
    for name, model in models.items():
        found = butfor.flip_test(model, test[SENSITIVE + SCORES], SPEC.replace(equations=equations))
        alone = found.by_attribute.set_index("attribute")["rate"]
        yield {
            "model": name,
            "direct": found.direct.value,
            "through the graph": found.rate.value,
            "race alone": alone["race"],
            "sex alone": alone["sex"],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="law_data.csv, with race, sex, LSAT, UGPA and ZFYA")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=SPLITS)
    options = parser.parse_args()
    students = pd.read_csv(options.data)

    # The paper gives one random split without its seed, so compare it with the spread of many.
    rmse = pd.DataFrame(errors(*split(students, seed)) for seed in range(options.splits))
    summary = rmse.agg(["mean", "std", "min", "max"]).T.assign(published=PUBLISHED_RMSE)
    print(f"RMSE over {options.splits} splits\n{summary.round(3)}\n")

    train, test = split(students, seed=0)
    table = pd.DataFrame(flips(train, test)).to_string(index=False, float_format="{:.3f}".format)
    print(f"Share of students whose prediction moves by over {SPEC.tolerance}\n{table}\n")

    # The third model is fair only as far as its equations are right.
    print(f"The mechanisms that butfor would choose:\n{butfor.fit_mechanisms(students, SPEC)}\n")

    unaware = LinearRegression().fit(train[SCORES], train["ZFYA"])
    certificate = butfor.certify(unaware, test[SENSITIVE + SCORES], SPEC)
    certificate.save(options.out)
    print(f"The unaware model:\n{certificate}")


if __name__ == "__main__":
    main()
