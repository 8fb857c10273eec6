"""An MLflow model folder, read from its MLmodel file. Nothing is fetched or installed.

MLflow's own loader imports the module, and trusts the skops types, that the folder names. So it is
used only for a model that no reader here knows, and only when the user trusts the folder.
"""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from butfor.adapters.libraries import SIGNATURE
from butfor.adapters.loading.files import Trust, read_model_file
from butfor.adapters.loading.python import search_first
from butfor.errors import ModelError, optional_library

INSTALL = {"install": "'butfor[mlflow]'", "purpose": "An MLflow folder"}

# For each flavour, the key that names its model file.
MODEL_FILE_KEYS = {
    "xgboost": "data",
    "lightgbm": "data",
    "onnx": "data",
    "sklearn": "pickled_model",
}
DTYPES = {
    "boolean": "bool",
    "integer": "int32",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "string": "str",
}


def read_mlflow_folder(folder: Path, trust: Trust) -> Any:
    if not (folder / "MLmodel").is_file():
        raise ModelError(
            f"{folder} is a folder with no MLmodel file. Give the MLflow folder that has one, or "
            "a model file."
        )
    yaml = optional_library("yaml", **INSTALL)
    described = yaml.safe_load((folder / "MLmodel").read_bytes())
    model = _model(folder, described["flavors"], trust)
    inputs = json.loads((described.get("signature") or {}).get("inputs") or "[]")
    if inputs and all("name" in column and column["type"] != "tensor" for column in inputs):
        vars(model)[SIGNATURE] = {column["name"]: DTYPES.get(column["type"]) for column in inputs}
    return model


def _model(folder: Path, flavors: dict[str, Any], trust: Trust) -> Any:
    # The module that serves the model says which flavour decides.
    served_by = flavors.get("python_function", {}).get("loader_module")
    for name, key in MODEL_FILE_KEYS.items():
        if name in flavors and served_by in (None, f"mlflow.{name}"):
            if trust.pickle and flavors[name].get("code"):
                search_first(_inside(folder, flavors[name]["code"]))
            return read_model_file(_inside(folder, flavors[name][key]), trust)
    trust.require_pickle(f"{folder} holds a model that is Python code or a pickle")
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    pyfunc = optional_library("mlflow.pyfunc", **INSTALL)
    return PythonFunctionModel(pyfunc.load_model(str(folder.resolve())))


def _inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ModelError(f"{folder / 'MLmodel'} names {name!r}, which is outside its folder.")
    return folder / name


class PythonFunctionModel:
    """MLflow's generic model, which refuses category columns where its signature says text."""

    def __init__(self, loaded: Any) -> None:
        self.loaded = loaded

    def predict(self, rows: pd.DataFrame) -> Any:
        plain = {name: rows[name].to_numpy() for name in rows.select_dtypes("category")}
        return self.loaded.predict(rows.assign(**plain))
