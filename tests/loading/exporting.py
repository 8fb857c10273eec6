import pytest


def converter():
    """skl2onnx's exporter. It and onnxruntime lag behind new Pythons and scikit-learns."""
    pytest.importorskip("onnxruntime")
    return pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx
