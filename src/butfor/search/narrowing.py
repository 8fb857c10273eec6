"""What to do when the model fails on generated people whom it may never meet in life."""

from dataclasses import replace

import numpy as np

from butfor.errors import ModelError
from butfor.search.axes import Axis, Floats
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
    notes = {}
    for index, axis in enumerate(trial.space.axes):
        values = np.unique(points[index])
        if _copes(trial, anchor, index, values):
            continue
        for narrower in axis.narrowings():
            if _copes(trial, anchor, index, narrower.valid(values)):
                _refuse_if_declared(spec, axis, error)
                axes = (*trial.space.axes[:index], narrower, *trial.space.axes[index + 1 :])
                trial.space = replace(trial.space, axes=axes)
                notes[axis.name] = _note(narrower)
                break
    return notes


def _copes(trial: Trial, anchor: Floats, index: int, values: Floats) -> bool:
    probes = anchor.repeat(len(values), axis=1)
    probes[index] = values
    return trial.attempt(probes) is not None


def _refuse_if_declared(spec: Spec, axis: Axis, error: ModelError) -> None:
    declared = spec.domains.get(axis.name)
    if declared and (declared.values or None not in (declared.min, declared.max)):
        raise ModelError(
            f"{error}\nIt fails on values of {axis.name!r} that are not in the data, but that "
            f"domains.{axis.name} allows. Make the model decide them, or narrow that domain."
        ) from error


def _note(axis: Axis) -> str:
    searched = "its observed values" if axis.only_seen else f"{axis.low:g} to {axis.high:g}"
    return (
        f"The model fails on some values of {axis.name} that are not in the data, so the search "
        f"kept to {searched}. Declare domains.{axis.name} to say which values can occur."
    )
