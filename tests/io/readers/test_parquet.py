from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from physrc import PhysrcError, read_channels

X = np.arange(12.0).reshape(3, 4)


@pytest.fixture
def opened(tmp_path):
    def read(columns):
        pl.DataFrame(columns).write_parquet(tmp_path / "plain.parquet")
        return read_channels((tmp_path / "plain.parquet").rename(tmp_path / "run [1].parquet"))

    return read


def test_columns_have_units_and_a_clock(opened):
    channels = opened(
        {"time (ms)": [0, 2, 4], "a [V]": [1.0, None, 9.9e37], "on": [True, False, True], "note": list("xyz")}
        | {"__index_level_0__": [7, 8, 9]}
    )
    assert list(channels) == ["a [V]", "on"]
    assert channels["a [V]"].units == "V"
    assert_allclose(channels.time, [0, 0.002, 0.004])
    assert_array_equal(channels.to_dataarray(), [[1, np.nan, np.nan], [1, 0, 1]])


def test_timestamps_are_the_clock(opened):
    stamps = [datetime(2024, 1, 1) + timedelta(milliseconds=5 * n) for n in range(3)]
    assert_allclose(
        opened({"stamp": stamps, "u": [3, 1, 2]}).time,
        1_704_067_200 + np.array([0, 0.005, 0.01]),
        rtol=0,
        atol=1e-6,
    )


@pytest.mark.parametrize("rows", [X, X.tolist(), X.astype(int).tolist()])
@pytest.mark.parametrize("others", [{}, {"u": [3, 1, 2]}])
def test_lists_are_rows_of_an_array(opened, rows, others):
    assert_array_equal(opened({"x": rows, **others}).x, X, strict=True)


def test_ragged_lists_are_refused(opened):
    with pytest.raises(PhysrcError, match="'x' differ in length"):
        opened({"x": [[1.0], [2.0, 3.0]]})
