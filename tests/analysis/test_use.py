import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import physrc

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def recording():
    return physrc.simulate(nodes=8, steps=1200)


@pytest.mark.parametrize("kind", ["joint", "published", "repeats", "nothing found"])
def test_a_result_reopens_whole_and_can_be_computed_again(recording, tmp_path, kind):
    if kind == "repeats":
        recording = physrc.simulate(nodes=8, steps=1200, repeats=2)
    elif kind == "nothing found":
        recording = recording.assign(input=recording.input.copy(data=recording.input.values[::-1]))
    result = physrc.analyze(
        recording, **{"estimator": kind, "delays": {1: 9, 2: 4}} if kind == "published" else {}
    )
    result.to_netcdf(tmp_path / "result.nc")
    reopened = xr.load_dataset(tmp_path / "result.nc")
    xr.testing.assert_identical(reopened, result)
    assert str(physrc.summary(reopened)) == str(physrc.summary(result))
    xr.testing.assert_identical(physrc.analyze(recording, **json.loads(reopened.attrs["settings"])), result)


def test_files_of_format_1_open():
    """A three-tap delay line with 1% noise, and its result."""
    result = xr.load_dataset(STORED / "result_format_1.nc")
    assert "3.00" in str(physrc.summary(result))
    assert physrc.predict(result, averages=4).capacity[0] == pytest.approx(3, abs=0.01)
    assert physrc.analyze(physrc.load(STORED / "recording_format_1.nc")).capacity[0] == pytest.approx(
        3, abs=0.01
    )


def test_a_newer_format_is_refused(recording):
    with pytest.raises(physrc.PhysrcError, match="Upgrade"):
        physrc.analyze(recording.assign_attrs(physrc_format=99))


def test_xarray_habits_work(recording):
    expected = physrc.analyze(recording).capacity
    xr.testing.assert_allclose(physrc.analyze(recording.transpose("node", "time")).capacity, expected)
    assert 0.5 < physrc.analyze(recording.isel(node=0)).capacity.sum() <= 1


def test_names_stay_text_in_a_notebook(recording):
    page = physrc.summary(physrc.analyze(recording.assign_attrs(source="<b id=x>")))._repr_html_()
    assert "&lt;b id=x&gt;" in page
    assert "<b id" not in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimator": "best"}, "joint, published"),
        ({"delays": 5}, "window"),
        ({"delays": {0: 5}}, "degree"),
        ({"delays": {1: 1190}}, "too few"),
        ({"delays": {9: 500}}, "limit"),
        ({"threshold": -1}, "at least 0"),
        ({"noise": np.zeros((100, 3))}, "same 8 nodes"),
        ({"noise": np.zeros((100, 8))}, "constant"),
    ],
)
def test_wrong_options_are_named(recording, options, words):
    with pytest.raises(physrc.PhysrcError, match=words):
        physrc.analyze(recording, **options)


@pytest.mark.parametrize(
    ("states", "drive", "words"),
    [
        (np.ones((100, 2)), np.arange(99), "100 steps but the input has 99"),
        (np.ones((2, 100)), np.arange(100), "Transpose"),
        (np.ones((100, 2)) * 1j, np.arange(100), "complex"),
        (np.eye(100), np.ones(100), "input is constant"),
        (np.eye(100), np.arange(100), "swings only a few times"),
        (np.eye(10), np.arange(10), "Too few steps"),
        (np.ones((100, 2)), np.random.default_rng(0).random(100), "Every node is constant"),
        (np.ones((60, 5001)), np.arange(60), "limit is 5,000"),
    ],
)
def test_records_that_cannot_be_analysed_are_refused(analyze, states, drive, words):
    with pytest.raises(physrc.PhysrcError, match=words):
        analyze(states, drive)


@pytest.mark.parametrize("seed", range(30))
def test_any_small_untidy_record_gives_a_bounded_result_or_a_refusal(seed):
    generator = np.random.default_rng(seed)
    steps, nodes = int(generator.integers(50, 400)), int(generator.choice([1, 2, 5, 30, 200]))
    drive = [
        generator.uniform(size=steps),
        generator.integers(0, 2, steps),
        generator.normal(size=steps).cumsum(),
        generator.lognormal(0, 2, steps),
        generator.random(steps) < 0.05,
    ][seed % 5].astype(float)
    lagged = np.column_stack([np.roll(drive, delay) for delay in range(4)]) / (drive.std() + 1e-9)
    states = np.tanh(lagged @ generator.normal(size=(4, nodes)))
    states += generator.choice([0, 1e-3, 1]) * generator.normal(size=states.shape)
    states[generator.random(steps) < generator.choice([0, 0.1])] = np.nan
    segment = np.arange(steps) // generator.choice([25, 1000])
    try:
        result = physrc.analyze(physrc.recording(states, drive, segment=segment))
    except physrc.PhysrcError as error:
        assert "steps" in str(error)  # noqa: PT017
        return
    assert 0 <= result.capacity.min() <= result.capacity.sum() <= nodes + 1e-9
    assert 0 <= result.representation_energy.min() <= result.representation_energy.sum() <= 1 + 1e-9
    assert all(np.isfinite(result[name]).all() for name in result.data_vars if "preview" not in name)
    assert np.isfinite(physrc.predict(result, averages=4).capacity_stderr).all()
    assert "total capacity" in str(physrc.summary(result))


def test_the_command_line_from_an_empty_folder(cli, tmp_path):
    assert cli("simulate", "--nodes", 8, "--steps", 1500, "-o", "run.nc").returncode == 0
    first = cli("analyze", "run.nc", "-o", "result.nc", "--json")
    stored = xr.load_dataset(tmp_path / "result.nc")
    assert json.loads(first.stdout)["snr"] == stored.snr.values.tolist()

    before = (tmp_path / "result.nc").read_bytes()
    refused = cli("analyze", "run.nc", "-o", "result.nc")
    assert (refused.returncode, (tmp_path / "result.nc").read_bytes()) == (1, before)
    assert "--force" in refused.stderr

    forecast = json.loads(cli("predict", "result.nc", "--averages", 16, "--json").stdout)
    assert sum(forecast["capacity"]) > stored.capacity.sum()
    table = cli(
        "analyze", "run.nc", "-o", "result.nc", "--force", "--estimator", "published", "--delays", "1:9,2:4"
    )
    assert "published estimator" in table.stdout
    assert xr.load_dataset(tmp_path / "result.nc").degree.values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (None, [], "run.csv"),
        ("", [], "empty"),
        ("input,a\n1,2\n3,4\n", ["--nodes", "b"], "'b'"),
        ("input,a\n" + "".join(f"1,{step**2 % 7}\n" for step in range(99)), [], "constant"),
        ("input,a\n1,2\n3,4\n2,5\n", [], "Too few steps"),
    ],
    ids=["missing", "empty", "unknown column", "constant input", "too few steps"],
)
def test_the_command_line_fails_in_a_line(cli, tmp_path, text, options, words):
    if text is not None:
        (tmp_path / "run.csv").write_text(text)
    failed = cli("analyze", "run.csv", *options)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert words in failed.stderr
    assert len(failed.stderr.splitlines()) <= 2
