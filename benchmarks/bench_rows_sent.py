"""How many rows certify sends a black box, against how many of them are distinct.

The search is left out, since it counts its own rows against its own budget.
"""

import sys

import numpy as np
import pandas as pd

import butfor

SPEC = butfor.Spec(
    sensitive=["sex"],
    allowed=["income", "debt"],
    inputs=["sex", "income", "debt", "hours"],
    threshold=0.5,
)


def people(rows):
    rng = np.random.default_rng(0)
    male = rng.random(rows) < 0.5
    income, debt = rng.normal(50, 10, rows), rng.normal(20, 5, rows)
    return pd.DataFrame(
        {
            "sex": np.where(male, "M", "F"),
            "income": income,
            "debt": debt,
            "hours": rng.normal(40, 5, rows) + 3 * male,
            "decided": (income - debt + rng.normal(0, 2, rows) > 30).astype(int),
        }
    )


def in_search():
    frame = sys._getframe()
    while frame and not frame.f_globals["__name__"].startswith("butfor.search"):
        frame = frame.f_back
    return frame is not None


def count(job, data, spec, **options):
    sent = []

    def model(rows):
        if not in_search():
            sent.append(pd.util.hash_pandas_object(rows, index=False).to_numpy())
        margin = rows["income"] - rows["debt"] - 34 + 0.1 * rows.get("hours", 40)
        return 1 / (1 + np.exp(-(margin + 3 * (rows.get("sex") == "M")) / 10))

    butfor.certify(model, data, spec, **options)
    rows = np.concatenate(sent)
    distinct = len(np.unique(rows))
    print(f"| {job} | {len(data):,} | {len(rows):,} | {distinct:,} | {len(rows) / distinct:.2f} |")


if __name__ == "__main__":
    print("\n| job | people | rows sent | distinct | ratio |\n| --- | --- | --- | --- | --- |")
    for size in (5_000, 100_000):
        data = people(size)
        coarse = data.assign(**{it: data[it] // 5 * 5 for it in ("income", "debt", "hours")})
        count("reads sex", data, SPEC)
        count("blind", data, SPEC.replace(inputs=["income", "debt", "hours"]))
        count("allowed inputs only", data, SPEC.replace(inputs=["income", "debt"]))
        count("discrete data", coarse, SPEC)
        count("with a graph", data, SPEC.replace(graph=[("sex", "hours")]))
        count("with recorded decisions", data, SPEC.replace(decision="decided"))
        count("with remedies", data, SPEC, remedies=True)
