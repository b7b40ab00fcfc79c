import numpy as np
import pytest
from scipy.signal import lfilter

from physrc.numerics.offsets import cross_correlate, find_offset, prewhiten


@pytest.mark.parametrize("seed", range(12))
def test_cross_correlation_is_the_plain_sum_for_any_lengths_and_offsets(seed):
    random = np.random.default_rng(seed)
    reference, signal = (random.normal(size=random.integers(1, 40)) for _ in range(2))
    offsets = np.arange(random.integers(-50, 30), 31 + random.integers(20))
    sums = [
        sum(value * signal[i + offset] for i, value in enumerate(reference) if 0 <= i + offset < len(signal))
        for offset in offsets
    ]
    np.testing.assert_allclose(cross_correlate(reference, signal, offsets), sums, atol=1e-12)


@pytest.mark.parametrize("offset", [-17, 0, 40])
def test_an_inverted_copy_is_found(offset):
    whole = np.random.default_rng(0).normal(size=(400, 3))
    reference, signal = whole[100:300], -whole[100 - offset : 300 - offset]
    match = find_offset(reference, signal, np.arange(-60, 60), either_sign=True)
    assert match == (offset, pytest.approx(-1), 200 - abs(offset))


def test_prewhitening_recovers_the_innovations():
    innovations = np.random.default_rng(0).normal(size=5000)
    found = prewhiten(lfilter([1], [1, -1.2, 0.5], innovations), 4)
    assert not found[:4].any()
    assert np.std(found[4:] - innovations[4:]) < 0.06
