"""The pay gap among US government employees, split as Plecko and Bareinboim split it.

    python models/census_salary/study.py gov_census.csv --out out/census_salary

The data is `gov_census` from the R package faircause, whose vignette uses the first 20,000 people.

The total and the spurious effect agree with the vignette; the direct effect is smaller. faircause
averages its estimator over the men, which leaves a random forest's prediction of what they would
earn as women, with no correction for the forest's errors on women. A forest pulls rare occupations
towards the mean, so part of what they explain is left as direct. Below, a plain forest comes near
the published figure; corrected, it moves towards butfor's, with which least squares agrees. The
published margins come from resampling fixed predictions, so they leave out the forest's error.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.preprocessing import OneHotEncoder

import butfor

SPEC = butfor.Spec.from_toml(Path(__file__).with_name("spec.toml"))
ROWS = 20_000
# From the vignette: each effect, and the margin of its 95% interval.
PUBLISHED = {
    "total": (-15054, np.nan),
    "direct": (-10891, 443),
    "indirect": (5190, 342),
    "spurious": (-1027, 435),
}


def other_direct_effects(data, columns):
    """The direct effect by three methods that share no code with butfor."""
    female, salary = (data["sex"] == "female").to_numpy(), data["salary"].to_numpy()
    codes = data[columns].apply(lambda column: column.astype("category").cat.codes).to_numpy()
    # As in faircause: categories as their codes, ranger's defaults, and two fifths of the women.
    fitted, held_out = train_test_split(np.flatnonzero(female), train_size=0.4, random_state=0)
    forest = RandomForestRegressor(max_features="sqrt", min_samples_split=6, random_state=0)
    as_woman = forest.fit(codes[fitted], salary[fitted]).predict(codes)
    plain = np.mean((as_woman - salary)[~female])

    levels = OneHotEncoder().fit_transform(data[columns])
    chances = cross_val_predict(
        LogisticRegression(max_iter=500), levels, female, method="predict_proba"
    )
    odds_of_male = (chances[:, 0] / chances[:, 1])[held_out]
    correction = np.average((salary - as_woman)[held_out], weights=odds_of_male)

    with_sex = OneHotEncoder().fit_transform(data[["sex", *columns]])
    woman, man = Ridge(alpha=0.001).fit(with_sex, salary).coef_[:2]
    return {
        "a forest's prediction": plain,
        "the same, corrected by its errors on women who are like the men": plain + correction,
        "least squares with a term for every value": woman - man,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, help="a folder for the table, as CSV")
    arguments = parser.parse_args()

    data = pd.read_csv(arguments.data, nrows=ROWS, dtype={"occupation": str, "industry": str})
    gap = butfor.decompose(None, data, SPEC)
    table = gap.table.set_index("effect").drop(columns="adds_to_gap")
    table[["published", "published_margin"]] = [PUBLISHED[effect] for effect in table.index]
    print(gap)
    print("\nBeside the published figures, in dollars a year:\n")
    print(table.to_string(float_format="{:,.0f}".format, na_rep=""))
    print("\nThe direct effect by other methods:\n")
    for method, effect in other_direct_effects(data, [*gap.confounders, *gap.mediators]).items():
        print(f"{effect:9,.0f}  {method}")
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
        table.to_csv(arguments.out / "effects.csv")


if __name__ == "__main__":
    main()
