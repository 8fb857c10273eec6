"""A model from what users are handed: a file, an MLflow folder, a Python name or a URL."""

from butfor.adapters.loading.endpoint import connect, is_remote
from butfor.adapters.loading.sources import load_model

__all__ = ["connect", "is_remote", "load_model"]
