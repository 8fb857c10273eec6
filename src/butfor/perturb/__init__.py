"""An audit's shared set-up, twins, and the one definition of a flip."""

from butfor.perturb.audit import Audit, Running, prepare, prepare_data
from butfor.perturb.flip import (
    FlipRule,
    Witness,
    differs,
    does_better,
    flip_rule,
    replay,
    witness_of,
    witnesses_of,
)
from butfor.perturb.twinner import Twinner, twinner_for, twins

__all__ = [
    "Audit",
    "FlipRule",
    "Running",
    "Twinner",
    "Witness",
    "differs",
    "does_better",
    "flip_rule",
    "prepare",
    "prepare_data",
    "replay",
    "twinner_for",
    "twins",
    "witness_of",
    "witnesses_of",
]
