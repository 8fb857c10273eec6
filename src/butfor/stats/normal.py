"""The normal and logistic functions that estimators share. Neither waits for SciPy to import."""

from statistics import NormalDist

import numpy as np

from butfor.arrays import Floats


def normal_bound(tail: float) -> float:
    """Give the z that a standard normal variable exceeds with probability ``tail``.

    >>> round(normal_bound(0.025), 2)
    1.96
    """
    return -NormalDist().inv_cdf(tail)


def expit(log_odds: Floats) -> Floats:
    """Turn log-odds into probabilities, by way of tanh, which cannot overflow."""
    probabilities: Floats = (1 + np.tanh(log_odds / 2)) / 2
    return probabilities
