"""Folders that MLflow itself saved, and its real scoring server."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import lightgbm
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer

from butfor import Spec, certify, load_model
from butfor.adapters.digest import model_digest
from butfor.adapters.training import expected_columns
from butfor.errors import ButforError, ModelError
from tests.loading.exporting import converter
from tests.loading.people import (
    CATEGORIES,
    LABEL,
    NUMBERS,
    SPEC,
    TEXT,
    encoded,
    flips,
    flips_by_hand,
)

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def mlflow(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    monkeypatch.delenv("BUTFOR_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)
    import mlflow

    return mlflow


def save(flavor, model, **options):
    if flavor.FLAVOR_NAME == "sklearn":  # a ColumnTransformer of scikit-learn 1.6 holds this
        remainder = "sklearn.compose._column_transformer._RemainderColsList"
        options.setdefault("skops_trusted_types", [remainder])
    flavor.save_model(model, "saved", pip_requirements=[], **options)
    return Path("saved")


@pytest.mark.parametrize(
    ("flavor", "model", "data"),
    [
        ("sklearn", encoded(LogisticRegression()), TEXT),
        ("xgboost", xgboost.XGBClassifier(n_estimators=8, enable_categorical=True), CATEGORIES),
        ("lightgbm", lightgbm.LGBMClassifier(n_estimators=8, verbose=-1), CATEGORIES),
    ],
)
def test_native_flavours_need_no_trust(flavor, model, data, mlflow):
    model.fit(data, LABEL)
    loaded = load_model(save(getattr(mlflow, flavor), getattr(model, "booster_", model)))
    assert type(loaded) is type(model)
    assert flips(loaded, data) == flips_by_hand(model.predict, data)
    assert model_digest(loaded) == model_digest(model)


def test_onnx_flavour(mlflow):
    to_onnx = converter()

    model = LogisticRegression().fit(NUMBERS, LABEL)
    folder = save(mlflow.onnx, to_onnx(model, NUMBERS.to_numpy(dtype="float32")))
    assert flips(load_model(folder), NUMBERS) == flips_by_hand(model.predict, NUMBERS)


def test_the_signature_names_the_columns_of_a_model_fitted_on_an_array(mlflow):
    model = LogisticRegression().fit(NUMBERS.to_numpy(), LABEL)
    signature = mlflow.models.infer_signature(NUMBERS)
    loaded = load_model(save(mlflow.sklearn, model, signature=signature))
    assert expected_columns(loaded).dtypes == {"net income": "float64", "sex": "int64"}
    by_hand = flips_by_hand(lambda rows: model.predict(rows.to_numpy()), NUMBERS)
    assert flips(loaded, NUMBERS.assign(other=0).iloc[:, ::-1]) == by_hand


def test_a_pickle_inside_a_folder_needs_trust(mlflow):
    model = LogisticRegression().fit(NUMBERS, LABEL)
    folder = save(mlflow.sklearn, model, serialization_format="cloudpickle")
    with pytest.raises(ModelError, match="--trust-pickle"):
        load_model(folder)
    assert model_digest(load_model(folder, trust_pickle=True)) == model_digest(model)


def test_a_python_model_needs_trust(mlflow):
    def rule(model_input):
        return model_input["net income"] + 20 * (model_input.sex == "M") > 70

    signature = mlflow.models.infer_signature(TEXT)
    mlflow.pyfunc.save_model("saved", python_model=rule, pip_requirements=[], signature=signature)
    with pytest.raises(ModelError, match="--trust-pickle"):
        load_model("saved")
    loaded = load_model("saved", trust_pickle=True)
    assert flips(loaded, CATEGORIES) == flips_by_hand(rule, TEXT)
    assert model_digest(loaded).sha256 is None


def test_a_python_model_decides_by_the_column_named_after_the_folder(mlflow):
    def chance(rows):
        return (rows["net income"] + 20 * (rows.sex == "M")) / 120

    def rule(model_input):
        return pd.DataFrame({"label": chance(model_input) > 0, "chance": chance(model_input)})

    mlflow.pyfunc.save_model("saved", python_model=rule, pip_requirements=[])
    spec = SPEC.replace(threshold=0.8)
    found = flips(load_model("saved#chance", trust_pickle=True), TEXT, spec)
    assert found == flips_by_hand(lambda rows: chance(rows) >= 0.8, TEXT)
    with pytest.raises(ModelError, match="returns 'label', 'chance'"):
        flips(load_model("saved", trust_pickle=True), TEXT, spec)
    with pytest.raises(ButforError, match="lender#probability"):
        flips(load_model("saved#label", trust_pickle=True), TEXT, spec)


def test_optional_columns_may_be_absent_or_have_gaps(mlflow):
    from mlflow.types import ColSpec, Schema

    def rule(model_input):
        rows = model_input.reindex(columns=["net income", "sex", "cars"])
        return rows["net income"] + 20 * (rows.sex == "M") + 9 * rows.cars.fillna(0) > 70

    columns = [ColSpec("double", "net income"), ColSpec("string", "sex")]
    inputs = Schema([*columns, ColSpec("integer", "cars", required=False)])
    signature = mlflow.models.ModelSignature(inputs)
    mlflow.pyfunc.save_model("saved", python_model=rule, pip_requirements=[], signature=signature)
    loaded = load_model("saved", trust_pickle=True)
    for data in (TEXT, TEXT.assign(cars=LABEL), TEXT.assign(cars=[None, 2] * 200)):
        data.to_csv("people.csv", index=False)
        assert flips(loaded, "people.csv") == flips_by_hand(rule, data)


def test_an_absent_optional_column_may_be_the_attribute(mlflow):
    from mlflow.types import ColSpec, Schema

    def rule(model_input):
        return model_input["net income"] - 20 * (model_input.get("gender", "M") == "F") > 60

    inputs = Schema([ColSpec("double", "net income"), ColSpec("string", "gender", required=False)])
    signature = mlflow.models.ModelSignature(inputs)
    mlflow.pyfunc.save_model("saved", python_model=rule, pip_requirements=[], signature=signature)
    loaded = load_model("saved", trust_pickle=True)
    spec = Spec(sensitive=["sex"], allowed=["net income"])
    assert certify(loaded, TEXT, spec).verdict.name == "INCONCLUSIVE"
    assert certify(loaded, TEXT, spec.replace(inputs=["net income"])).verdict.name == "PROVED"


def test_the_folder_cannot_vouch_for_itself_or_point_outside(mlflow):
    model = FunctionTransformer(os.path.basename)
    folder = save(mlflow.sklearn, model, skops_trusted_types=[f"{os.path.__name__}.basename"])
    with pytest.raises(ModelError, match="basename', which could run code"):
        load_model(folder)
    described = folder / "MLmodel"
    described.write_text(described.read_text().replace("model.skops", "../model.skops"))
    with pytest.raises(ModelError, match="outside its folder"):
        load_model(described)


def test_mlflow_models_serve(mlflow):
    model = encoded(LogisticRegression()).fit(TEXT, LABEL)
    save(mlflow.sklearn, model, signature=mlflow.models.infer_signature(TEXT))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, scripts = f"http://127.0.0.1:{port}", Path(sys.executable).parent
    command = f"models serve -m saved --env-manager local --host 127.0.0.1 --port {port}"
    with open("log", "w") as log:
        server = subprocess.Popen(
            [scripts / "mlflow", *command.split()],
            env=os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        for _ in range(900):
            assert server.poll() is None, Path("log").read_text()
            with suppress(httpx.TransportError):
                httpx.get(f"{url}/ping")
                break
            time.sleep(0.3)
        assert flips(load_model(url), CATEGORIES) == flips_by_hand(model.predict, TEXT)
        with pytest.raises(ButforError, match="pyfunc_predict_fn"):
            flips(load_model(url), TEXT, SPEC.replace(threshold=0.8))
        with pytest.raises(ModelError, match=r"answered 400.*job"):
            flips(load_model(url), TEXT.drop(columns="job"))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
