import json
import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import xarray as xr
from wine import UNDER_WINE

import physrc
from physrc.core.results import flatten_sweep

QUICK = {"delays": {1: 6, 2: 3}, "align": False}
NETWORKS = {
    "draw": {"spectral_radius": (0.1, 0.9), "activation": ["tanh", "sin2"]},
    "nodes": 6,
    "steps": 600,
    **QUICK,
}


def delay_line(taps, snr):
    """Each tap has capacity snr / (1 + snr)."""
    random = np.random.default_rng([taps, snr])
    drive = random.uniform(-1, 1, 2000)
    states = np.column_stack([np.roll(drive, delay) for delay in range(taps)])
    return physrc.recording(states + random.normal(0, (3 * snr) ** -0.5, states.shape), drive)


@pytest.fixture
def folder(tmp_path):
    runs = tmp_path / "runs"
    runs.mkdir()
    for taps in (2, 4):
        for snr in (1, 3, 100):
            delay_line(taps, snr).to_netcdf(runs / f"taps{taps}_snr{snr}.nc")
    return runs


@pytest.fixture(scope="module")
def serial():
    return physrc.sweep(**NETWORKS, draws=16, workers=1)


def test_files_give_a_map_of_their_known_capacities(folder, tmp_path):
    found = physrc.sweep(folder, workers=1, **QUICK)
    assert found.capacity.dims == ("taps", "snr_setting", "degree")
    truth = found.taps * found.snr_setting / (1 + found.snr_setting)
    np.testing.assert_allclose(found.total_capacity, truth, atol=0.1)
    best = json.loads(physrc.summary(found).to_json())["best_point"]
    assert (best["taps"], best["snr_setting"]) == (4, 100)
    assert found.tied.sum() == found.best.sum() == 1
    found.to_netcdf(tmp_path / "sweep.nc")
    assert str(physrc.summary(xr.load_dataset(tmp_path / "sweep.nc"))) == str(physrc.summary(found))


def test_bad_and_missing_files_lose_no_other_point(folder):
    (folder / "taps2_snr1.nc").write_bytes(b"")
    (folder / "taps4_snr100.nc").write_bytes((folder / "taps4_snr100.nc").read_bytes()[:900])
    (folder / "taps2_snr3.nc").unlink()
    (folder / "notes.txt").write_text("The cryostat warmed up.")
    found = physrc.sweep(folder, workers=1, **QUICK)
    assert found.score.notnull().values.tolist() == [[False, False, True], [True, True, False]]
    assert (found.error != "").values.tolist() == [[True, False, False], [False, False, True]]
    assert flatten_sweep(found).sizes["point"] == 5
    assert found.best.sel(taps=4, snr_setting=3)
    assert all(name in str(physrc.summary(found)) for name in ("taps4_snr100.nc", "notes.txt"))


def test_the_measure_chooses_the_best_point():
    drive = np.random.default_rng(0).uniform(-1, 1, 2000)
    square = physrc.recording(drive**2 + np.random.default_rng(1).normal(0, 0.01, 2000), drive)
    systems, table = [delay_line(3, 100), physrc.analyze(square, **QUICK)], {"kind": ["line", "square"]}
    for measure, kind in {
        "total_capacity": "line",
        "nonlinear_capacity": "square",
        "snr_2": "square",
    }.items():
        found = physrc.sweep(systems, table=table, measure=measure, workers=1, **QUICK)
        assert found.score.idxmax() == kind


def test_a_grid_point_is_what_simulate_and_analyze_give():
    grid = {"snr_db": [10, None], "spectral_radius": np.array([0.7, 0.2])}
    found = physrc.sweep(grid=grid, nodes=5, steps=600, seed=3, workers=1, **QUICK)
    alone = physrc.analyze(physrc.simulate(5, 600, snr_db=None, spectral_radius=0.7, seed=3), **QUICK)
    np.testing.assert_array_equal(found.capacity.sel(snr_db=np.inf, spectral_radius=0.7), alone.capacity)


def test_an_interrupted_sweep_goes_on_where_it_was(tmp_path, monkeypatch, serial):
    checkpoint, work, calls = tmp_path / "sweep.checkpoint", physrc.analyze, []

    def counted(*arguments, **options):
        calls.append(1)
        if len(calls) == 11:
            raise KeyboardInterrupt
        return work(*arguments, **options)

    monkeypatch.setattr("physrc.comparison.measures.analyze", counted)
    with pytest.raises(KeyboardInterrupt):
        physrc.sweep(**NETWORKS, draws=16, workers=1, checkpoint=checkpoint)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-40])
    xr.testing.assert_identical(physrc.sweep(**NETWORKS, draws=16, workers=1, checkpoint=checkpoint), serial)
    assert len(calls) == 11 + 7


