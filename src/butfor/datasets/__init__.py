"""Data that researchers audit on, with a spec to start from."""

from butfor.datasets.acs import load_acs
from butfor.datasets.arrays import from_arrays
from butfor.datasets.dataset import Dataset

__all__ = ["Dataset", "from_arrays", "load_acs"]
