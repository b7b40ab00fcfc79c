import csv
import re

import numpy as np
import pytest
import xarray as xr

from physrc import PhysrcError
from physrc.paper import figures, tables
from physrc.paper.reproduce import reproduce


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figures, "TENTHS", np.array([0.1, 0.9]))
        patch.setattr("physrc.paper.reproduce.FORMATS", ("pdf",))
        reproduce(folder, networks=2, steps=2000, workers=1)
    return folder


def test_the_folder_holds_four_figures_and_the_tables(folder):
    expected = ["ensembles.nc", *(f"figure{number}.pdf" for number in (1, 2, 3, 4)), "tables.csv"]
    assert sorted(path.name for path in folder.iterdir()) == expected
    with (folder / "tables.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["family"], row["quantity"]): row for row in csv.DictReader(file)}
    capacity = xr.load_dataset(folder / "ensembles.nc").capacity.sel(
        family="biased tanh", estimator="published"
    )
    shares = capacity.values[:, 1] / capacity.values.sum(axis=1)
    assert len(rows) == 40
    assert float(rows["biased tanh", "C̄_2"]["published_mean"]) == pytest.approx(shares.mean())


def test_even_degrees_vanish_where_symmetry_says_so(folder):
    even = xr.load_dataset(folder / "ensembles.nc").capacity_share.sel(degree=[2, 4]).sum("degree")
    np.testing.assert_allclose(even.sel(family=["unbiased tanh", "biased sin²"]), 0, atol=0.01)
    assert (even.sel(family=["biased tanh", "unbiased sin²"]) > 0.2).all()


def test_nothing_is_overwritten(folder):
    with pytest.raises(PhysrcError, match="exists"):
        reproduce(folder)


def test_the_command_refuses_an_ensemble_of_one(cli):
    run = cli("paper", "-o", "paper", "--networks", 1)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "networks is 1" in run.stderr


def test_the_printed_values_are_the_papers(shared_data):
    text = (shared_data.parent / "paper.tex").read_text(encoding="utf-8")
    text = re.sub(r"\s*\{?\\times\}?\s*10\^\{(-\d)\}", r"e\1", text).replace("10^{-4}", "1e-4")
    pairs = {(float(mean), float(std)) for mean, std in re.findall(r"([\d.e-]+)\s*\\pm\s*([\d.e-]+)", text)}
    printed = {
        pair for family in tables.PRINTED.values() for row in family.values() for pair in row if pair[1]
    }
    assert printed == pairs
