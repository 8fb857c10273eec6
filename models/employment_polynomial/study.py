"""Employment, by a degree-2 polynomial logistic regression that never sees race."""

import sys
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

sys.path.insert(0, str(Path(__file__).parents[1]))
from acs_study import EMPLOYMENT, run

if __name__ == "__main__":
    steps = [PolynomialFeatures(2), StandardScaler(), LogisticRegression(max_iter=2000)]
    # Twins of a race need enough people of that race to be modelled on.
    run(__file__, __doc__, EMPLOYMENT, steps, state="DE", year=2018, smallest_race=50)