def test_a_checkpoint_is_not_trusted_once_a_file_or_an_option_changes(folder, tmp_path):
    options = {"workers": 1, "checkpoint": tmp_path / "kept", "align": False}
    files = folder / "taps4_*"
    physrc.sweep(files, **options, delays={1: 6})
    delay_line(1, 100).to_netcdf(folder / "taps4_snr1.nc")
    np.testing.assert_allclose(physrc.sweep(files, **options, delays={1: 6}).score, [0.99, 3, 3.96], atol=0.1)
    np.testing.assert_allclose(
        physrc.sweep(files, **options, delays={1: 2}).score, [0.99, 1.5, 1.98], atol=0.1
    )


def test_another_file_is_never_taken_for_a_checkpoint(folder):
    before = (precious := folder / "taps2_snr1.nc").read_bytes()
    with pytest.raises(physrc.PhysrcError, match="not the checkpoint"):
        physrc.sweep(**NETWORKS, checkpoint=precious)
    assert precious.read_bytes() == before


def test_worker_processes_need_no_main_guard_and_change_no_digit(tmp_path, serial):
    script = tmp_path / "script.py"
    script.write_text(
        f"import physrc\nprint(physrc.sweep(**{NETWORKS}, draws=16, workers=2).capacity.values.tolist())"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert (json.loads(run.stdout), run.stderr) == (serial.capacity.values.tolist(), "")


@pytest.mark.skipif(UNDER_WINE, reason="dask's local cluster hangs under Wine, with no worker running")
def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(tmp_path, serial):
    from distributed import LocalCluster

    checkpoint, lost = tmp_path / "kept", []
    on_loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=2, processes=True, **on_loopback) as cluster:

        def end_a_busy_worker():
            deadline = time.monotonic() + 120
            while not lost and time.monotonic() < deadline:
                time.sleep(0.005)
                states = cluster.scheduler.workers
                busy = [own for own in cluster.workers.values() if states[own.worker_address].processing]
                if busy and checkpoint.exists():
                    lost.append(busy[0].worker_address)
                    busy[0].process.process._process.kill()

        saboteur = threading.Thread(target=end_a_busy_worker, daemon=True)
        saboteur.start()
        found = physrc.sweep(**NETWORKS, draws=16, scheduler=cluster.scheduler_address, checkpoint=checkpoint)
        saboteur.join()
        assert lost[0] not in cluster.scheduler.workers
    xr.testing.assert_identical(found, serial)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "over files, or else"),
        ({"files": "a.csv", "grid": {"nodes": [3]}}, "over files, or else"),
        ({"grid": {"radius": [1]}}, "spectral_radius"),
        ({"grid": {"nodes": [3, 3]}}, "distinct"),
        ({"grid": {"nodes": [3]}, "nodes": 4}, "twice"),
        ({"grid": {"nodes": [3]}, "colour": 4}, "colour"),
        ({"grid": {"nodes": [3]}, "measure": "speed"}, "total_capacity"),
        ({"grid": {"leak_rate": [2, 3]}, "workers": 1}, "No point could be analysed.*leak_rate is 2"),
        ({"grid": dict.fromkeys(("nodes", "seed", "steps"), range(1000))}, "at most 100,000"),
        ({"draw": {"spectral_radius": (1, 0)}}, "high end"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(physrc.PhysrcError, match=message):
        physrc.sweep(**options)


def test_the_command_sweeps_files_and_leaves_only_its_output(cli, folder, tmp_path):
    options = ("--pattern", "taps{taps}_snr{ratio}", "--delays", "1:6", "--workers", 1)
    run = cli("sweep", "runs/*.nc", *options, "-o", "sweep.nc", "--json")
    source = os.path.join("runs", "taps4_snr100.nc")
    assert json.loads(run.stdout)["best_point"] == {"taps": 4, "ratio": 100, "source": source}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["runs", "sweep.nc"]
    assert cli("report", "sweep.nc", "-o", "sweep.csv").returncode == 0


def test_the_command_sweeps_settings(cli):
    grid = (
        "--grid",
        "nodes=2:6:3",
        "--set",
        "steps=500",
        "--set",
        "snr-db=none",
        "--set",
        "activation=linear",
    )
    found = json.loads(cli("sweep", *grid, "--delays", "1:20", "--workers", 1, "--json").stdout)
    # A linear network without noise remembers as many inputs as it has nodes.
    np.testing.assert_allclose(found["total_capacity"], [2, 4, 6], atol=0.05)
