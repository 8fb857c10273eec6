"""Make claims about every possible applicant: that nobody flips, and how far any score can move.

A test compares the people in the data with their counterfactual twins. A proof compares all pairs
in a domain who share every input but the sensitive ones. ``scope`` states that domain as value
sets, and ``comparisons`` says which pairs to ask about. A back end (see ``back_end``) searches
them: ``forest`` and ``linear`` by branch and bound on a white box, and ``exhaustion`` by calling a
black box on everyone. ``proving`` and ``gap`` run the searches, and replay whatever those find on
the real model.
"""

from butfor.proof.gap import bound_gap, worst_gap
from butfor.proof.proving import attempt_proof, prove, under_threats
from butfor.proof.results import Gap, Proof

__all__ = ["Gap", "Proof", "attempt_proof", "bound_gap", "prove", "under_threats", "worst_gap"]
