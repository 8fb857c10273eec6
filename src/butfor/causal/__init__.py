"""Causal graphs: what a twin changes, the mechanisms that say by how much, and checks of both."""

from butfor.causal.checks import GraphCheck, check_graph
from butfor.causal.mechanisms import Mechanisms, fit_mechanisms, mechanisms_of
from butfor.causal.propagation import Propagation
from butfor.causal.structure import Structure

__all__ = [
    "GraphCheck",
    "Mechanisms",
    "Propagation",
    "Structure",
    "check_graph",
    "fit_mechanisms",
    "mechanisms_of",
]
