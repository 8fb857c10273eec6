"""Every public name is in the API reference, and has a docstring with an example.

The examples themselves run as doctests.
"""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import butfor

REFERENCE = Path(__file__).parent.parent / "docs" / "api.md"
NAMES = [
    pytest.param(module, name, id=f"{module.__name__}.{name}")
    for module in (butfor, butfor.testing, butfor.datasets, butfor.report)
    for name in module.__all__
]


@pytest.mark.parametrize(("module", "name"), NAMES)
def test_has_a_docstring_with_an_example(module, name):
    public = getattr(module, name)
    # Not inspect.getdoc, which would accept a docstring that a class inherits.
    text = public.__doc__ or ""
    assert text.strip()
    if not inspect.ismodule(public):
        examples = doctest.DocTestParser().get_examples(text)
        assert any(example.want and doctest.SKIP not in example.options for example in examples)


@pytest.mark.parametrize(("module", "name"), NAMES)
def test_is_in_the_reference(module, name):
    assert re.search(rf"`(butfor\.)?{name}[`(]", REFERENCE.read_text())
