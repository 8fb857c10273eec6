"""Narrow the search when the model fails on generated people whom it may never meet in life."""

from dataclasses import replace

import numpy as np

from butfor.arrays import Floats
from butfor.errors import ModelError
from butfor.search.dimensions import SearchDimension
from butfor.search.space import TWIN
from butfor.search.trial import Trial
from butfor.spec import Spec


def narrow(trial: Trial, spec: Spec, points: Floats, error: ModelError) -> dict[str, str]:
    """Narrow the trial's space on each dimension that makes the model fail on these points.

    Returns a sentence for each such dimension. There are none if only combinations are to blame.
    """
    if not trial.space.real.shape[1]:
        raise ModelError(
            f"{error}\nThe rows were generated from the spec's domains. Make the model decide "
            "everyone whom they allow, or narrow them."
        ) from error
    # One real person, so that a failure is down to the value that is swapped in.
    anchor = trial.space.real[:, :1].copy()
    anchor[TWIN] = points[TWIN, 0]
    trial.answers(anchor)

    def copes(index: int, values: Floats) -> bool:
        probes = anchor.repeat(len(values), axis=1)
        probes[index] = values
        return trial.attempt(probes) is not None

    notes, dimensions = {}, list(trial.space.dimensions)
    for index, dimension in enumerate(trial.space.dimensions):
        values = np.unique(points[index])
        if copes(index, values):
            continue
        for narrower in _narrowings(dimension):
            if copes(index, narrower.valid(values)):
                _refuse_if_declared(spec, dimension, narrower, error)
                dimensions[index], notes[dimension.name] = narrower, _note(narrower)
                break
    trial.space = replace(trial.space, dimensions=tuple(dimensions))
    return notes


def _narrowings(dimension: SearchDimension) -> list[SearchDimension]:
    """List the observed range, then the observed values: with missing values, then without."""
    if not len(dimension.seen):
        return []
    narrower = [dimension.kept_to_range(), dimension.kept_to_seen()]
    return narrower + [replace(each, missing=False) for each in narrower if dimension.missing]


def _refuse_if_declared(
    spec: Spec, dimension: SearchDimension, narrower: SearchDimension, error: ModelError
) -> None:
    """Blame the model if it cannot decide people whom the spec declares to exist."""
    if (declared := spec.domains.get(dimension.name)) is None:
        return
    bounded = declared.values is not None or None not in (declared.min, declared.max)
    if declared.missing if dimension.missing and not narrower.missing else bounded:
        raise ModelError(
            f"{error}\nIt fails on values of {dimension.name!r} that domains.{dimension.name} "
            "allows. Make the model decide them, or narrow that domain."
        ) from error


def _note(dimension: SearchDimension) -> str:
    # The note goes in the certificate, so it does not quote anyone's values.
    return (
        f"The model fails on some values of {dimension.name}, so the search kept to "
        f"{'those' if dimension.only_seen else 'their range'} in the data. Declare "
        f"domains.{dimension.name} to say which values can occur."
    )
