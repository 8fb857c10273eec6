"""Flip rates: how many people in the data have a twin who gets another decision."""

from butfor.flips.measure import flip_test, measure_flips
from butfor.flips.result import FlipResult

__all__ = ["FlipResult", "flip_test", "measure_flips"]
