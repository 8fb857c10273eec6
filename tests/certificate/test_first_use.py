"""What a first user meets with a model of unnamed or very many columns."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from butfor import Spec, Verdict, certify, flip_test


def test_inputs_in_the_wrong_order_are_not_proved():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "female": random.integers(0, 2, 600),
            "school": random.integers(8, 18, 600),
            "years": random.integers(0, 30, 600),
        }
    )
    spec = Spec(sensitive=["female"], allowed=["school", "years"], inputs=list(people))

    def fitted(hired):
        return DecisionTreeClassifier(random_state=0).fit(people.to_numpy(), hired)

    biased = fitted((people["school"] > 14) | ((people["female"] == 0) & (people["years"] > 9)))
    assert certify(biased, people, spec).verdict is Verdict.FAILED
    misordered = certify(biased, people, spec.replace(inputs=["years", "female", "school"]))
    assert misordered.verdict is Verdict.INCONCLUSIVE
    assert "order of `inputs`" in misordered.document.next_step
    assert certify(fitted(people["school"] > 14), people, spec).verdict is Verdict.PROVED


def test_a_wide_witness_shows_what_changed():
    people = pd.DataFrame(np.zeros((2, 40))).add_prefix("x")
    people.insert(20, "sex", ["F", "M"])
    flips = flip_test(lambda rows: rows["sex"] == "M", people, Spec(sensitive=["sex"]))
    assert "<- changed" in repr(flips.examples[0])
