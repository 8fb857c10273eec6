"""Find the threats to validity: the reasons why a pass would mean nothing.

A counterfactual test that finds no flip is evidence only if it could have found one. It could not
if the model is fed otherwise than in production (``wiring``), if its outcomes are misread
(``outcomes``), if no intervention reaches the values that it reacts to (``domain``), if an
attribute gets in through an input that twins hold fixed (``inputs``), or if the causal graph is
wrong (``graph``). ``threats`` lists the finders, and ``downgrading`` lowers verdicts by them.
"""

from butfor.record.threats import Threat
from butfor.validity.downgrading import downgraded, downgraded_checks, open_threats
from butfor.validity.probe import refuse_random
from butfor.validity.threats import threats_of

__all__ = [
    "Threat",
    "downgraded",
    "downgraded_checks",
    "open_threats",
    "refuse_random",
    "threats_of",
]
