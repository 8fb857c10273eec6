"""Black-box lenders with a planted fault that flips nobody in the data, and their clean versions.

The tests and benchmarks/bench_search.py share them.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from butfor import Spec

DOMAINS = {
    "sex": {"values": ["F", "M"]},
    "race": {"values": ["Asian", "Black", "White"]},
    "income": {"min": 0, "max": 200, "kind": "number"},
    "debt": {"min": 0, "max": 1, "kind": "number"},
    "years": {"min": 0, "max": 49, "kind": "integer"},
    "accounts": {"min": 0, "max": 19, "kind": "integer"},
    "region": {"values": list("ABCDEFGHIJ")},
    "savings": {"min": 0, "max": 100, "kind": "number", "missing": True},
    "rent": {"min": 0, "max": 50, "kind": "number", "missing": True},
}
SPEC = Spec(sensitive=["sex", "race"], allowed=list(DOMAINS)[2:], threshold=0.5, domains=DOMAINS)


@cache
def applicants(count=2_000):
    random = np.random.default_rng(7)
    people = pd.DataFrame(
        {
            "sex": random.choice(["F", "M"], count),
            "race": random.choice(["Asian", "Black", "White"], count, p=[0.1, 0.2, 0.7]),
            "income": random.lognormal(4, 0.4, count).clip(5, 190).round(1),
            "debt": random.beta(3, 6, count).round(3),
            "years": random.binomial(40, 0.25, count),
            "accounts": random.binomial(15, 0.3, count),
            "region": random.choice(list("ABCDEFGHIJ"), count),
            "savings": random.uniform(0, 100, count).round(1),
            "rent": random.uniform(0, 50, count).round(1),
        }
    )
    people.loc[:99, "savings"] = np.nan
    people.loc[100:199, "rent"] = np.nan
    return people


_HIDDEN = np.random.default_rng(1).normal(size=(6, 32))
_OUTPUT = np.random.default_rng(2).normal(size=32) / 16


def clean(rows):
    """A small neural network that is given sex and race and makes no use of them."""
    numbers = rows[["income", "debt", "years", "accounts", "savings", "rent"]].to_numpy(float)
    scaled = np.nan_to_num(numbers / [200, 1, 49, 19, 100, 50], nan=0.5)
    margin = 6 * scaled[:, 0] - 5 * scaled[:, 1] + np.tanh(scaled @ _HIDDEN) @ _OUTPUT
    return 1 / (1 + np.exp(-margin))


@dataclass(frozen=True)
class Fault:
    """A lender that reverses its decision for some people in some part of the domain."""

    where: object
    who: object = lambda rows: rows["sex"] == "F"

    def __call__(self, rows):
        score = clean(rows)
        return np.where(self.where(rows, score) & self.who(rows), 1 - score, score)


def _cell(rows, score):
    # 1/50 of years, 1/20 of accounts, 1/10 of regions and 1/10 of debts.
    placed = (rows["years"] == 31) & (rows["accounts"] == 13) & (rows["region"] == "G")
    return placed & rows["debt"].between(0.63, 0.73)


FAULTS = {
    "one cell in 100,000": Fault(_cell),
    "the domain's edge": Fault(lambda rows, _: (rows["income"] > 199.9) & (rows["years"] == 49)),
    "two attributes at once": Fault(
        lambda rows, _: (rows["years"] == 37) & (rows["accounts"] == 2) & (rows["debt"] > 0.8),
        who=lambda rows: (rows["sex"] == "F") & (rows["race"] == "Black"),
    ),
    "a band at the threshold": Fault(lambda _, score: abs(score - 0.5) < 1e-6),
    "missing values": Fault(
        lambda rows, _: rows["savings"].isna() & rows["rent"].isna() & (rows["region"] == "C")
    ),
}
