"""certify sends a model each row once, apart from the checks that must score a row again."""

import numpy as np
import pandas as pd
import pytest

from butfor import Spec, certify
from butfor.errors import ModelError

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "sex": RNG.choice(["F", "M"], 5_000),
        "income": RNG.normal(50, 10, 5_000),
        "hours": RNG.normal(40, 5, 5_000),
        "decided": RNG.integers(2, size=5_000),
    }
)
SPEC = Spec(sensitive=["sex"], allowed=["income"], inputs=["sex", "income", "hours"], threshold=55)


class Lender:
    def __init__(self):
        # A closure comes first, so that the digest gives up before it reads all that was sent.
        self.append, self.bonus, self.sent = lambda rows: self.sent.append(rows), 3, []

    def predict(self, rows):
        self.append(rows)
        return rows["income"] + rows["hours"] / 10 + self.bonus * (rows.get("sex") == "M")


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {"batch_size": 1_500}),
        ({"inputs": ["income", "hours"]}, {}),
        ({"graph": [("sex", "hours")]}, {}),
        ({"decision": "decided"}, {}),
        ({"allowed": ["income", "hours"]}, {"remedies": True}),
    ],
)
def test_few_rows_are_sent_twice(changes, options):
    certify(model := Lender(), PEOPLE, SPEC.replace(**changes), **options)
    sent = pd.concat(model.sent)
    assert len(sent) <= 1.1 * len(sent.drop_duplicates())


def test_a_model_that_changes_its_answers_is_still_refused():
    def drifting(rows):
        return rows["income"] + RNG.normal(size=len(rows))

    with pytest.raises(ModelError, match="changed its answer"):
        certify(drifting, PEOPLE, SPEC.replace(inputs=["income"]))


def test_a_model_that_is_replaced_late_in_the_audit_is_refused():
    def replaced(rows):
        calls.append(len(rows))
        return rows["income"] + rows["hours"] / 10 + 5 * (len(calls) > last)

    people, spec = PEOPLE[:300], SPEC.replace(inputs=["income", "hours"])
    calls, last = [], np.inf
    certify(replaced, people, spec)
    calls, last = [], len(calls) - 2
    with pytest.raises(ModelError, match="changed its answer"):
        certify(replaced, people, spec)


def test_a_witness_is_replayed_on_the_model_itself():
    witness = certify(model := Lender(), PEOPLE, SPEC).flips.examples[0]
    people = [{it: side[it] for it in SPEC.inputs} for side in (witness.row, witness.twin)]
    replays = [rows.to_dict("records") for rows in model.sent if len(rows) < 200]
    assert any(all(person in rows for person in people) for rows in replays)


def test_nothing_is_remembered_from_one_certificate_to_the_next():
    model, people = Lender(), PEOPLE[:300]
    for bonus in (3, 10):
        model.bonus = bonus
        score = people["income"] + people["hours"] / 10
        flipped = score.between(55 - bonus, 55, "left").sum()
        assert certify(model, people, SPEC).flips.rate.count == flipped
