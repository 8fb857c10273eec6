"""The model, the data and the spec, checked against each other once for every kind of evidence."""

from butfor.audit.audit import Audit, Running, prepare, prepare_data

__all__ = ["Audit", "Running", "prepare", "prepare_data"]
