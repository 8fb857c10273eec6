from math import fsum

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from butfor.stats import count_by, sum_by, uniform_noise

sizes = st.floats(1e-15, 1e30)
rows = st.lists(st.tuples(st.integers(0, 2), sizes | sizes.map(lambda x: -x)), min_size=1)


@given(rows, st.integers(0, 20))
def test_sums_are_exact_however_the_rows_are_split(rows, cut):
    cells, values = (np.array(column) for column in zip(*rows, strict=True))
    split = sum_by(cells[cut:], 3, values[cut:]) + sum_by(cells[:cut], 3, values[:cut])
    assert split.floats().tolist() == [fsum(values[cells == cell]) for cell in range(3)]


def test_counts_have_a_layer_for_each_kind_of_weight():
    cells = np.array([0, 2, 2])
    assert count_by(cells, 3, None).floats().tolist() == [[1], [0], [2]]
    layers = np.array([[1, 1, 1], [0.5, 2, 3]])
    assert count_by(cells, 3, layers).floats().tolist() == [[1, 0.5], [0, 0], [2, 5]]


def test_noise_is_uniform_and_independent_across_people_streams_and_seeds():
    positions = np.arange(50_000)
    noise = uniform_noise(0, "a", positions)
    assert noise.min() > 0
    assert noise.max() < 1
    assert stats.kstest(noise, "uniform").pvalue > 0.001
    for seed, stream, offset in ((0, "a", 1), (0, "b", 0), (1, "a", 0)):
        other = uniform_noise(seed, stream, positions + offset)
        assert abs(np.corrcoef(noise, other)[0, 1]) < 0.02


def test_noise_belongs_to_the_position():
    some = np.array([7, 900, 3])
    assert (uniform_noise(5, "a", some) == uniform_noise(5, "a", np.arange(1000))[some]).all()
