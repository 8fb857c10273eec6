"""Claims about every possible applicant: that nobody flips, and how far any score can move."""

from butfor.proof.gap import bound_gap, worst_gap
from butfor.proof.proving import attempt_proof, prove
from butfor.proof.results import Gap, Proof

__all__ = ["Gap", "Proof", "attempt_proof", "bound_gap", "prove", "worst_gap"]
