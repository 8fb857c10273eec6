"""Threats that the model tells apart sensitive values which no twin was given."""

from collections.abc import Iterator

from butfor.errors import listed
from butfor.record.threats import Threat
from butfor.validity.probe import TWINS, Probe


def untried_values(probe: Probe) -> Iterator[Threat]:
    for it in probe.audit.twin_domain.untried:
        yield Threat(
            code="untried_values",
            cause=f"No twin could be given {it.column} = {listed(it.values)}: nobody in the data "
            f"has that, so its {listed(it.unknown)} is not known.",
            next_step="Add such people to the data. If there can be none, declare in "
            f"domains.{it.attribute} the `values`, or the `min` and `max`, that the data holds.",
            undermines=TWINS,
        )


def excluded_values(probe: Probe) -> Iterator[Threat]:
    """A declared domain bounds what is tested, but a pass must say what lies outside it."""
    for name, values in probe.audit.twin_domain.left_out.items():
        yield Threat(
            code="excluded_values",
            cause=f"The model also tells apart {name} = {listed(values)}, which domains.{name} "
            "leaves out, so this says nothing of such people.",
            next_step=f"If there can be any, widen or remove domains.{name}.",
            undermines=(),
        )
