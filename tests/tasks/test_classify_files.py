"""`physrc classify` on labels as people store them, and what it writes."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from scipy.io import savemat

import physrc
from physrc.cli.main import physrc as commands
from physrc.plot.style import make_column_axes
from physrc.reporting.summary import Summary

RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(3, size=150)
STATES = np.eye(3, 4)[CODES] + RANDOM.normal(0, 0.05, (150, 4))
WORDS = np.array(["air", "carbon monoxide", "gas 2"])[CODES]
COUNTS = np.bincount(CODES).tolist()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(**columns):
    return pd.DataFrame(STATES, columns=[f"E{node} [V]" for node in range(4)]).assign(**columns)


def run(*words):
    done = CliRunner().invoke(commands, ["classify", *words, "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def check(*words, samples=COUNTS):
    found = run(*words, "-o", "found.nc", "--force")
    assert (found["accuracy"], found["samples"]) == (1, samples)
    assert xr.load_dataset("found.nc").sizes["node"] == 4
    return found


@pytest.mark.parametrize("labels", [CODES, WORDS], ids=["numbers", "text"])
@pytest.mark.parametrize("order", [np.arange(150), np.argsort(CODES)], ids=["shuffled", "sorted"])
def test_labels_beside_the_states(labels, order):
    frame = table(gas=labels).iloc[order]
    frame.to_csv("a.csv", index=False)
    frame.iloc[:, ::-1].to_csv("b.csv", index=False, sep=";", decimal=",")
    frame.to_excel("c.xlsx", index=False, engine="xlsxwriter")
    np.savez("d.npz", X=STATES[order], gas=labels[order])
    for file in ("a.csv", "b.csv", "c.xlsx", "d.npz"):
        assert check(file, "--labels", "gas")["target"] == np.unique(labels).tolist()
    check("a.csv", "--labels", "a.csv:Gas")


def test_labels_in_a_matrix_a_one_hot_array_or_a_stored_recording():
    order = np.argsort(CODES)
    np.save("data.npy", np.c_[STATES, CODES][order])
    check("data.npy", "--labels", "data[4]")
    savemat("a.mat", {"X": STATES, "Y": np.eye(3)[CODES]})
    check("a.mat", "--labels", "Y")
    physrc.recording(STATES).assign(gas=("time", WORDS)).to_netcdf("a.nc")
    check("a.nc", "--labels", "gas")


@pytest.mark.parametrize("labels", [CODES, WORDS], ids=["numbers", "text"])
def test_labels_in_a_file_of_their_own_or_a_list(labels):
    table().to_csv("a.csv", index=False)
    np.save("labels.npy", labels)
    pd.Series(labels).to_csv("bare.txt", index=False, header=False)
    pd.Series(labels, name="gas").to_csv("named.csv", index=False)
    pd.Series(labels, name="gas").to_csv("indexed.csv")
    pd.Series(labels, name="gas").to_excel("named.xlsx", index=False, engine="xlsxwriter")
    pd.DataFrame({"who": "me", "gas": labels}).to_csv("two.csv", index=False)
    files = ["labels.npy", "bare.txt", "named.csv", "indexed.csv", "named.xlsx", "two.csv:gas"]
    for given in [*files, ",".join(labels.astype(str))]:
        check("a.csv", "--labels", given)


def test_labels_follow_rows_that_are_reversed_lost_or_cropped():
    frame = table(gas=np.where(np.arange(150) == 20, "", WORDS))
    frame.insert(0, "time", np.arange(150.0))
    frame.drop(index=[50]).iloc[::-1].to_csv("a.csv", index=False)
    samples = np.bincount(np.delete(CODES, [*range(10), 20, 50])).tolist()
    check("a.csv", "--labels", "gas", "--crop", "10:", samples=samples)
    frame[:80].iloc[::-1].to_csv("part1.csv", index=False)
    frame[80:].to_csv("part2.csv", index=False)
    samples = np.bincount(np.delete(CODES, 20)).tolist()
    check("part*.csv", "--each", "segment", "--labels", "gas", samples=samples)


def test_a_file_for_each_trial_is_matched_by_its_name():
    for trial in range(12):
        rows = np.flatnonzero(trial % 3 == CODES)[trial::4][:8]
        table(gas=WORDS).iloc[rows].to_csv(f"trial{trial}.csv", index=False)
    order = RANDOM.permutation(12)
    listed = {"file": [f"trial{trial}.csv" for trial in order], "gas": np.unique(WORDS)[order % 3]}
    pd.DataFrame(listed).to_csv("list.csv", index=False)
    check("trial*.csv", "--each", "segment", "--labels", "list.csv", samples=[4, 4, 4])
    check("trial*.csv", "--each", "segment", "--labels", "gas", "--read", "last", samples=[4, 4, 4])


def test_groups_are_no_nodes_and_a_test_takes_the_same_column():
    frame = table(gas=WORDS, day=np.arange(150) % 6)
    frame.to_csv("a.csv", index=False)
    frame[:40].to_csv("b.csv", index=False)
    check("a.csv", "--labels", "gas", "--groups", "day")
    assert (xr.load_dataset("found.nc").fold.values.reshape(25, 6).std(axis=0) == 0).all()
    tested = np.bincount(CODES[:40]).tolist()
    check("a.csv", "--labels", "gas", "--groups", "day", "--test", "b.csv", samples=tested)


def test_mistakes_are_named_and_no_labels_are_overwritten():
    table().to_csv("a.csv", index=False)
    pd.Series(WORDS).to_csv("labels.csv", index=False, header=False)
    for words, message in (
        (["--labels", "gas"], "No column or file is called 'gas'"),
        (["--labels", "a,b"], "2 labels"),
        (["--labels", "labels.csv", "--test", "a.csv"], "--test-labels"),
        (["--labels", "labels.csv", "--report", "labels.csv", "--force"], "labels.csv"),
    ):
        with pytest.raises(physrc.PhysrcError, match=message):
            run("a.csv", *words)
    assert Path("labels.csv").read_text().splitlines() == WORDS.tolist()


def test_the_report_and_the_figure_keep_labels_as_text():
    labels = np.array(["<b>$x^$", "=1+1", "z"])[CODES]
    labels[:3] = "z"
    found = physrc.classify(physrc.recording(STATES), labels)
    assert "<b>$x" not in physrc.report(found, "a.html").read_text(encoding="utf-8")
    assert "'=1+1" in physrc.report(found, "a.csv").read_text(encoding="utf-8")
    cells = {
        text.get_position(): text.get_text()
        for text in physrc.plot.confusion(found, make_column_axes()).texts
    }
    assert cells[0, 0] == str(np.sum(CODES[3:] == 0))
    assert cells[CODES[0], 2] == str(np.sum((labels == "z") & (CODES[0] == CODES)))


def test_a_title_a_missing_label_and_another_space_change_nothing():
    table().to_csv("a.csv", index=False)
    words = [word.replace(" ", "\N{NO-BREAK SPACE}") if row % 2 else word for row, word in enumerate(WORDS)]
    rows = [
        f"{word};{'n/a' if row == 0 else code}"
        for row, (word, code) in enumerate(zip(words, CODES, strict=True))
    ]
    Path("b.csv").write_text("\n".join(["Monday;", ";", "gas;code", *rows]), encoding="utf-8-sig")
    check("a.csv", "--labels", "b.csv:gas")
    check("a.csv", "--labels", "b.csv:code", samples=np.bincount(CODES[1:]).tolist())


def test_text_labels_in_matlab_and_hdf5_files():
    cells = WORDS.astype(object)[:, None]
    savemat("cells.mat", {"X": STATES, "gas": cells})
    savemat("chars.mat", {"X": STATES, "gas": WORDS})
    savemat("struct.mat", {"run": {"X": STATES, "gas": cells}})
    for file, text in (("fixed.h5", WORDS.astype("S")), ("free.h5", WORDS.astype(object))):
        with h5py.File(file, "w") as stored:
            stored["X"], stored["gas"] = STATES, text
    with h5py.File("v73.mat", "w", userblock_size=512) as stored:
        stored["X"] = STATES.T
        words = [
            stored.create_dataset(f"#refs#/{n}", data=np.uint16([[ord(c)] for c in w]))
            for n, w in enumerate(WORDS)
        ]
        stored.create_dataset("gas", data=[[word.ref for word in words]], dtype=h5py.ref_dtype)
        for item, kind in (
            (stored["X"], "double"),
            (stored["gas"], "cell"),
            *((word, "char") for word in words),
        ):
            item.attrs["MATLAB_class"] = np.bytes_(kind)
    with Path("v73.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    for file in ("cells.mat", "chars.mat", "fixed.h5", "free.h5", "v73.mat"):
        assert check(file, "--labels", "gas")["target"] == np.unique(WORDS).tolist()
    check("struct.mat", "--labels", "run.gas")
    savemat("labels.mat", {"gas": cells})
    check("cells.mat", "--labels", "labels.mat")


@pytest.mark.parametrize("header", [[], ["gas"]])
def test_empty_and_total_rows_are_no_labels_unless_the_count_needs_them(header):
    table().to_csv("a.csv", index=False)
    numbered = [f"{row},{word}" for row, word in enumerate(WORDS)]
    for lines in (
        [*header, *WORDS[:70], "", "", *WORDS[70:], "", "Total,150"],
        [*(f"row,{name}" for name in header), *numbered[:9], ",", *numbered[9:], ",", "Sum:,150", ","],
    ):
        Path("b.csv").write_text("\n".join(lines), encoding="utf-8")
        check("a.csv", "--labels", "b.csv")
    Path("b.csv").write_text(
        "\n".join([*header, *WORDS[:70], "", *WORDS[71:], "", "Total"]), encoding="utf-8"
    )
    check("a.csv", "--labels", "b.csv", samples=np.bincount(np.delete(CODES, 70)).tolist())


def test_columns_of_wide_characters_line_up():
    table = Summary("", ["gas", "n"], [["一氧化碳", "1"], ["cafe\u0301", "2"]])
    assert str(table).splitlines()[-3:] == ["     gas   n", "一氧化碳   1", "    cafe\u0301   2"]
