"""Employment, by a scaled logistic regression, where race x sex leaves some groups tiny."""

import sys
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

sys.path.insert(0, str(Path(__file__).parents[1]))
from acs_study import EMPLOYMENT, run

if __name__ == "__main__":
    steps = [StandardScaler(), LogisticRegression()]
    run(__file__, __doc__, EMPLOYMENT, steps, state="MT", year=2018)
