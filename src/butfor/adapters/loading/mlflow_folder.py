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
from butfor.adapters.loading.named_outputs import deciding_output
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
WHOLE = ("bool", "int32", "int64")


def read_mlflow_folder(folder: Path, trust: Trust, output: str = "") -> Any:
    """Load an MLflow folder. ``output`` names the output that decides, if there are several."""
    if not (folder / "MLmodel").is_file():
        raise ModelError(
            f"{folder} is a folder with no MLmodel file. Give the MLflow folder that has one, or "
            "a model file."
        )
    yaml = optional_library("yaml", **INSTALL)
    described = yaml.safe_load((folder / "MLmodel").read_bytes())
    model = _model(folder, described["flavors"], trust, output)
    inputs = json.loads((described.get("signature") or {}).get("inputs") or "[]")
    if inputs and all("name" in column and column["type"] != "tensor" for column in inputs):
        dtypes = {column["name"]: DTYPES.get(column["type"]) for column in inputs}
        optional = {c["name"]: dtypes[c["name"]] for c in inputs if not c.get("required", True)}
        # An optional column may have missing values, which integers and booleans cannot hold.
        loose = {name: None for name, dtype in optional.items() if dtype in WHOLE}
        vars(model)[SIGNATURE] = dtypes | loose
        if isinstance(model, PythonFunctionModel):
            model.optional_inputs = optional
    return model


def _model(folder: Path, flavors: dict[str, Any], trust: Trust, output: str) -> Any:
    # The module that serves the model says which flavour decides.
    served_by = flavors.get("python_function", {}).get("loader_module")
    for name, key in MODEL_FILE_KEYS.items():
        if name in flavors and served_by in (None, f"mlflow.{name}"):
            if trust.pickle and flavors[name].get("code"):
                search_first(_inside(folder, flavors[name]["code"]))
            return read_model_file(_inside(folder, flavors[name][key]), trust, output)
    trust.require_pickle(f"{folder} holds a model that is Python code or a pickle")
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    pyfunc = optional_library("mlflow.pyfunc", **INSTALL)
    loaded = pyfunc.load_model(str(folder.resolve()))
    if served_by == "mlflow.catboost":  # whose wrapper only calls predict(), hiding predict_proba()
        return loaded.get_raw_model()
    return PythonFunctionModel(loaded, output)


def _inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ModelError(f"{folder / 'MLmodel'} names {name!r}, which is outside its folder.")
    return folder / name


class PythonFunctionModel:
    """This wraps MLflow's generic model, which refuses categories where it expects text."""

    advice_on_scores = (
        "MLflow calls only a Python model's predict(), so have that return the probabilities. If "
        "they are one of several columns, name it after the folder, as in lender#probability."
    )

    def __init__(self, loaded: Any, output: str) -> None:
        self.loaded, self.output = loaded, output
        self.optional_inputs: dict[str, str | None] = {}
        """The model can do without these columns of its signature, given with their dtypes."""

    def predict(self, rows: pd.DataFrame) -> Any:
        plain = {name: rows[name].to_numpy() for name in rows.select_dtypes("category")}
        for name, dtype in self.optional_inputs.items():
            # MLflow takes floats for whole numbers only where one of them is missing.
            if dtype in WHOLE and name in rows and rows[name].notna().all():
                whole = rows[name].to_numpy().astype(dtype)
                plain[name] = whole if (whole == rows[name]).all() else rows[name].to_numpy()
        answers = self.loaded.predict(rows.assign(**plain))
        if isinstance(answers, dict):
            answers = pd.DataFrame({name: list(values) for name, values in answers.items()})
        elif isinstance(answers, list) and isinstance(answers[0], dict):
            answers = pd.DataFrame(answers)
        if isinstance(answers, pd.DataFrame):
            return deciding_output(answers, self.output, "The MLflow model")
        return answers
