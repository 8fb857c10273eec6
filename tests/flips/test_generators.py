"""A new kind of twin needs only to implement one of the two protocols."""

import numpy as np
import pandas as pd

from butfor import Spec
from butfor.audit import prepare
from butfor.counterfactuals import flip_rule, twinner_for
from butfor.flips.tally import FlipCounter


class Titles:
    columns = ("title",)

    def follow(self, people, twins, source=None):
        return twins.assign(title=twins["sex"].map({"F": "Ms", "M": "Mr"}))


def test_an_effect_from_outside_the_package_is_followed_and_counted():
    def lender(rows):
        return rows["income"] + 10 * (rows["title"] == "Mr") >= 50

    people = pd.DataFrame({"sex": ["F", "M"] * 10, "income": range(35, 55)})
    people = Titles().follow(people, people)
    audit = prepare(lender, people, Spec(sensitive="sex", inputs=["income", "title"]))
    twinner = twinner_for(audit).through(Titles())
    counter = FlipCounter(audit.model, twinner, flip_rule(audit), audit.population.weights)
    flipped = np.concatenate(audit.table.fold(counter, "Scoring twins").flipped)
    assert sorted(people["income"][flipped]) == list(range(40, 50))
