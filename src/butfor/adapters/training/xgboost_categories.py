"""The category names that XGBoost stores since version 3.1.

It counts a name's length in characters but stores bytes, so from the first accent on the names are
cut in the wrong places, and the last are lost. It then matches them only in the training order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from butfor.adapters.libraries import booster_of, kind_of
from butfor.adapters.training.wrappers import innermost
from butfor.errors import DataError, listed


@dataclass(frozen=True)
class StoredCategories:
    pieces: tuple[Any, ...]
    """These are numbers, or the bytes that stand for each name."""

    @property
    def names(self) -> list[Any] | None:
        """Give the categories in their training order, or None if they were cut."""
        if not all(isinstance(piece, bytes) for piece in self.pieces):
            return list(self.pieces)
        whole = all(piece.isascii() for piece in self.pieces)
        return [piece.decode() for piece in self.pieces] if whole else None

    def are(self, names: Sequence[str]) -> bool:
        """Tell whether XGBoost would have stored these names in this way."""
        same_lengths = list(map(len, names)) == list(map(len, self.pieces))
        return same_lengths and "".join(names).encode().startswith(b"".join(self.pieces))


def stored_categories(booster: Any) -> list[StoredCategories | None]:
    """List each feature's categories, or None for a number. A Booster may store no list."""
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return []
    if booster.get_categories().empty():
        return []
    return [
        None if array is None else StoredCategories(tuple(_bytes(array).to_pylist()))
        for _, array in booster.get_categories(export_to_arrow=True).to_arrow()
    ]


def _bytes(array: pa.Array) -> pa.Array:
    return array.view(pa.binary()) if array.type == pa.string() else array


def _given_raw_columns(raw: Any) -> Any:
    """Find the XGBoost Booster that is given the raw columns, bare or in a wrapper, if any is."""
    booster = booster_of(innermost(raw))
    return booster if kind_of(booster) == "xgboost.Booster" else None


def matched_by_position(raw: Any, inputs: Sequence[str]) -> list[str]:
    """List the columns whose categories XGBoost stores no names for, as before version 3.1."""
    if (booster := _given_raw_columns(raw)) is None or stored_categories(booster):
        return []
    kinds = zip(inputs, booster.feature_types or (), strict=False)
    return [name for name, kind in kinds if kind == "c"]


def check_category_order(raw: Any, inputs: Sequence[str], dtypes: pd.Series) -> None:
    """Raise where XGBoost would silently take one accented category for another."""
    if (booster := _given_raw_columns(raw)) is None:
        return
    for name, stored in zip(inputs, stored_categories(booster), strict=False):
        given = [str(value) for value in getattr(dtypes[name], "categories", ())]
        if stored is not None and stored.names is None and not stored.are(given):
            start = b"".join(stored.pieces).decode(errors="ignore")
            raise DataError(
                f"XGBoost tells the {len(stored.pieces)} accented categories of {name!r} apart "
                f"only in their training order, which runs {start[:60]!r}..., but the data has "
                f"{listed(given) or 'no categories'}. For a file, list them all in that order in "
                f"domains.{name}.values. In a DataFrame, give the column its training dtype."
            )
