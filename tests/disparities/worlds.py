"""Applicants with a known causal model, and a lender that never reads race."""

import numpy as np
import pandas as pd

import butfor

SPEC = butfor.Spec(sensitive=["race"], allowed=["credit"], inputs=["credit", "area"])


def applicants(count, proxy, credit=-0.5, seed=0):
    """Two fifths are of race B, which shifts two standard normal inputs by these amounts."""
    rng = np.random.default_rng(seed)
    member = rng.random(count) < 0.4
    return pd.DataFrame(
        {
            "race": np.where(member, "B", "W"),
            "credit": rng.normal(size=count) + credit * member,
            "area": rng.normal(size=count) + proxy * member,
        }
    )


def lender(weight):
    return lambda rows: rows["credit"] + weight * rows["area"] > 0


def verdicts(certificate):
    return {it.name: it.verdict for it in certificate.checks if it.verdict is not None}
