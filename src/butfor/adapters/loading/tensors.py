"""Rows as the typed tensors that ONNX graphs and V2 endpoints declare."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.errors import ModelError


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype[Any]
    """The object dtype stands for text."""
    shape: tuple[int | None, ...]
    """A size that is left open is None."""

    @property
    def width(self) -> int | None:
        return self.shape[1] if len(self.shape) > 1 else 1

    def filled(self, columns: pd.DataFrame, *, null_text: bool) -> NDArray[Any]:
        """Cast the values to this tensor's type, allowing no loss but rounding to float32."""
        if self.dtype.kind == "f":
            values: NDArray[Any] = columns.to_numpy(dtype=self.dtype, na_value=np.nan)
        elif columns.isna().any(axis=None) and not (null_text and self.dtype == object):
            raise ModelError(
                f"The model's input {self.name!r} has no way to hold a missing value. Fill them in "
                "as they were filled in for training."
            )
        elif self.dtype == object:
            values = columns.astype(str).to_numpy(dtype=object, copy=True)
            values[columns.isna().to_numpy()] = None
        else:
            values = columns.to_numpy(dtype=self.dtype)
            if (values != columns.to_numpy()).any():
                raise ModelError(
                    f"The model's input {self.name!r} is {self.dtype}, which cannot hold the "
                    "data's values."
                )
        return values if len(self.shape) > 1 else values[:, 0]


class TakesTensors:
    """This tells ``adapt`` what to give a model: a column for each tensor, or one matrix."""

    tensors: tuple[Tensor, ...]
    null_text = False
    """This is true if a text tensor can hold a missing value, as JSON can and ONNX cannot."""

    @property
    def _takes_columns(self) -> bool:
        return len(self.tensors) > 1

    @property
    def feature_names_in_(self) -> tuple[str, ...] | None:
        return tuple(tensor.name for tensor in self.tensors) if self._takes_columns else None

    @property
    def n_features_in_(self) -> int | None:
        return self.tensors[0].width if len(self.tensors) == 1 else None

    def _filled(self, rows: Any) -> dict[str, NDArray[Any]]:
        frame = pd.DataFrame(rows)
        if not self._takes_columns:
            return {self.tensors[0].name: self.tensors[0].filled(frame, null_text=self.null_text)}
        return {
            tensor.name: tensor.filled(frame.iloc[:, [position]], null_text=self.null_text)
            for position, tensor in enumerate(self.tensors)
        }


def checked_tensors(tensors: list[Tensor]) -> tuple[Tensor, ...]:
    for tensor in tensors:
        if len(tensor.shape) > 2 or (len(tensors) > 1 and tensor.width not in (1, None)):
            raise ModelError(
                f"The model's input {tensor.name!r} has shape {tensor.shape}. butfor can fill one "
                "matrix, or one input for each column. Call any other model from a function of a "
                "DataFrame, and give file.py:name."
            )
    return tuple(tensors)
