"""Threats to validity: every reason why a pass would mean nothing, found once for an audit."""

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
