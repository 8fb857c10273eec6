"""A small population, and lenders whose faults are known."""

import numpy as np
import pandas as pd

from butfor import Spec

SPEC = Spec(sensitive=["sex"], allowed=["income"], label="repaid")


def applicants(rows=600, seed=0):
    random = np.random.default_rng(seed)
    income = random.normal(50, 10, rows).round(3)
    return pd.DataFrame(
        {
            "sex": random.choice(["F", "M"], rows),
            "income": income,
            "repaid": (income + random.normal(0, 10, rows) > 45).astype(int),
        }
    )


def biased(rows):
    return rows["income"] + 5 * (rows["sex"] == "M") >= 55


def even_handed(rows):
    return rows["income"] >= 50


def told(certificate):
    """List the threats whose causes the certificate's summary gives."""
    return [it for it in certificate.threats if it.cause in certificate.document.summary]
