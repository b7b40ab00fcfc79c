"""Labels in NumPy's files."""

import numpy as np
import pytest

import physrc
from physrc.loading.labels import load_with_labels


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_text_is_read_and_a_pickle_is_called_one(suffix, tmp_path):
    states = str(physrc.save(physrc.simulate(nodes=2, steps=60), tmp_path / "states.nc"))
    path, words = tmp_path / f"labels{suffix}", ["up", "down", "down"] * 20

    def read(kind):
        values = np.array(words, kind)
        np.save(path, values) if suffix == ".npy" else np.savez(path, labels=values, settings={"gain": 1})
        return load_with_labels([states], {"labels": str(path)})[1]["labels"].tolist()

    assert read(str) == words
    with pytest.raises(physrc.PhysrcError, match=r"labels is a pickled array.* str for labels"):
        read(object)
