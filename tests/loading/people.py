"""A small population, and the flips that a model makes in it, counted without butfor."""

import numpy as np
import pandas as pd

import butfor

SPEC = butfor.Spec(sensitive=["sex"], favorable=1)


def people(rows=400):
    """Sex as text, sex as a category in an order that is not sorted, sex as 0/1, and a label."""
    random = np.random.default_rng(0)
    male = random.integers(0, 2, rows)
    income = random.integers(20, 100, rows).astype(float)
    job = random.choice(["clerk", "nurse", "smith"], rows)
    label = (income + 20 * male + 9 * (job == "nurse") + random.normal(0, 12, rows) > 72) * 1
    text = pd.DataFrame({"net income": income, "job": job, "sex": np.array(["F", "M"])[male]})
    categories = text.astype(
        {
            "sex": pd.CategoricalDtype(["M", "F"]),
            "job": pd.CategoricalDtype(["smith", "clerk", "nurse"]),
        }
    )
    return text, categories, text.drop(columns="job").assign(sex=male), label


TEXT, CATEGORIES, NUMBERS, LABEL = people()


def flips_by_hand(predict, data):
    first, second = data.sex.unique()
    swapped = data.sex.where(data.sex != data.sex, np.where(data.sex == first, second, first))
    flipped = np.asarray(predict(data)) != np.asarray(predict(data.assign(sex=swapped)))
    assert flipped.any()
    return flipped.tolist()


def flips(model, data, spec=SPEC):
    return butfor.flip_test(model, data, spec).flipped.tolist()


def encoded(final):
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoder = make_column_transformer((OneHotEncoder(), ["job", "sex"]), remainder="passthrough")
    return make_pipeline(encoder, final)
