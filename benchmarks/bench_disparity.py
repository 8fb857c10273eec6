"""A certificate for a race-blind model on real mortgages, beside fitting such a model."""

import pandas as pd
from harness import DATA, compare, heading, seconds
from sklearn.ensemble import HistGradientBoostingClassifier

import butfor

RACES = ["white", "black", "asian", "amind", "hipac"]
ALLOWED = [
    "term_360",
    "conforming",
    "loan_to_value_ratio_std",
    "debt_to_income_ratio_std",
    "income_std",
]
SPEC = butfor.Spec(sensitive=["race"], allowed=ALLOWED, favorable=0, threshold=0.8)


def main():
    loans = pd.read_csv(DATA / "lending/hmda_train_preprocessed.zip").dropna(subset=RACES)
    inputs = list(loans.loc[:, "term_360":"debt_to_income_ratio_std"])
    loans = loans[[*inputs, "high_priced"]].assign(race=loans[RACES].idxmax(axis=1))

    def fit(rows):
        return HistGradientBoostingClassifier(random_state=0).fit(rows[inputs], rows["high_priced"])

    model = fit(loans[-40_000:])
    heading("The gap between like people: 10 inputs, 5 of them allowed, and 5 groups")
    for rows in (loans[:2_000], loans[:40_000], loans):
        ten_fits = 10 * seconds(lambda rows=rows: fit(rows))
        for job in (butfor.disparity, butfor.certify):
            ours = seconds(lambda job=job, rows=rows: job(model, rows, SPEC))
            target = 1 if job is butfor.certify and len(rows) == 40_000 else None
            title = f"{job.__name__}, {len(rows):,} rows"
            compare(title, ours, "10 HistGradientBoosting fits", ten_fits, target)


if __name__ == "__main__":
    main()
