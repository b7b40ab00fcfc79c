import math

import numpy as np
import pytest
import xarray as xr

from physrc.core import formatting
from physrc.core.conventions import floors_disagree
from physrc.core.findings import Finding, add_findings, decode_findings, read_findings


def test_a_long_list_says_how_many_are_left_out():
    assert formatting.format_list("abc") == "a, b, c"
    assert formatting.format_list(range(1003), 3) == "0, 1, 2 and 1,000 more"
    assert [formatting.join_words(range(count)) for count in range(4)] == ["", "0", "0 and 1", "0, 1 and 2"]


@pytest.mark.parametrize(
    ("count", "text"),
    [(0, "0 steps"), (np.int64(1), "1 step"), (2.5, "2.5 steps"), (123456789012, "123,456,789,012 steps")],
)
def test_counts(count, text):
    assert formatting.format_count(count, "step") == text


def test_decibels():
    assert list(map(formatting.format_decibels, (100, 0.9999, 0, math.nan))) == ["20.0", "0.0", "-inf", "nan"]
    # 10 log10(1.01) is 0.043.
    assert formatting.format_decibels_with_error(100, 1, places=3) == "20.000 ± 0.043"


def test_an_error_is_never_rounded_to_nothing():
    assert formatting.format_error(3.214, 1e-9) == "3.21 ± 0.01"
    assert formatting.format_error(0.0321, 0.004) == "0.032 ± 0.004"
    assert formatting.format_error(0, 0) == "0.00 ± 0.00"


def test_floors_agree_within_three_decibels():
    assert floors_disagree(10**0.31, 1)
    assert not floors_disagree(10**0.29, 1)


def test_findings_are_stored_in_order_and_once():
    first, second = Finding("drift", 'It "drifts" by 3 µV.'), Finding("lag", "It lags.")
    dataset = add_findings(add_findings(xr.Dataset(), first), second, first)
    assert read_findings(dataset) == [first, second]
    assert read_findings(xr.Dataset()) == decode_findings("") == []
