"""Counterfactual twins: how they are generated, scored, compared with people and shrunk."""

from butfor.counterfactuals.comparison import Comparison, Witness, compare
from butfor.counterfactuals.flip import FlipRule, flip_rule
from butfor.counterfactuals.generators import Effect
from butfor.counterfactuals.shrinking import moves_that_flip, shrink
from butfor.counterfactuals.twinner import Twinner, twinner_for, twins

__all__ = [
    "Comparison",
    "Effect",
    "FlipRule",
    "Twinner",
    "Witness",
    "compare",
    "flip_rule",
    "moves_that_flip",
    "shrink",
    "twinner_for",
    "twins",
]
