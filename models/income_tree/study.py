"""Income over $50,000, by a decision tree of cross-validated depth that never sees sex."""

import sys
from pathlib import Path

import numpy as np
from folktables import BasicProblem
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

sys.path.insert(0, str(Path(__file__).parents[1]))
from acs_study import run

INCOME = BasicProblem(
    features=[
        *("AGEP", "SCHL", "MAR", "DIS", "ESP", "CIT", "MIG", "MIL", "ANC", "NATIVITY"),
        *("DEAR", "DEYE", "DREM", "RAC1P", "ESR"),
    ],
    target="PINCP",
    target_transform=lambda income: income > 50_000,
    postprocess=np.nan_to_num,
)

if __name__ == "__main__":
    tree = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": range(2, 13)})
    run(__file__, __doc__, INCOME, [tree], state="IL", year=2019)
    print(
        f"\nCross-validation on the training people chose depth {tree.best_params_['max_depth']}."
    )
