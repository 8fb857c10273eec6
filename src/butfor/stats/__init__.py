"""Counts that add up, the rates and intervals that come from them, and verdicts."""

from butfor.stats.noise import uniform_noise
from butfor.stats.normal import expit, normal_bound
from butfor.stats.rate import Estimate, Rate, replicate_variance
from butfor.stats.sums import Sums, count_by, sum_by
from butfor.stats.verdict import Verdict

__all__ = [
    "Estimate",
    "Rate",
    "Sums",
    "Verdict",
    "count_by",
    "expit",
    "normal_bound",
    "replicate_variance",
    "sum_by",
    "uniform_noise",
]
