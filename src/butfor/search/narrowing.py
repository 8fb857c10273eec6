"""Narrow the search when the model fails on generated people whom it may never meet in life."""

from dataclasses import replace

import numpy as np

from butfor.arrays import Floats
from butfor.errors import ModelError
from butfor.search.axes import SearchDimension
from butfor.search.space import TWIN
from butfor.search.trial import Trial
from butfor.spec import Spec


def narrow(trial: Trial, spec: Spec, points: Floats, error: ModelError) -> dict[str, str]:
    """Narrow the trial's space on each axis that makes the model fail on these points.

    Returns a sentence for each such axis. There are none if only combinations are to blame.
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

    notes, axes = {}, list(trial.space.axes)
    for index, axis in enumerate(trial.space.axes):
        values = np.unique(points[index])
        if copes(index, values):
            continue
        for narrower in _narrowings(axis):
            if copes(index, narrower.valid(values)):
                _refuse_if_declared(spec, axis, narrower, error)
                axes[index], notes[axis.name] = narrower, _note(narrower)
                break
    trial.space = replace(trial.space, axes=tuple(axes))
    return notes


def _narrowings(axis: SearchDimension) -> list[SearchDimension]:
    """List the observed range, then the observed values: with missing values, then without."""
    if not len(axis.seen):
        return []
    narrower = [axis.kept_to_range(), axis.kept_to_seen()]
    return narrower + [replace(each, missing=False) for each in narrower if axis.missing]


def _refuse_if_declared(
    spec: Spec, axis: SearchDimension, narrower: SearchDimension, error: ModelError
) -> None:
    """Blame the model if it cannot decide people whom the spec declares to exist."""
    if (declared := spec.domains.get(axis.name)) is None:
        return
    bounded = declared.values is not None or None not in (declared.min, declared.max)
    if declared.missing if axis.missing and not narrower.missing else bounded:
        raise ModelError(
            f"{error}\nIt fails on values of {axis.name!r} that domains.{axis.name} allows. Make "
            "the model decide them, or narrow that domain."
        ) from error


def _note(axis: SearchDimension) -> str:
    # The note goes in the certificate, so it does not quote anyone's values.
    return (
        f"The model fails on some values of {axis.name}, so the search kept to "
        f"{'those' if axis.only_seen else 'their range'} in the data. Declare "
        f"domains.{axis.name} to say which values can occur."
    )
