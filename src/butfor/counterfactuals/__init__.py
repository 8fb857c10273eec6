"""Counterfactual twins: how they are made and scored, and the one definition of a flip."""

from butfor.counterfactuals.flip import (
    FlipRule,
    Witness,
    differs,
    does_better,
    flip_rule,
    replay,
    witness_of,
    witnesses_of,
)
from butfor.counterfactuals.twinner import Twinner, twinner_for, twins

__all__ = [
    "FlipRule",
    "Twinner",
    "Witness",
    "differs",
    "does_better",
    "flip_rule",
    "replay",
    "twinner_for",
    "twins",
    "witness_of",
    "witnesses_of",
]
