"""Applicants whose approval depends on sex, and their flips as the model itself gives them."""

import numpy as np
import pandas as pd

import butfor

_rng = np.random.default_rng(0)
ROWS = 400
PEOPLE = pd.DataFrame(
    {
        "female": _rng.integers(2, size=ROWS),
        "income": _rng.integers(20, 100, ROWS),
        "owner": _rng.integers(2, size=ROWS),
    }
)
APPROVED = (PEOPLE["income"] + _rng.normal(0, 8, ROWS) > 50 + 20 * PEOPLE["female"]).astype(int)
WORDS = PEOPLE.assign(female=np.where(PEOPLE["female"], "yes", "no"))
SPEC = butfor.Spec(sensitive=["female"], allowed=["income", "owner"])


def shuffled(data):
    """The columns in another order, beside one that no model was fitted on."""
    return data.iloc[:, ::-1].assign(branch=np.arange(len(data)) % 7)


def by_hand(decide, data=PEOPLE):
    one, other = (np.ravel(decide(data.assign(female=each))) for each in data["female"].unique())
    assert (one != other).any()
    return (one != other).tolist()


def flipped(model, data=PEOPLE, **keys):
    return butfor.flip_test(model, data, SPEC.replace(**keys)).flipped.tolist()
