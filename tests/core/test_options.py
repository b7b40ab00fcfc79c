"""The declared options agree with the signatures and the commands, and none is ever ignored."""

import inspect
import json
import shutil

import click
import pytest
import xarray as xr
from click.testing import CliRunner

import physrc
from physrc.cli.main import physrc as commands
from physrc.cli.options import option_group
from physrc.core.errors import require
from physrc.core.options import (
    AnalysisOptions,
    ClassifyOptions,
    ESNOptions,
    FoldOptions,
    LoadOptions,
    SimulationOptions,
)
from physrc.paper.reproduce import reproduce
from physrc.sweeps import points


@pytest.mark.parametrize(
    ("name", "group", "own"),
    [
        ("load", LoadOptions, {"files"}),
        ("fold", FoldOptions, {"recording", "input"}),
        ("analyze", AnalysisOptions, {"recording"}),
        ("simulate", SimulationOptions, {"input"}),
        ("classify", ClassifyOptions, {"recording", "labels", "groups", "test", "test_labels"}),
        ("ESN", ESNOptions, {"channels", "seed"}),
    ],
)
def test_public_signatures_have_the_declared_options_and_defaults(name, group, own):
    parameters = inspect.signature(getattr(physrc, name)).parameters
    defaults = {key: None if p.default is p.empty else p.default for key, p in parameters.items()}
    declared = {key: option.default for key, option in group.declared().items()}
    assert {key: value for key, value in defaults.items() if key not in own} == declared


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("analyze", physrc.analyze),
        ("simulate", physrc.simulate),
        ("predict", physrc.predict),
        ("tasks", physrc.score_tasks),
        ("compare", physrc.compare),
        ("sweep", physrc.sweep),
        ("paper", reproduce),
    ],
)
def test_a_command_offers_its_functions_keywords_with_the_same_defaults(name, function):
    files = [] if name in ("simulate", "paper") else ["a.csv"]
    context = commands.commands[name].make_context(name, ["-o", "a.nc", *files])
    parameters = inspect.signature(function).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty and p.name != "files"}
    if name == "simulate":
        del defaults["input"]
    if name == "tasks":
        # The command finds these among the channels of --test.
        del defaults["test_targets"]
    if name == "predict":
        # The command's default depends on --noise-reduction-db.
        defaults.pop("averages", None)
    offered = {key: context.params[key] for key in defaults}
    assert {key: None if value in ((), {}) else value for key, value in offered.items()} == defaults


@pytest.mark.parametrize(
    ("group", "given"),
    [
        (
            LoadOptions,
            {"input": "-u", "nodes": ["a b", "c*"], "crop": (None, -5), "lag": 0.0, "detrend": True},
        ),
        (LoadOptions, {"dark": 12.5, "start": -3.0, "time_axis": 0, "each": "repeat", "standardize": True}),
        (
            AnalysisOptions,
            {"delays": {1: 30, 2: 4}, "align": False, "surrogates": 9, "seed": 1, "noise": "q"},
        ),
        (SimulationOptions, {"snr_db": None, "bits": 8, "noise": "common", "leak_rate": 0.25}),
    ],
)
def test_options_survive_a_command_line(group, given):
    command = click.command()(option_group("typed", group)(lambda typed: typed))
    assert (
        CliRunner().invoke(command, group.command_words(given), standalone_mode=False).return_value == given
    )


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, recording = tmp_path_factory.mktemp("lab"), physrc.simulate(3, 300)
    result = physrc.analyze(recording, delays={1: 4})
    for number in (1, 2):
        recording.to_netcdf(folder / f"run{number}.nc")
        result.to_netcdf(folder / f"res{number}.nc")
    (folder / "drive.csv").write_text("u\n" + "0\n1\n" * 200)
    return folder


