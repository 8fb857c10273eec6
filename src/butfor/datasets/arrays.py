"""The three arrays that folktables' ``df_to_numpy`` returns, as data and a spec."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from butfor.datasets import codebook
from butfor.datasets.dataset import Dataset
from butfor.datasets.tasks import named_task
from butfor.errors import DataError
from butfor.options import checks_keywords
from butfor.spec import Spec


@checks_keywords
def from_arrays(
    features: ArrayLike, label: ArrayLike, group: ArrayLike, task: Any = None
) -> Dataset:
    """Make a dataset of the three arrays that folktables' ``df_to_numpy`` returns.

    Most stock tasks keep the group among the features too. That column is then the sensitive
    one, so that twins change what the model really reads.

    Args:
        features: A row for each person, which is all that the model gets.
        label: Each person's true outcome.
        group: Each person's value of the sensitive attribute.
        task: The task that they came from, which supplies the names.

    >>> arrays = from_arrays([[30, 1], [40, 1], [50, 0]], [True, False, True], [1, 2, 2])
    >>> arrays.spec.inputs, arrays.spec.sensitive
    (('x0', 'x1'), ('group',))
    """
    features, label, group = np.asarray(features), np.asarray(label), np.asarray(group)
    if features.ndim != 2 or not label.shape == group.shape == features.shape[:1]:
        raise DataError(
            f"features, label and group have shapes {features.shape}, {label.shape} and "
            f"{group.shape}. Give a matrix, and one label and one group for each of its rows."
        )
    names, target, sensitive = [f"x{at}" for at in range(features.shape[1])], "label", "group"
    if task is not None:
        task = named_task(task)[1]
        if len(task.features) != len(names):
            raise DataError(f"The task has {len(task.features)} features, the array {len(names)}.")
        names, target, sensitive = task.features, task.target, task.group or sensitive
    data = pd.DataFrame(features, columns=names)
    if sensitive not in names:
        copies = [name for name in names if (data[name] == group).all()]
        if copies:
            sensitive = copies[0]
        else:
            data[sensitive] = group
    data[target] = label
    domains = codebook.quantity_domains(data, names)
    spec = Spec(sensitive=sensitive, inputs=names, label=target, domains=domains)
    return Dataset(data, spec, "arrays of features, labels and groups")
