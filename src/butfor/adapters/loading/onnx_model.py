"""An ONNX graph, run by ONNX Runtime behind scikit-learn's methods."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters.answers import are_probabilities
from butfor.adapters.loading.named_outputs import unnamed_output
from butfor.adapters.loading.onnx_encoders import (
    PICKERS,
    encoded_columns,
    imputed_texts,
    listed_values,
)
from butfor.adapters.loading.tensors import TakesTensors, Tensor, checked_tensors
from butfor.errors import ModelError, listed, optional_library

# Operators that hand on a label as it is.
KEEP_LABELS = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")


@dataclass(frozen=True)
class OnnxModel(TakesTensors):
    graph: bytes = field(repr=False)
    """This is the serialised model, with any weights that were stored beside it."""
    tensors: tuple[Tensor, ...]
    outputs: tuple[str, ...]
    encoded: tuple[tuple[int, tuple[Any, ...]], ...]
    """These are input columns, by position, with the values that an encoder lists for them."""

    @property
    def advice_on_scores(self) -> str:
        return (
            f"The graph's outputs are {listed(self.outputs)}. To decide by a score among them, "
            "name it after the file, as in model.onnx#score. Or export the model with "
            "probabilities."
        )

    def predict(self, rows: Any) -> NDArray[Any]:
        return self._run(self.outputs[:1], rows)[0]

    def _run(self, outputs: tuple[str, ...], rows: Any) -> list[NDArray[Any]]:
        frame = pd.DataFrame(rows).copy(deep=False)
        for at, text in _imputed_texts(self.graph, self.tensors).items():
            frame.isetitem(at, frame.iloc[:, at].astype(object).where(pd.notna, text))
        session, filled = _session(self.graph), self._filled(frame)
        if self.tensors[0].shape[0] != 1:
            return [np.asarray(output) for output in session.run(outputs, filled)]
        # A graph exported from one example row takes one row at a time.
        answers = [
            session.run(outputs, {name: values[[row]] for name, values in filled.items()})
            for row in range(len(rows))
        ]
        return [np.concatenate(output) for output in zip(*answers, strict=True)]


@dataclass(frozen=True)
class OnnxLabeller(OnnxModel):
    """Its outputs are a label, then scores that are not probabilities, such as an SVM's margins."""

    classes_: tuple[Any, ...]

    def _scores(self, rows: Any) -> NDArray[Any]:
        """Give a column of scores for each class, whether they come as one output or several."""
        scores = [part for part in self._run(self.outputs[1:], rows) if part.dtype.kind == "f"]
        return np.column_stack(scores)[:, : len(self.classes_)]


@dataclass(frozen=True)
class OnnxClassifier(OnnxLabeller):
    """Its outputs are a label, then each class's probability."""

    def predict_proba(self, rows: Any) -> NDArray[Any]:
        scores = self._scores(rows)
        if not are_probabilities(scores[~np.isnan(scores).any(axis=1)]):
            raise ModelError(
                f"The graph's output {self.outputs[1]!r} does not hold probabilities. To decide by "
                f"the label alone, write #{self.outputs[0]} after the file's name."
            )
        return scores


def read_onnx(path: Path, output: str = "") -> OnnxModel:
    """Load an ONNX file. The deciding ``output`` is by default the only one, or the label."""
    onnx = _library("onnx")
    model = onnx.load(path, format="protobuf")
    graph = model.graph
    classes = _classes(onnx, graph)
    _return_probabilities_as_matrix(onnx, graph)
    constants = {constant.name for constant in graph.initializer}
    tensors = checked_tensors(
        [_tensor(onnx, given) for given in graph.input if given.name not in constants]
    )
    outputs = tuple(given.name for given in graph.output)
    content = model.SerializeToString()
    _session(content)
    encoded = tuple(encoded_columns(onnx, graph, tensors))
    labels = (onnx.TensorProto.INT64, onnx.TensorProto.STRING, onnx.TensorProto.BOOL)
    labelled = graph.output[0].type.tensor_type.elem_type in labels
    if output not in outputs and (output or not (labelled or len(outputs) == 1)):
        raise unnamed_output(str(path), list(outputs))
    if classes is None or len(outputs) == 1 or not labelled or output not in ("", outputs[1]):
        return OnnxModel(content, tensors, (output,) if output else outputs, encoded)
    classifier = OnnxClassifier(content, tensors, outputs, encoded, classes)
    if _gives_probabilities(classifier):
        return classifier
    if output:
        return OnnxModel(content, tensors, (output,), encoded)
    return OnnxLabeller(content, tensors, outputs, encoded, classes)


def _gives_probabilities(model: OnnxClassifier) -> bool:
    """Test a made-up row's scores, since exporters call margins "probabilities" too."""
    known = dict(model.encoded)
    width = model.n_features_in_ or len(model.tensors)
    try:
        scores = model._scores(pd.DataFrame([[known.get(at, (1,))[0] for at in range(width)]]))
    except Exception:  # ONNX Runtime's errors have no common class
        return True  # predict_proba checks real rows too
    return are_probabilities(scores) or bool(np.isnan(scores).any())


def _library(name: str) -> ModuleType:
    return optional_library(name, install="'butfor[onnx]'", purpose="An ONNX model")


@lru_cache(maxsize=4)
def _session(graph: bytes) -> Any:
    """Open a session apart from the model, because one cannot be pickled for a worker."""
    runtime = _library("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # errors are raised; they need not be printed too
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@lru_cache(maxsize=4)
def _imputed_texts(graph: bytes, tensors: tuple[Tensor, ...]) -> dict[int, str]:
    onnx = _library("onnx")
    return imputed_texts(onnx, onnx.load_from_string(graph).graph, tensors)


def _tensor(onnx: ModuleType, given: Any) -> Tensor:
    declared = given.type.tensor_type
    shape = tuple(size.dim_value or None for size in declared.shape.dim) or (None, None)
    return Tensor(given.name, onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type), shape)


def _classes(onnx: ModuleType, graph: Any) -> tuple[Any, ...] | None:
    """Find the labels that ZipMap lists, or else those from which the first output is picked.

    A classifier further up the graph is no guide: it may be a member of an ensemble.
    """
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.get(graph.output[0].name)
    for _ in graph.node:  # a bound, since a damaged graph may hold a cycle
        if node is not None and node.op_type in KEEP_LABELS:
            node = makers.get(node.input[0])
    zipped = [other for other in graph.node if other.op_type == "ZipMap"]
    for lister in filter(None, [*zipped[-1:], node]):
        for attribute in lister.attribute:
            if attribute.name.startswith("classlabels_"):
                return listed_values(onnx, attribute)
    if node is not None and node.op_type in PICKERS:
        for constant in graph.initializer:
            if constant.name == node.input[0]:
                return tuple(onnx.numpy_helper.to_array(constant).ravel().tolist())
    return None


def _return_probabilities_as_matrix(onnx: ModuleType, graph: Any) -> None:
    """Bypass ZipMap, since building its dict for every row is slower than most models."""
    outputs = {output.name: output for output in graph.output}
    for node in graph.node:
        if node.op_type == "ZipMap" and node.output[0] in outputs:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
            outputs[node.output[0]].ClearField("type")
