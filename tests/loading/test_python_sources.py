import pickle
import sys

import cloudpickle
import pytest

from butfor import load_model
from butfor.errors import ModelError

SCRIPT = """
from __future__ import annotations
from dataclasses import dataclass
from lender_settings import CUT

@dataclass
class Rule:
    cut: int
    def predict(self, income):
        return income > self.cut

model = Rule(CUT)
nothing = None
if __name__ == "__main__":
    raise SystemExit("trained again")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "lender_settings.py").write_text("CUT = 30")
    (tmp_path / "lender_rule.py").write_text(SCRIPT)
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "exits.py").write_text("raise SystemExit(0)")
    return tmp_path


def test_a_script_imports_its_neighbours_and_can_be_sent_to_a_worker(folder):
    model = pickle.loads(cloudpickle.dumps(load_model(f"{folder}/lender_rule.py:model")))
    assert (model.predict(30), model.predict(31)) == (False, True)


def test_a_module_in_the_working_folder_and_a_dotted_name(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert load_model("lender_rule:model.predict")(31) is True


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("lender_rule.py", "lender_rule.py:model"),
        ("lender_rule.py:modle", "Did you mean 'model'"),
        ("lender_rule.py:nothing", "is None"),
        ("absent.py:model", "no file absent.py"),
        ("absent.skops", "no file absent.skops"),
        ("absent_module:model", "No module named 'absent_module'"),
        ("broken.py:model", "ZeroDivisionError"),
        ("exits.py:model", "SystemExit"),
        (".", "no MLmodel file"),
        ("models:/lender/1", "Download a stored model first"),
    ],
)
def test_errors_name_the_cause(source, message, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(ModelError, match=message):
        load_model(source)
