"""Packages meet at their ``__init__``, so each one's interface can be read in one place."""

import ast
from pathlib import Path

import butfor

SOURCE = Path(butfor.__file__).parent
# Its modules load apart, so that checking a signature does not wait for pandas.
OPEN = {"certificate"}


def test_no_package_imports_another_s_modules():
    reaching = [
        f"{file.relative_to(SOURCE)} imports {node.module}"
        for file in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("butfor.")
        for _, package, *inner in [node.module.split(".")]
        if inner and package not in {file.relative_to(SOURCE).parts[0], *OPEN}
    ]
    assert reaching == []
