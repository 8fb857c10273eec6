"""Every public name is in the API reference, and has a docstring with an example.

The examples themselves run as doctests. Every spec key and command option is in its reference too.
"""

import doctest
import inspect
import re
from pathlib import Path

import pytest
from typer.main import get_command

import butfor
from butfor.cli.commands import app
from butfor.spec.parts import BiasAudit, DeclaredDomain, FileOptions, Limits

REFERENCE = Path(__file__).parent.parent / "docs" / "api.md"
NAMES = [
    pytest.param(module, name, id=f"{module.__name__}.{name}")
    for module in (butfor, butfor.testing, butfor.datasets, butfor.report)
    for name in module.__all__
]
FUNCTIONS = [it for it in NAMES if inspect.isfunction(getattr(*it.values))]


@pytest.mark.parametrize(("module", "name"), FUNCTIONS)
def test_documents_exactly_its_parameters(module, name):
    function = getattr(module, name)
    section = inspect.getdoc(function).partition("Args:\n")[2].partition("\n\n")[0]
    documented = re.findall(r"^    \**(\w+): \S", section, re.MULTILINE)
    assert documented == list(inspect.signature(function).parameters)


@pytest.mark.parametrize(("module", "name"), FUNCTIONS)
def test_is_blamed_for_a_mistyped_keyword(module, name):
    function = getattr(module, name)
    meant = list(inspect.signature(function).parameters)[-1].replace("running", "batch_size")
    with pytest.raises(TypeError, match=rf"^{name}\(\).*'{meant}x'.*'{meant}'\?"):
        function(**{f"{meant}x": 1})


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


@pytest.mark.parametrize("table", [butfor.Spec, Limits, DeclaredDomain, FileOptions, BiasAudit])
def test_spec_keys_are_in_the_reference(table):
    page = REFERENCE.with_name("spec.md").read_text()
    assert [key for key in table.model_fields if not re.search(rf"`{key}[`.]", page)] == []


def test_commands_and_options_are_in_the_reference():
    commands = get_command(app).commands
    names = {f"butfor {name}" for name in commands}
    names |= {opt for it in commands.values() for param in it.params for opt in param.opts}
    page = REFERENCE.with_name("command.md").read_text()
    assert [it for it in names if it.startswith(("--", "butfor ")) and it not in page] == []
