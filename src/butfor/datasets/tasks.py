"""Apply a folktables task to PUMS files, reading only the columns that it needs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from butfor.datasets.codebook import EQUIVALENTS, TEXT
from butfor.datasets.pums import PumsFile
from butfor.errors import DataError, SpecError, suggestion


def named_task(task: Any) -> tuple[str, Any]:
    """Find a task's name and BasicProblem. "ACSIncome" and "income" name the same one."""
    import folktables

    stock = {
        name: problem
        for name, problem in vars(folktables.acs).items()
        if isinstance(problem, folktables.BasicProblem)
    }
    wanted = re.sub("^acs|[ _-]", "", task.lower()) if isinstance(task, str) else None
    for name, problem in stock.items():
        if problem is task or name.lower() == f"acs{wanted}":
            return name, problem
    if not isinstance(task, folktables.BasicProblem):
        raise SpecError(f"task is {task!r:.60}, not a folktables task. {suggestion(task, stock)}")
    return f"a task that predicts {task.target}", task


def read_people(task: Any, files: Sequence[PumsFile], wanted: Sequence[str]) -> pd.DataFrame:
    """Read the wanted columns, for the people whom the task's ``preprocess`` keeps."""
    columns = _needed(task, files[0], wanted)
    for file in files:
        _require(columns, file.columns, file)
    people = pd.concat([file.read(columns) for file in files], ignore_index=True)
    for name in people.select_dtypes(exclude="number"):
        if name in wanted and name not in TEXT:
            raise DataError(f"Column {name!r} holds text, where a PUMS file has numbers.")
    try:
        people = task._preprocess(people)
    except Exception as error:
        raise DataError(
            f"The task's preprocess raised {type(error).__name__}: {error!s:.200}"
        ) from error
    _require(wanted, [*people.columns], files[0])
    if people.empty:
        raise DataError("No people are left after the task's preprocess.")
    return people[list(wanted)].reset_index(drop=True)


def _needed(task: Any, file: PumsFile, wanted: Sequence[str]) -> list[str]:
    """``preprocess`` is any function, so try it on the first rows and add what it asks for."""
    head = file.read(file.columns, head=True)
    columns = [name for name in wanted if name in head]
    while True:
        try:
            narrow = task._preprocess(head[columns].copy())
            break
        except Exception as error:
            asked = [w for w in re.findall(r"\w+", str(error)) if w in head and w not in columns]
            if not asked:
                return file.columns
            columns += dict.fromkeys(asked)
    # It might also have done without a column in silence.
    with suppress(KeyError):
        if task._preprocess(head)[list(wanted)].equals(narrow[list(wanted)]):
            return columns
    return file.columns


def _require(wanted: Sequence[str], present: Sequence[str], file: PumsFile) -> None:
    older = {other.column: name for name, other in EQUIVALENTS.items()}
    for name in wanted:
        if name not in present:
            hint = suggestion(name, file.columns)
            if older.get(name) in file.columns:
                hint = f"Use {older[name]!r}, which can be had for every year."
            raise DataError(f"There is no column {name!r} in {file.path}. {hint}")


def postprocessed(task: Any, features: pd.DataFrame) -> pd.DataFrame:
    """Apply the task's ``postprocess`` to the features."""
    try:
        matrix = np.asarray(task._postprocess(features.to_numpy(copy=True)))
        return pd.DataFrame(matrix, columns=features.columns, index=features.index).infer_objects()
    except Exception as error:
        raise SpecError(
            "The task's postprocess must return one column for each feature; make other changes "
            f"in the model's pipeline. It led to {type(error).__name__}: {error!s:.200}"
        ) from error
