"""Files that a release wrote, which every later one must open whole. Never regenerate them."""

import json
from pathlib import Path

import pytest

import butfor
from butfor.certificate.stored_spec import restored_spec


def leaves(value, place=()):
    if not isinstance(value, dict | list):
        return {(place, value)}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, part in parts for leaf in leaves(part, (*place, key))}


@pytest.mark.parametrize("name", ["format-1"])
def test_a_released_certificate_and_its_spec_open(name):
    folder = Path(__file__).parent / "stored" / name
    document = butfor.verify(folder, public_key=folder / "key.pub").document
    written = json.loads((folder / "certificate.json").read_text())
    assert leaves(written) <= leaves(document.model_dump(mode="json"))
    assert "FAILED" in butfor.report.html(document)
    assert restored_spec(document.spec) == butfor.Spec.from_toml(folder / "spec.toml")