@pytest.fixture
def lab(originals, tmp_path):
    return shutil.copytree(originals, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("report res1.nc --estimator published --nodes CH1 --crop 0:100", "--estimator"),
        ("report res1.nc --estimator joint", "--estimator"),
        ("predict res1.nc --crop 100:", "--crop"),
        ("predict run1.nc --estimator published", "--estimator"),
        ("predict run1.nc --onset-threshold 0.1", "--onset-threshold"),
        ("compare res1.nc res2.nc --delays 1:2", "--delays"),
        ("compare res1.nc --control res2.nc --standardize", "--standardize"),
        ("compare run1.nc run2.nc --measure linear_capacity", "--measure"),
        ("compare run1.nc run2.nc --snr-db 5", "--snr-db"),
        ("analyze run1.nc --seed 1", "--seed"),
        ("analyze run1.nc --estimator published --delays 1:4 --max-targets 9", "--max-targets"),
        ("analyze run1.nc --estimator published --noise run2.nc", "noise"),
        ("sweep res*.nc --workers 1 --estimator published", "--estimator"),
        ("sweep res*.nc --workers 1 --noise run1.nc", "--noise"),
        ("sweep res*.nc --crop 100:", "--crop"),
        ("sweep run*.nc --set leak_rate=0.5", "--set"),
        ("sweep run*.nc --seed 1", "--seed"),
        ("sweep run*.nc --draws 100", "--draws"),
        ("sweep run*.nc --workers 2 --scheduler nowhere", "--workers"),
        ("sweep --grid nodes=2,3 --input u", "--input"),
        ("sweep --grid seed=2,3 --seed 1", "twice"),
        ("sweep --grid seed=2,3 --nodes 3 --set nodes=4", "twice"),
        ("simulate -o new.nc --noise-correlation 0.5", "--noise-correlation"),
        ("stimulus -o new.csv --levels 3", "--levels"),
        ("stimulus -o new.csv --input drive.csv --low 0", "--low"),
        ("stimulus -o new.csv --input drive.csv --mask none --seed 1", "--seed"),
        ("acquire rig.toml --dry-run --json", "--json"),
        ("analyze run1.nc -o new.xlsx", "End its name in .nc"),
        ("tasks run1.nc -o new.json", "End its name in .nc"),
        ("sweep run*.nc -o new.xlsx", "End its name in .nc"),
        ("simulate -o new.xlsx", "End its name in .nc"),
    ],
)
def test_what_cannot_apply_is_refused_and_nothing_is_written(cli, lab, line, named):
    before = sorted(lab.iterdir())
    done = cli(*line.split())
    assert (done.returncode in (1, 2), done.stdout) == (True, "")
    assert named in done.stderr
    assert sorted(lab.iterdir()) == before


def test_python_refuses_the_same():
    recording = physrc.simulate(3, 300)
    for call, named in [
        (lambda: physrc.simulate(3, 100, input=recording.input), "steps"),
        (lambda: physrc.sweep([recording] * 2, table={"a": [1, 2]}, crop=(0, 9)), "crop"),
        (lambda: physrc.sweep([recording] * 2, table={"a": [1, 2]}, leak_rate=0.5), "leak_rate"),
        (lambda: physrc.sweep(grid={"nodes": [2]}, detrend=True), "detrend"),
        (lambda: physrc.sweep(grid={"nodes": [2]}, draws=5), "draws"),
    ]:
        with pytest.raises(physrc.PhysrcError, match=f"{named}=.*cannot be used"):
            call()


def test_a_sweep_takes_stored_results_that_were_analysed_as_it_asks(lab):
    found = physrc.sweep(lab / "res*.nc", workers=1, delays={1: 4}, estimator="joint")
    assert found.score.notnull().all()


def test_the_seed_of_surrogates_reaches_the_analysis(cli, lab):
    words = ["--delays", "1:4", "--surrogates", 20, "--seed", 7]
    assert cli("analyze", "run1.nc", *words, "-o", "new.nc").returncode == 0
    assert AnalysisOptions.stored_in(xr.load_dataset(lab / "new.nc").attrs)["seed"] == 7
    assert points.file_points([lab / "run1.nc"], {"surrogates": 20, "seed": 7})[0].analysis["seed"] == 7


def test_noise_in_a_sweep_of_networks_is_the_kind_of_noise(cli):
    words = ["--nodes", 3, "--set", "steps=300", "--delays", "1:4", "--workers", 1, "--json"]
    for kind in (["--noise", "common", "--grid", "snr_db=10,20"], ["--grid", "noise=equal,common"]):
        done = cli("sweep", *kind, "--set", "noise_correlation=0.5", *words)
        assert (done.returncode, done.stderr) == (0, "")
        assert len(json.loads(done.stdout)["total_capacity"]) == 2


def test_a_fault_of_the_program_is_reported_as_its_own(cli, lab, monkeypatch):
    def fail(*_, **__):
        raise KeyError("mode")

    monkeypatch.setattr(physrc, "analyze", fail)
    monkeypatch.setattr("physrc.comparison.measures.analyze", fail)
    done = cli("analyze", "run1.nc")
    assert done.returncode == 70
    assert "Traceback" in done.stderr
    assert "physrc itself failed (KeyError" in done.stderr.splitlines()[-1]
    assert "physrc itself failed (KeyError" in cli("sweep", "run*.nc", "--workers", 1).stderr


def test_a_library_that_does_not_load_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("import its_absent_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(physrc.PhysrcError, match="installed but does not load"):
        require("half_installed", "This")
    with pytest.raises(physrc.PhysrcError, match="pip install never_installed"):
        require("never_installed.part", "This")
