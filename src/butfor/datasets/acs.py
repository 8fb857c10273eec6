"""People from the American Community Survey, for a folktables task."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from butfor.datasets import codebook
from butfor.datasets.cache import CENSUS, cached_path, fetch
from butfor.datasets.codebook import LABELS, QUANTITIES, REPLICATE_WEIGHTS, WEIGHT
from butfor.datasets.dataset import Dataset
from butfor.datasets.pums import PumsFile
from butfor.datasets.tasks import named_task, postprocessed, read_people
from butfor.errors import DataError, SpecError
from butfor.spec import Spec
from butfor.spec.parts import as_tuple
from butfor.tables import Progress


def load_acs(
    task: Any,
    states: str | Iterable[str] | None = None,
    year: int | str = 2018,
    *,
    root: str | PathLike[str] = "data",
    download: bool = False,
    horizon: str = "1-Year",
    path: str | PathLike[str] | None = None,
    sensitive: str | Iterable[str] | None = None,
    replicate_weights: bool = False,
    categories: bool = True,
    keep_missing: bool = True,
    mirror: str = CENSUS,
    progress: Progress | None = None,
) -> Dataset:
    """Load a task, by name or as a ``BasicProblem``, from folktables' cache or from ``path``.

    With ``categories=False, keep_missing=False`` the features are those of ``df_to_numpy``, which
    published work used. ``docs/census.md`` describes every option.

    >>> from folktables import BasicProblem
    >>> file = getfixture("tmp_path") / "people.csv"
    >>> _ = file.write_text("AGEP,SEX,RAC1P,ESR,PWGTP\\n45,2,6,1,122\\n12,1,2,,87\\n")
    >>> task = BasicProblem(["AGEP"], "ESR", target_transform=lambda status: status == 1)
    >>> load_acs(task, path=file).data
       AGEP    ESR     SEX  RAC1P  PWGTP
    0    45   True  Female  Asian    122
    1    12  False    Male  Black     87
    """
    name, task = named_task(task)
    if task.target in task.features:
        raise SpecError(f"The task's target {task.target!r} is also one of its features.")
    if (states is None) == (path is None):
        raise SpecError('Give either states, such as ["DE", "MT"], or the path of a PUMS file.')
    if path is not None:
        paths, origin = [Path(path).expanduser()], f"the PUMS file {Path(path).name}"
    else:
        codes = list(dict.fromkeys(str(state).upper() for state in as_tuple(states)))
        if not codes or not str(year).isdigit():
            raise SpecError(f"Give at least one state and one year, not {states!r} and {year!r}.")
        paths = [cached_path(Path(root).expanduser(), code, int(year), horizon) for code in codes]
        origin = f"ACS PUMS {year} {horizon}, {', '.join(codes)}"
        for code, cached in zip(codes, paths, strict=True):
            if not cached.is_file():
                if not download:
                    raise DataError(f"There is no file {cached}. Pass download=True to fetch it.")
                fetch(cached, code, mirror, progress)

    files = [PumsFile.at(each) for each in paths]
    if sensitive is None:
        usual = [column for column in LABELS if column in files[0].header]
        sensitive = dict.fromkeys([*usual, *filter(None, [task.group])]).keys()
    spec = Spec(
        sensitive=sensitive,
        inputs=task.features,
        label=task.target,
        weight=WEIGHT,
        replicate_weights=REPLICATE_WEIGHTS if replicate_weights else (),
    )
    wanted = [*task.features, task.target, *spec.sensitive, WEIGHT, *spec.replicate_weights]
    people = read_people(task, files, list(dict.fromkeys(wanted)))
    data = _as_the_task_defines(task, people, keep_missing)
    if categories:
        for column in _code_columns(data, people, spec, files[0]):
            data[column] = codebook.as_category(data[column])
    spec = spec.replace(
        domains=codebook.quantity_domains(data, task.features),
        favorable=True if data[task.target].dtype == bool else None,
    )
    return Dataset(data, spec, f"{origin} ({name}{_recodings(files, wanted)})")


def _as_the_task_defines(task: Any, people: pd.DataFrame, keep_missing: bool) -> pd.DataFrame:
    data = people.copy()
    processed = postprocessed(task, people[task.features])
    for name in task.features:
        column = processed[name].where(people[name].notna()) if keep_missing else processed[name]
        if _differs(column, people[name]):
            data[name] = column
    if task.target_transform is not None:
        data[task.target] = task.target_transform(people[task.target])
    # A group that the model reads must stay as the model knows it.
    if task.group in people and task.group not in task.features:
        data[task.group] = task.group_transform(people[task.group])
    return data


def _code_columns(
    data: pd.DataFrame, people: pd.DataFrame, spec: Spec, file: PumsFile
) -> Iterable[str]:
    """The Census's columns of codes that the task has left as they were, gaps apart."""
    for name in dict.fromkeys([*(spec.inputs or ()), *spec.sensitive]):
        if name in file.columns and name not in QUANTITIES:
            raw = people[name]
            kept = raw.dtype != bool and not _differs(data[name].where(raw.notna()), raw)
            if kept and (
                name in codebook.TEXT or (raw.dtype.kind in "iuf" and not (raw % 1).any())
            ):
                yield name


def _differs(column: pd.Series, other: pd.Series) -> bool:
    return bool(((column != other) & (column.notna() | other.notna())).any())


def _recodings(files: Sequence[PumsFile], wanted: Sequence[str]) -> str:
    pairs = {name: other for file in files for name, other in file.stand_ins.items()}
    return "".join(f"; {name} taken from {pairs[name]}" for name in pairs if name in wanted)
