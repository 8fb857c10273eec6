"""Certificates of every kind for the report to draw, each made once."""

from functools import cache

import numpy as np
import pandas as pd

from butfor import Spec, certify

HOSTILE = (
    "<script>top.attacked=1</script>",
    "<img src=/fetched onerror=top.attacked=1>",
    '"></svg></td><link rel=stylesheet href=/fetched>',
    "$x$",
    r"$\frac{$",
    "[red]",
    "=SUM(A1)",
    "NA",
    "a&amp;b",
)
UNPRINTABLE = "bell\x07 \x1b[31m \u202eevil"
LONG = "Native Hawaiian or Other Pacific Islander, not Hispanic or Latino, alone or in combination"
UNBROKEN = "W" * 400


def people(rows=800, races=("Asian", "Black", "White")):
    random = np.random.default_rng(0)
    sex, race = random.choice(["F", "M"], rows), random.choice(races, rows)
    income = (random.normal(50, 10, rows) + 4 * (sex == "M")).round(1)
    return pd.DataFrame(
        {
            "sex": sex,
            "race": race,
            "age": random.integers(20, 80, rows),
            "branch": random.choice(["north", "south"], rows),
            "income": income,
            "hours": (random.normal(35, 4, rows) + 6 * (sex == "M")).round(1),
            "repaid": (income + random.normal(0, 10, rows) > 48).astype(int),
        }
    )


def chance(points):
    return 1 / (1 + np.exp((52 - points) / 6))


def direct(races=("Asian", "Black", "White"), rows=800, name="race"):
    spec = Spec(
        sensitive=[name, "sex"],
        allowed=["income"],
        inputs=[name, "sex", "income"],
        label="repaid",
        threshold=0.5,
        limits={"impact_ratio": 0.8},
        presets=["four_fifths"],
    )
    data = people(rows, races).rename(columns={"race": name})
    return certify(lambda it: chance(it["income"] - 6 * (it[name] == races[1])), data, spec)


def through_a_graph(hours="hours"):
    spec = Spec(
        sensitive=["sex"],
        allowed=["income"],
        inputs=["income", hours, "age"],
        label="repaid",
        threshold=0.5,
        graph=[("sex", "income"), ("sex", hours), ("age", "income"), ("income", "repaid")],
    )
    data = people().rename(columns={"hours": hours})
    return certify(lambda it: chance(it["income"] + it[hours] + it["age"] / 9 - 44), data, spec)


def with_remedies():
    spec = Spec(
        sensitive=["sex"],
        allowed=["income"],
        inputs=["sex", "income"],
        label="repaid",
        threshold=0.5,
    )
    return certify(
        lambda it: chance(it["income"] + 4 * (it["sex"] == "M")), people(), spec, remedies=True
    )


def recorded():
    data = people().assign(score=lambda it: chance(it["income"]))
    spec = Spec(
        sensitive=["sex", "age"],
        score="score",
        threshold=0.5,
        allowed=["branch"],
        strata=["branch"],
        never_penalised={"age": {"min": 62}},
        domains={"age": {"bins": [40, 62]}},
        presets=["four_fifths", "nyc_ll144", "regulation_b", "conditional_disparity"],
    )
    return certify(None, data, spec)


def thousands():
    data = people(4000, [f"group {number}" for number in range(900)])
    shut_out = pd.DataFrame({"sex": "F", "race": ["shut out"] * 10, "hired": 0, "repaid": 1})
    data = pd.concat([data.assign(hired=1), shut_out], ignore_index=True)
    spec = Spec(
        sensitive=["race", "sex"], decision="hired", label="repaid", presets=["four_fifths"]
    )
    return certify(None, data, spec)


def simple(model, inputs, rows=800, **keys):
    spec = Spec(sensitive=["sex"], allowed=["income"], inputs=inputs, **keys)
    return certify(model, people(rows), spec)


MAKERS = {
    "direct": direct,
    "graph": through_a_graph,
    "remedies": with_remedies,
    "recorded": recorded,
    "proved": lambda: simple(lambda it: it["income"] > 50, ["income"]),
    "amounts": lambda: simple(
        lambda it: 900 * it["income"] + 700 * (it["sex"] == "M"), ["sex", "income"], tolerance=50
    ),
    "constant": lambda: simple(lambda it: it["income"] > np.inf, ["sex", "income"], rows=40),
    "sixty": lambda: direct([f"group {number}" for number in range(60)], rows=1500),
    "hostile": lambda: direct((*HOSTILE, UNPRINTABLE, LONG, UNBROKEN), name=HOSTILE[1]),
    "hostile_graph": lambda: through_a_graph(f"$x$ {HOSTILE[1]}"),
    "thousands": thousands,
}


@cache
def document(name):
    return MAKERS[name]().document
