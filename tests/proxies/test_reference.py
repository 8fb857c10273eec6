import numpy as np
import pandas as pd
import pytest

import butfor
from butfor.errors import SpecError


def test_a_number_names_its_band_and_a_typo_is_an_error():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"age": random.integers(18, 70, 400), "x": random.normal(size=400)})
    spec = butfor.Spec(sensitive="age", domains={"age": {"bins": [60]}}, reference={"age": 65})
    found = butfor.proxy_test(lambda rows: rows["x"] > 0, data, spec)
    assert found.record().attributes[0].reference == "60 and over"
    with pytest.raises(SpecError, match="no group 'old'"):
        butfor.proxy_test(lambda rows: rows["x"] > 0, data, spec.replace(reference={"age": "old"}))
