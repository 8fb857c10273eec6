"""A model that Python code defines. Naming the code is the user's consent to run it."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from butfor.errors import ModelError, suggestion

SCRIPT_MODULE = "_butfor_model"


def from_script(path: Path, name: str) -> Any:
    """Run the file as an import would, so that its ``__main__`` block does not run."""
    if not path.is_file():
        raise ModelError(f"There is no file {path}.")
    search_first(path.parent)
    module = ModuleType(SCRIPT_MODULE)
    module.__file__ = str(path.resolve())
    # Dataclasses need the module registered while it runs. Were it left there, a cluster's workers
    # would be told to import it, and not be sent its code.
    sys.modules[SCRIPT_MODULE] = module
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
    finally:
        sys.modules.pop(SCRIPT_MODULE, None)
    return _member(module, name, str(path))


def from_module(module: str, name: str) -> Any:
    search_first(Path.cwd())
    return _member(import_module(module), name, module)


def search_first(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, entry)


def _member(found: Any, dotted_name: str, where: str) -> Any:
    for name in dotted_name.split("."):
        if not hasattr(found, name):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise ModelError(f"{where} defines no {dotted_name!r}. {suggestion(name, public)}")
        found = getattr(found, name)
    if found is None:  # which elsewhere asks for an audit of recorded decisions
        raise ModelError(f"{dotted_name!r} in {where} is None, not a model.")
    return found
