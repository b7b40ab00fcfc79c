"""Kills, full disks, second writers and resumed runs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from acquisition.rig_tables import (
    assert_faithful,
    bench_rig,
    esn_rig,
    is_on,
    simulated_rig,
    true_states,
    wait_for,
    write_rig,
)

import physrc
from physrc.acquisition.run import Acquisition


@pytest.mark.skipif(os.name != "posix", reason="kills forked runs, and Windows has no fork")
def test_a_kill_at_any_write_loses_nothing_and_the_run_resumes(tmp_path):
    script = Path(__file__).with_name("dying_writer.py")
    deaths = json.loads(
        subprocess.run([sys.executable, script, tmp_path], capture_output=True, check=True).stdout
    )
    assert len(deaths) > 30
    assert {acknowledged for _, acknowledged in deaths} == {0, 200, 400, 600}
    rig = esn_rig(source={"noise": 0, "nodes": 3})
    whole = physrc.acquire(rig, tmp_path / "whole.nc", steps=600)
    for name, acknowledged in deaths:
        path = tmp_path / name
        kept = physrc.load(path).sizes["time"] if path.exists() else 0
        assert kept in (acknowledged, acknowledged + 200), name
        resumed = physrc.acquire(rig, path, steps=700, resume=True)
        assert resumed.sizes["time"] == 700
        assert (resumed.states.values[:kept] == whole.states.values[:kept]).all(), name


def test_a_killed_command_is_readable_meanwhile_and_resumes(path, cli):
    rig = write_rig(simulated_rig("keysight"), path.with_name("rig.toml"))
    command = [
        sys.executable,
        "-m",
        "physrc",
        "acquire",
        rig,
        "-o",
        path,
        "--steps",
        "9999999",
        "--no-analysis",
    ]
    with subprocess.Popen(command) as run:
        try:
            wait_for(path.exists)
            early = physrc.load(path)
            for options in ({"resume": True}, {"force": True}):
                with pytest.raises(physrc.PhysrcError, match="Another run is writing"):
                    physrc.acquire(rig, path, **options)
            wait_for(lambda: physrc.load(path).sizes["time"] > early.sizes["time"])
            seen = physrc.load(path)
        finally:
            run.kill()
    steps = physrc.load(path).sizes["time"]
    assert steps >= seen.sizes["time"]
    assert (
        cli("acquire", rig, "-o", path, "--resume", "--steps", steps + 100, "--no-analysis").returncode == 0
    )
    resumed = physrc.load(path)
    assert resumed.sizes["time"] == steps + 100
    assert resumed.states.isel(time=slice(seen.sizes["time"])).equals(seen.states)
    assert [session.get("status") for session in json.loads(resumed.sessions)] == [None, "complete"]


def test_every_block_and_session_has_fresh_input_and_noise(path):
    rig = esn_rig(stimulus={"washout": 0, "replay": False})
    physrc.acquire(rig, path, steps=400)
    physrc.acquire(rig, path, steps=800, resume=True)
    recording = physrc.acquire(rig, path, steps=1200, resume=True)
    assert len(np.unique(recording.input)) == 1200
    assert recording.segment.values.tolist() == [0] * 400 + [1] * 400 + [2] * 400
    assert (np.diff(recording.time) > 0).all()
    noise = (recording.states.values - true_states(path, [0, 1, 2, 3])[0]).reshape(6, 200, 4)[:, 30:]
    assert np.abs(np.triu(np.corrcoef(noise.reshape(6, -1)), 1)).max() < 0.2


def test_a_seed_gives_the_same_input_again(path):
    first, again, other = (
        physrc.acquire(esn_rig(stimulus={"seed": seed}), path, steps=300, force=True).input.values
        for seed in (2**40 + 5, 2**40 + 5, 5)
    )
    assert (first == again).all()
    assert not np.isin(first, other).any()


def test_a_run_that_is_long_enough_is_left_alone(path):
    physrc.acquire(esn_rig(), path, steps=300)
    before = path.read_bytes()
    assert physrc.acquire(esn_rig(), path, steps=200, resume=True).sizes["time"] == 300
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, {}, "exists. Add --resume"),
        ({"stimulus": {"rate": 5}}, {"resume": True, "force": True}, "other settings: stimulus.rate"),
        ({"stimulus": {"range": [0, 1]}}, {"resume": True}, "other settings: stimulus.range"),
        ({"stimulus": {"repeats": 2}}, {"resume": True}, "other settings: repeats"),
        ({"source": {"seed": 4}}, {"resume": True}, "other settings: the simulated network"),
    ],
)
def test_a_file_is_never_replaced_or_mixed_by_mistake(path, changes, options, words):
    physrc.acquire(esn_rig(), path, steps=100)
    before = path.read_bytes()
    with pytest.raises(physrc.PhysrcError, match=words):
        physrc.acquire(esn_rig(**changes), path, steps=200, **options)
    assert path.read_bytes() == before


def test_only_a_stream_can_be_resumed(path):
    physrc.simulate(nodes=3, steps=50).to_netcdf(path)
    with pytest.raises(physrc.PhysrcError, match="not written by physrc acquire"):
        physrc.acquire(esn_rig(), path, resume=True)


def test_a_full_log_refuses_another_session(path, monkeypatch):
    monkeypatch.setattr("physrc.acquisition.writer.LOG_BYTES", 700)
    physrc.acquire(esn_rig(), path, steps=100)
    run = Acquisition(esn_rig(), path, steps=200, resume=True)
    with pytest.raises(physrc.PhysrcError, match="no room to log"), run:
        run.wait()
    assert physrc.load(path).sizes["time"] == 100


@pytest.mark.skipif(os.name != "posix", reason="Windows has no limit on file size to stand for a full disk")
@pytest.mark.parametrize(("most_bytes", "has_blocks"), [(1000, False), (400_000, True)])
def test_a_full_disk_stops_the_run_cleanly(path, most_bytes, has_blocks):
    import resource

    with bench_rig("2400") as (_, source, rig):
        rig_file = write_rig(rig, path.with_name("rig.toml"))
        limit = f"resource.setrlimit({resource.RLIMIT_FSIZE}, ({most_bytes}, {most_bytes}))"
        code = f"import resource; from physrc.cli.main import main; {limit}; main()"
        arguments = ["acquire", rig_file, "-o", path, "--steps", "100000", "--no-analysis"]
        run = subprocess.run([sys.executable, "-B", "-c", code, *arguments], capture_output=True, text=True)
        assert (run.returncode, len(run.stderr.splitlines())) == (1, 1), run.stderr
        assert "Cannot write" in run.stderr
        assert not is_on(source)
        assert path.exists() == has_blocks
        if has_blocks:
            steps = physrc.load(path).sizes["time"]
            assert f"first {steps:,} steps are safe" in run.stderr
            assert_faithful(physrc.acquire(rig, path, steps=steps + 300, resume=True), path, "2400")
