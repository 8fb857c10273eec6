"""Only the packages that read models know which library a model is from."""

import ast
import re
from pathlib import Path

import butfor

SOURCE = Path(butfor.__file__).parent
READERS = {"adapters", "whitebox"}
LIBRARY = "(sklearn|xgboost|lightgbm|catboost|onnx|onnxruntime|mlflow|torch|fairlearn|statsmodels)"
# What the readers know of libraries, and the names of a library's classes, as in "xgboost.Booster".
PRIVATE_MODULE = re.compile(
    r"butfor\.(adapters\.(libraries|calls|training|loading\.)|whitebox\.(unwrapping|from_))"
)
KIND = re.compile(rf"{LIBRARY}(\.\w*)?")


def library_names(tree):
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str() as name) if PRIVATE_MODULE.match(name):
                yield name
            case ast.Constant(value=str() as name) if KIND.fullmatch(name):
                yield name
            # scikit-learn is also used as a learner.
            case ast.alias(name=name) | ast.ImportFrom(module=str() as name):
                if re.match(LIBRARY, name) and not name.startswith("sklearn"):
                    yield name


def test_library_names_stay_in_the_packages_that_read_models():
    found = {
        path.relative_to(SOURCE): names
        for path in SOURCE.rglob("*.py")
        if (names := list(library_names(ast.parse(path.read_bytes()))))
    }
    assert {path.parts[0] for path in found} == READERS, {
        path: names for path, names in found.items() if path.parts[0] not in READERS
    }
