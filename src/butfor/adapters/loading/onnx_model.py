"""An ONNX graph, run by ONNX Runtime behind scikit-learn's methods."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.adapters.loading.onnx_encoders import encoded_columns, listed_values
from butfor.adapters.loading.tensors import TakesTensors, Tensor, checked_tensors
from butfor.errors import ModelError, listed, optional_library


@dataclass(frozen=True)
class OnnxModel(TakesTensors):
    graph: bytes = field(repr=False)
    """The serialised model, with any weights that were stored beside it."""
    tensors: tuple[Tensor, ...]
    outputs: tuple[str, ...]
    encoded: tuple[tuple[int, tuple[Any, ...]], ...]
    """Input columns, by position, with the values that an encoder lists for them."""

    def predict(self, rows: Any) -> NDArray[Any]:
        return self._run(self.outputs[0], rows)

    def _run(self, output: str, rows: Any) -> NDArray[Any]:
        session, filled = _session(self.graph), self._filled(rows)
        if self.tensors[0].shape[0] != 1:
            return np.asarray(session.run([output], filled)[0])
        # A graph exported from one example row takes one row at a time.
        return np.concatenate(
            [
                session.run([output], {name: values[[row]] for name, values in filled.items()})[0]
                for row in range(len(rows))
            ]
        )


@dataclass(frozen=True)
class OnnxClassifier(OnnxModel):
    """Its outputs are a label, then each class's probability."""

    classes_: tuple[Any, ...]

    def predict_proba(self, rows: Any) -> NDArray[Any]:
        return self._run(self.outputs[1], rows)


def read_onnx(path: Path) -> OnnxModel:
    onnx = _library("onnx")
    model = onnx.load(path, format="protobuf")
    graph = model.graph
    classes = _classes(onnx, graph)
    _return_probabilities_as_matrix(onnx, graph)
    constants = {constant.name for constant in graph.initializer}
    tensors = checked_tensors(
        [_tensor(onnx, given) for given in graph.input if given.name not in constants]
    )
    outputs = tuple(output.name for output in graph.output)
    content = model.SerializeToString()
    _session(content)
    encoded = tuple(encoded_columns(onnx, graph, tensors))
    if len(outputs) == 1:
        return OnnxModel(content, tensors, outputs, encoded)
    labels = (onnx.TensorProto.INT64, onnx.TensorProto.STRING, onnx.TensorProto.BOOL)
    if graph.output[0].type.tensor_type.elem_type not in labels:
        raise ModelError(
            f"{path} has the outputs {listed(outputs)}, and the first is not a label. Export it "
            "with only the output that decides."
        )
    if classes is None:
        return OnnxModel(content, tensors, outputs, encoded)
    return OnnxClassifier(content, tensors, outputs, encoded, classes)


def _library(name: str) -> ModuleType:
    return optional_library(name, install="'butfor[onnx]'", purpose="An ONNX model")


@lru_cache(maxsize=4)
def _session(graph: bytes) -> Any:
    """Kept apart from the model, because a session cannot be pickled for a worker."""
    runtime = _library("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # errors are raised; they need not be printed too
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _tensor(onnx: ModuleType, given: Any) -> Tensor:
    declared = given.type.tensor_type
    shape = tuple(size.dim_value or None for size in declared.shape.dim) or (None, None)
    return Tensor(given.name, onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type), shape)


def _classes(onnx: ModuleType, graph: Any) -> tuple[Any, ...] | None:
    """The labels that the last classifier or ZipMap node lists."""
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return listed_values(onnx, attribute)
    return None


def _return_probabilities_as_matrix(onnx: ModuleType, graph: Any) -> None:
    """ZipMap builds a dict for every row, which takes longer than most models do."""
    outputs = {output.name: output for output in graph.output}
    for node in graph.node:
        if node.op_type == "ZipMap" and node.output[0] in outputs:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
            outputs[node.output[0]].ClearField("type")
