"""The proxy test and the decomposition, beside gradient boosting on the same Census rows."""

import pandas as pd
from harness import DATA, compare, heading, seconds
from sklearn.ensemble import HistGradientBoostingClassifier

import butfor

ALLOWED = ["SCHL", "WKHP", "AGEP"]
OTHERS = ["OCCP", "POBP", "RELP", "COW", "MAR"]
SPEC = butfor.Spec(
    sensitive=["SEX", "RAC1P"], allowed=ALLOWED, inputs=ALLOWED + OTHERS, decision="PINCP"
)
ROLES = {"mediators": ["SCHL", "WKHP", "OCCP", "COW"], "confounders": ["AGEP", "POBP", "RAC1P"]}


def boosting(people, columns, target):
    """One fit with scikit-learn's defaults."""
    return seconds(lambda: HistGradientBoostingClassifier().fit(people[columns], people[target]))


def main():
    census = pd.read_parquet(DATA / "acs/ACSIncome.test.parquet")
    sizes = [census.sample(rows, random_state=0) for rows in (1_000, 100_000)] + [census]

    heading("Proxy test for sex and race (9 groups), 8 inputs")
    for people in sizes:
        ours = seconds(lambda people=people: butfor.proxy_test(None, people, SPEC))
        # The income model is the usual fit on these rows, and far cheaper than one for race.
        ten_fits = 10 * boosting(people, ALLOWED + OTHERS, "PINCP")
        target = 1 if people is census else None
        compare(f"{len(people):,} rows", ours, "10 HistGradientBoosting fits", ten_fits, target)

    heading("Decomposition of the gap by sex, 4 mediators and 3 confounders")
    for people in sizes:
        ours = seconds(lambda people=people: butfor.decompose(None, people, SPEC, **ROLES))
        women, both = people[people["SEX"] == 2], ROLES["mediators"] + ROLES["confounders"]
        one_fold = sum(
            boosting(women, columns, "PINCP") + boosting(people, columns, "SEX")
            for columns in (ROLES["confounders"], both)
        )
        # Five folds, each fitted on four fifths of the rows.
        peer = "its 4 models cross-fitted by HistGradientBoosting (4 x one fit of each)"
        compare(f"{len(people):,} rows", ours, peer, 4 * one_fold)


if __name__ == "__main__":
    main()
