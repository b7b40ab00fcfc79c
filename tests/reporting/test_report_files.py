import csv
import html
import re
import shlex
import shutil

import matplotlib as mpl
import pytest
import shown_results as shown
import xarray as xr

import physrc
from physrc import PhysrcError
from physrc.reporting.kinds.result.methods import write_command, write_methods


def rows_of(res, folder):
    with physrc.report(res, folder / "table.csv", force=True).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def latex_of(res, folder):
    return physrc.report(res, folder / "table.tex", force=True).read_text(encoding="utf-8")


def test_csv_keeps_every_digit(tmp_path):
    res, rows = shown.known(), rows_of(shown.known(), tmp_path)
    assert [row["degree"] for row in rows] == list("12345")
    for name in ("capacity", "capacity_stderr", "capacity_upper", "snr"):
        assert [float(row[name]) for row in rows] == res[name].values.tolist()


def test_a_spreadsheet_runs_no_name(tmp_path):
    names = ["<b id=x>", "$a_^$", "'=1+1", "_first"]
    assert [row["target"] for row in rows_of(shown.tasks(), tmp_path)] == names
    assert {row["system"] for row in rows_of(shown.comparison(), tmp_path)} == set(names[:3])
    assert {row["kind"] for row in rows_of(shown.sweep(), tmp_path)} == set(names[:3])
    others = ["+1", "-A1", "@SUM(A1)", " =1"]
    rows = rows_of(shown.tasks().assign_coords(target=others), tmp_path)
    assert [row["target"] for row in rows] == [f"'{name}" for name in others]


def test_latex_runs_no_name(tmp_path):
    for res in (shown.tasks(), shown.comparison(), shown.sweep(), shown.known()):
        text = latex_of(res, tmp_path)
        assert r"$<$b id=x$>$" in text
        assert r"\$a\_\textasciicircum{}\$" in text
        assert text.isascii()
    names = [r"\input{x}", "[5cm] a&b", "50% #1", "~\nx"]
    text = latex_of(shown.tasks().assign_coords(target=names), tmp_path)
    firsts = [line.split(" & ")[0].strip() for line in text.splitlines() if line.endswith(r"\\")]
    assert firsts[1:] == [
        r"\textbackslash{}input\{x\}",
        r"{[}5cm{]} a\&b",
        r"50\% \#1",
        r"\textasciitilde{} x",
    ]


def test_latex_sets_the_papers_symbols(tmp_path):
    text = latex_of(shown.known(), tmp_path)
    assert r"degree & $C_d$ & $\bar{C}_d$ & $\Phi_d$ & $\gamma_d$ (dB) & $\bar{C}_d^\gamma$ \\" in text
    assert re.search(r"\n +2 & 0\.\d\d \$\\pm\$ .* \$\d\.\d\d\{\\times\}10\^\{-2\}\$ .* \$-\$[56]\.\d", text)


def test_export_writes_each_figure_in_three_formats(tmp_path):
    folder = tmp_path / "new" / "folder"
    with mpl.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        settings = dict(mpl.rcParams)
        physrc.report(physrc.predict(shown.known(), 4), folder / "report.html", export=folder)
        assert dict(mpl.rcParams) == settings
    names = {"report.html", "table.csv", "table.tex", "forecast.pdf", "forecast.svg", "forecast.png"}
    assert {path.name for path in folder.iterdir()} == names
    assert (folder / "forecast.pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "forecast.png").read_bytes().startswith(b"\x89PNG")


def test_nothing_is_written_if_a_file_is_in_the_way(tmp_path):
    (tmp_path / "forecast.png").write_text("mine")
    with pytest.raises(PhysrcError, match=r"forecast\.png exists"):
        physrc.report(physrc.predict(shown.known(), 4), tmp_path / "report.html", export=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(PhysrcError, match=r"Name it \.html"):
        physrc.report(shown.known(), tmp_path / "run.nc", force=True)
    with pytest.raises(PhysrcError, match="needs a result"):
        physrc.report(xr.Dataset(), tmp_path / "report.html")
    with pytest.raises(PhysrcError, match="does not exist"):
        physrc.report(shown.known(), tmp_path / "absent" / "report.html")
    assert not list(tmp_path.iterdir())


def test_methods_tell_what_was_done():
    assert "fitted jointly" in write_methods(shown.known())
    assert "no correction for chance" in write_methods(shown.published())
    assert "repeated 2 times" in write_methods(shown.repeated())
    assert "4 at degree 1 and 2 at degree 2" in write_methods(shown.many_nodes())
    assert "given as a lower limit" in write_methods(shown.sharp())


def test_the_command_in_a_report_gives_the_same_result(cli, tmp_path, sample_data):
    shutil.copy(sample_data / "electrodes.csv", tmp_path)
    recording = physrc.load(
        tmp_path / "electrodes.csv", input="Drive", nodes="E*", exclude="E2", crop=(50, None)
    )
    res = physrc.analyze(recording, delays={1: 6, 2: 3}, align=False, threshold=0.02)
    res.to_netcdf(tmp_path / "stored.nc")
    written = cli("report", "stored.nc", "-o", "first.html")
    assert written.returncode == 0, written.stderr
    page = (tmp_path / "first.html").read_text(encoding="utf-8")
    command = shlex.split(html.unescape(re.search(r'id="command">(.*?)</pre>', page)[1]))
    assert command[-2:] == ["--report", "report.html"]
    again = cli(*command[1:-2], "-o", "again.nc")
    assert again.returncode == 0, again.stderr
    repeated = xr.load_dataset(tmp_path / "again.nc")
    assert repeated.attrs["settings"] == res.attrs["settings"]
    xr.testing.assert_allclose(repeated.mode_score, res.mode_score, atol=1e-6)


def test_the_code_for_a_simulation_makes_the_same_recording():
    recording = physrc.simulate(3, 300, snr_db=None, activation="sin2", seed=4)
    first_line, second_line = write_command(physrc.analyze(recording, delays={1: 4})).splitlines()
    names = {"physrc": physrc}
    exec(first_line, names)
    xr.testing.assert_equal(names["rec"], recording)
    assert "delays={1: 4}" in second_line


def test_no_code_is_given_for_a_simulation_that_was_then_cut():
    recording = physrc.simulate(3, 300).isel(node=[0, 1])
    assert write_command(physrc.analyze(recording, delays={1: 4})).startswith("rec = ...")


def test_no_command_is_given_that_would_skip_a_later_step(sample_data):
    recording = physrc.load(sample_data / "electrodes.csv", input="Drive", nodes="E1")
    assert write_command(physrc.analyze(physrc.detrend(recording), delays={1: 2})).startswith("rec = ...")


def test_the_command_for_an_acquired_run_analyses_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig = {
        "source": {"driver": "esn", "nodes": 2},
        "stimulus": {"range": [-1, 1], "rate": 1000},
        "limits": {"voltage": 1, "current": 1},
    }
    result = physrc.analyze(physrc.acquire(rig, "run.nc", steps=300), delays={1: 2}, align=False)
    assert write_command(result) == "physrc analyze run.nc --delays 1:2 --no-align --report report.html"
