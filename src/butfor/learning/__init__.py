"""Predict one thing about people from others, and judge it only on people held out."""

from butfor.learning.columns import Feature, encode
from butfor.learning.learner import Fit, learn, one_thread
from butfor.learning.sample import Sample, draw_sample

__all__ = ["Feature", "Fit", "Sample", "draw_sample", "encode", "learn", "one_thread"]
